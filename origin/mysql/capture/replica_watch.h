#pragma once

#include <chrono>
#include <optional>

#include "relay/control/trouble.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {

// Finds out how current the source itself is. If it is a replica, the sinks lack whatever it lacks.
class ReplicaWatch {
 public:
  // That of its troubles, under Activity::Capture.
  static constexpr const char* kSubject = "replica";

  struct Finding {
    // How far the server is behind its primaries. It is absent while the server takes nothing from one of them.
    std::optional<std::chrono::seconds> lag = std::chrono::seconds(0);
    std::optional<Trouble> trouble;
  };

  Finding look(mysql::Connection& connection);

 private:
  // On MariaDB the state of replication takes the right SLAVE MONITOR, which a primary's user need not have.
  bool is_denied_ = false;
};

}  // namespace fanlog::mysql_source
