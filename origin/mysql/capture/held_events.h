#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "origin/mysql/binlog/log_event.h"
#include "origin/stream/spool.h"

namespace fanlog::mysql_source {

// The events of a transaction that may yet be undone: those after a savepoint, or those of an XA transaction. Beyond a
// little memory they lie on the origin's disk.
class HeldEvents {
 public:
  explicit HeldEvents(std::filesystem::path folder) : spool_(std::move(folder)) {}

  void append(const LogEvent& event);
  // Both take the name as the statement spells it. The second returns false if there is no such savepoint.
  void set_savepoint(std::string_view name);
  bool roll_back_to(std::string_view name);

  // Gives those that were not undone. It can be called only once.
  void replay(const std::function<void(const LogEvent&)>& take);

 private:
  struct Stretch {
    uint64_t first = 0;
    uint64_t end = 0;
  };

  Spool spool_;
  uint64_t count_ = 0;
  // How many events came before each.
  std::map<std::string, uint64_t> savepoints_;
  // In ascending order.
  std::vector<Stretch> undone_;
};

}  // namespace fanlog::mysql_source
