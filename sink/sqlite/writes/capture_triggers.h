#pragma once

#include <string>
#include <vector>

#include "sink/sqlite/dialect.h"
#include "sink/sqlite/writes/outbox.h"

namespace fanlog::sqlite {

struct TriggerText {
  // The trigger's name is made of this.
  std::string purpose;
  // Such as "AFTER INSERT".
  std::string event;
  // All that follows the table's name.
  std::string action;
};

// Returns the triggers that copy a table's changes into the outbox. They are made for its present unique indexes, and
// take these for unchanged while the object `end_mark` is the newest in the file.
std::vector<TriggerText> capture_triggers(Database& database, const Outbox& outbox, TableId table, const Layout& layout,
                                          const std::string& end_mark);

}  // namespace fanlog::sqlite
