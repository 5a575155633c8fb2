#include "sink/postgres/conflicts/conflict_tables.h"

namespace fanlog::pg {

bool ConflictTables::exists() {
  return execute(
             "select to_regclass('fanlog.sink_conflict') is not null and "
             "to_regclass('fanlog.sink_conflict_count') is not null")
      .boolean();
}

// The type is json and not jsonb, which would reorder the columns. Sinks of an earlier release may share the database
// under several roles, and all of those must be able to go on when the first of them is upgraded.
void ConflictTables::create() {
  execute(R"(
    create table if not exists fanlog.sink_conflict (
      sink text collate "C", number bigint, at timestamptz not null, table_name text not null, reason text not null,
      key json not null, lost json not null, replacement json, bytes bigint not null, primary key (sink, number));
    create table if not exists fanlog.sink_conflict_count (
      sink text collate "C" primary key, recorded bigint not null, dropped_for_size bigint not null,
      dropped_for_age bigint not null);
    do $$ declare writer text; begin
      for writer in select distinct coalesce(nullif(grantee, 0)::regrole::text, 'public')
                    from pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
                    where oid = 'fanlog.sink_record'::regclass and privilege_type = 'INSERT' loop
        execute 'grant select, insert, update, delete on fanlog.sink_conflict, fanlog.sink_conflict_count to ' || writer;
      end loop;
    end $$)");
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
