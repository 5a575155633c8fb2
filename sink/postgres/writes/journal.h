#pragma once

#include <span>
#include <string>
#include <vector>

#include "sink/postgres/session.h"
#include "sink/target/local_writes.h"

namespace fanlog::pg {

// The table in which the engine keeps the proposals that have no receipt, and the source's version of their rows.
class Journal {
 public:
  // `session` must outlive this object.
  Journal(Session& session, const std::string& sink);

  static std::string table_of(const std::string& sink);
  // The statements that create the table if it is missing.
  std::string creation() const;

  // These two have the contracts of LocalWrites.
  void write(std::span<const JournalEntry> entries);
  std::vector<JournalEntry> read(std::string_view first, std::string_view end, size_t most_bytes);

 private:
  Session& session_;
  std::string table_;
};

}  // namespace fanlog::pg
