#include "sink/postgres/conflicts/conflict_tables.h"

namespace fanlog::pg {

bool ConflictTables::exists() {
  return execute(
             "select to_regclass('fanlog.sink_conflict') is not null and "
             "to_regclass('fanlog.sink_conflict_count') is not null")
      .boolean();
}

// The type is json and not jsonb, which would reorder the columns.
void ConflictTables::create() {
  execute(R"(
    create table if not exists fanlog.sink_conflict (
      sink text collate "C", number bigint, at timestamptz not null, table_name text not null, reason text not null,
      key json not null, lost json not null, replacement json, bytes bigint not null, primary key (sink, number));
    create table if not exists fanlog.sink_conflict_count (
      sink text collate "C" primary key, recorded bigint not null, dropped_for_size bigint not null,
      dropped_for_age bigint not null))");
}

std::vector<std::vector<std::string>> ConflictTables::query(const std::string& sql) {
  const Result found = execute(sql);
  std::vector<std::vector<std::string>> rows(static_cast<size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    for (int column = 0; column < found.columns(); ++column) {
      rows[static_cast<size_t>(row)].push_back(found.string(row, column));
    }
  }
  return rows;
}

}  // namespace fanlog::pg
