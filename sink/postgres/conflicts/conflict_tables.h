#pragma once

#include "sink/postgres/session.h"
#include "sink/sql/conflicts/conflict_log.h"

namespace fanlog::pg {

// The tables fanlog.sink_conflict and fanlog.sink_conflict_count.
class ConflictTables final : public sql::ConflictStore {
 public:
  // The argument must outlive this object.
  explicit ConflictTables(Session& session) : session_(&session) {}
  explicit ConflictTables(Connection& connection) : connection_(&connection) {}

  std::string table() const override { return "fanlog.sink_conflict"; }
  bool exists() override;
  void create() override;
  uint64_t run(const std::string& sql) override { return execute(sql).affected(); }
  std::vector<std::vector<std::string>> query(const std::string& sql) override;

 private:
  Result execute(const std::string& sql) {
    return session_ != nullptr ? session_->execute(sql) : connection_->execute(sql);
  }

  // One of the two is null.
  Session* session_ = nullptr;
  Connection* connection_ = nullptr;
};

}  // namespace fanlog::pg
