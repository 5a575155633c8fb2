#pragma once

#include <functional>
#include <memory>

#include "sink/postgres/records.h"
#include "sink/target/side_writer.h"
#include "sink/target/target.h"

namespace fanlog::pg {

// Ends a wait for a lock in the open transaction before it can be felt as a stall.
constexpr const char* kImpatience = "select set_config('lock_timeout', '500ms', true)";

// A further connection of a sink to its target. It runs one transaction after another.
class SideConnection {
 public:
  explicit SideConnection(const TargetOptions& options);

  // Its waits for locks are short, as the holder may be work that is to commit after it.
  void begin();
  // Commits together with a change of the record `key`. Throws Unavailable unless that had the value `before`.
  void commit(const std::string& key, const std::string& before, const std::string& after);

  Session& session() { return session_; }
  Records& records() { return records_; }

 private:
  std::string sink_;
  Connection connection_;
  Session session_;
  Records records_;
};

enum class SideUse { EarlyTransaction, Slices };

// It begins anew after each commit. `on_commit` is called before a commit is sent, and is destroyed with the
// transaction.
std::unique_ptr<SideTransaction> open_side_transaction(const TargetOptions& options, SideUse use,
                                                       std::function<void()> on_commit);

// Throws Unavailable if so many of the server's connections are in use that the rest must be left to its applications.
void require_spare_connection(Connection& connection);

// Whether one of these quoted tables has a trigger or a rule that acts on the sink's writes.
bool has_active_triggers(Connection& connection, const std::vector<std::string>& tables);

}  // namespace fanlog::pg
