#include "origin/postgres/writes/write_objects.h"

#include "origin/notes.h"
#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog/polite_locks.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/slot_name.h"
#include "origin/postgres/writes/write_tables.h"
#include "origin/writes/ledger.h"
#include "origin/writes/written_tables.h"
#include "support/postgres/psql_script.h"
#include "support/text/some_of.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

// Raise it with any change of the script.
constexpr int kWriteObjectsVersion = 1;

constexpr const char* kCreateWriteObjects =
#include "origin/postgres/writes/objects.sql.inc"
    ;

struct WriteObjects {
  bool are_current = false;
  bool are_granted = false;
};

WriteObjects find_write_objects(pg::Connection& source) {
  const pg::Result found = source.execute(R"(
    select count(*) = 3 and max(substring(obj_description(oid, 'pg_class') from 'version (\d+)')::int) >= $1::int
             and exists (select from pg_proc where pronamespace = to_regnamespace('fanlog') and proname = 'write_reserve'),
           bool_and(has_table_privilege(oid, 'select') and has_table_privilege(oid, 'insert')
                    and has_table_privilege(oid, 'update') and has_table_privilege(oid, 'delete'))
             and (select bool_and(has_function_privilege(oid, 'execute')) from pg_proc
                  where pronamespace = to_regnamespace('fanlog') and starts_with(proname, 'write_'))
    from pg_class
    where relnamespace = to_regnamespace('fanlog') and relname in ('write_ledger', 'conflict', 'conflict_piece'))",
                                          {std::to_string(kWriteObjectsVersion)});
  return {found.boolean(0, 0), found.boolean(0, 1)};
}

std::string creation_script() {
  return fmt::format("{}comment on table fanlog.write_ledger is 'Fanlog writes, version {}';\n", kCreateWriteObjects,
                     kWriteObjectsVersion);
}

// It is empty if the role can use the objects, or can make them.
std::string lack_of_write_objects(pg::Connection& source, const std::string& origin) {
  const WriteObjects found = find_write_objects(source);
  if (found.are_current ? found.are_granted : catalog::find_installation(source).may_install) return "";
  return fmt::format(
      "the role {} lacks Fanlog's tables for `writes`: pipe `fanlog check --sql {}` to psql as an administrator",
      pg::role_of(source), origin);
}

}  // namespace

void install_write_objects(pg::Connection& source, const std::string& origin) {
  if (const std::string lack = lack_of_write_objects(source, origin); !lack.empty()) throw Error("{}", lack);
  if (find_write_objects(source).are_current) return;
  catalog::atomically(source, [&] {
    source.execute("select pg_advisory_xact_lock(hashtext('fanlog.write_ledger'))");
    if (!find_write_objects(source).are_current) source.execute(catalog::quiet_script() + creation_script());
  });
}

std::string write_objects_script(pg::Connection& source) {
  return fmt::format(R"(
-- The ledger of the writes of sinks, and the record of those that were refused.
begin;
{0}{1}grant select, insert, update, delete on fanlog.write_ledger, fanlog.conflict, fanlog.conflict_piece to {2};
grant execute on function fanlog.write_open_table, fanlog.write_columns, fanlog.write_reserve to {2};
commit;
)",
                     catalog::quiet_script(), creation_script(), pg::role_of(source));
}

void check_writes(pg::Connection& source, const Catalog& catalog, const Topology& topology, const std::string& origin,
                  SourceFindings& findings) {
  const std::string& stream = topology.node(origin).stream();
  if (!has_writing_sink(topology, stream)) return;
  std::vector<uint64_t> tables;
  for (const DefinitionPtr& written : written_tables(catalog, topology, stream)) {
    if (written->table->holds_rows) tables.push_back(written->table->source_id);
  }
  if (std::string lack = lack_of_write_objects(source, origin); !lack.empty()) {
    findings.obstacles.push_back(std::move(lack));
  }
  const pg::Result facts = source.execute(R"(
    select c.oid::regclass,
           has_table_privilege(c.oid, 'insert') and has_table_privilege(c.oid, 'update')
             and has_table_privilege(c.oid, 'delete'),
           current_setting('is_superuser') = 'on' and exists (
             select from pg_trigger join pg_proc p on p.oid = tgfoid join pg_roles r on r.oid = proowner
             where tgrelid = c.oid and not prosecdef and not rolsuper)
    from pg_class c where c.oid = any ($1::oid[]) order by c.oid::regclass::text)",
                                          {catalog::array_text(tables)});
  std::vector<std::string> unwritable;
  std::vector<std::string> trusted;
  for (int row = 0; row < facts.rows(); ++row) {
    if (!facts.boolean(row, 1)) unwritable.push_back(facts.string(row));
    if (facts.boolean(row, 2)) trusted.push_back(facts.string(row));
  }
  if (!unwritable.empty()) {
    findings.obstacles.push_back(
        fmt::format("the origin may not apply the `writes` of sinks: run GRANT INSERT, UPDATE, DELETE ON {} TO {};",
                    join(unwritable, ", "), pg::role_of(source)));
  }
  if (!trusted.empty()) {
    findings.advice.push_back(
        fmt::format("for the `writes` of sinks, the triggers of {} run as a superuser, though their owner is none. "
                    "Give the origin an ordinary role",
                    some_of(trusted)));
  }
}

void put_ledger_away(pg::Connection& source, const SourceOptions& options) {
  if (!find_write_objects(source).are_granted || !has_table(source, "write_ledger")) return;
  const std::string slot = slot_name(options.name);
  const std::vector<Receipt> heads = heads_in(WriteTables(source, slot).scan_records("h", "i", SIZE_MAX >> 1U));
  if (!heads.empty() && std::filesystem::exists(options.folder)) {
    OriginNotes(options.folder).set_ledger_heads(encode_heads(heads));
  }
  source.execute("delete from fanlog.write_ledger where origin = $1", {slot});
}

}  // namespace fanlog::pg_source
