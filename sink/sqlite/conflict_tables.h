#pragma once

#include "sink/sql/conflicts/conflict_log.h"
#include "sink/sqlite/database.h"

namespace fanlog::sqlite {

// The tables _fanlog_conflict and _fanlog_conflict_count. A file gets them with its first conflict.
class ConflictTables final : public sql::ConflictStore {
 public:
  // `database` must outlive this object.
  explicit ConflictTables(Database& database) : database_(database) {}

  std::string table() const override { return "_fanlog_conflict"; }
  bool exists() override;
  void create() override;
  uint64_t run(const std::string& sql) override;
  std::vector<std::vector<std::string>> query(const std::string& sql) override;

 private:
  Database& database_;
};

}  // namespace fanlog::sqlite
