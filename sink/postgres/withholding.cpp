#include "sink/postgres/withholding.h"

#include <utility>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

enum Field { kWord, kSchema, kTable, kName, kInherited, kActs };

// ENABLE ALWAYS says that a trigger or a rule is meant to act on replicated rows.
constexpr const char* kActors = R"(
  select word, nspname, relname, name, inherited, acts
  from (select 'CONSTRAINT', conrelid, conname, conparentid <> 0, true from pg_constraint where contype = 'f'
        union all select 'TRIGGER', tgrelid, tgname, tgparentid <> 0, tgenabled = 'O' from pg_trigger where not tgisinternal
        union all select 'RULE', ev_class, rulename, false, ev_enabled = 'O' from pg_rewrite where ev_type <> '1'
       ) actor (word, host, name, inherited, acts)
  join pg_class c on c.oid = host join pg_namespace n on n.oid = relnamespace
  where relkind in ('r', 'p') order by inherited, 2, 3, 4)";

std::string table_of(const Result& actors, int row) {
  return quote_name(actors.text(row, kSchema), actors.text(row, kTable));
}

std::string drop_sql(const Result& actors, int row) {
  const std::string name = quote_name(actors.text(row, kName));
  if (actors.text(row, kWord) == "CONSTRAINT")
    return fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", table_of(actors, row), name);
  return fmt::format("DROP {} {} ON {}", actors.text(row, kWord), name, table_of(actors, row));
}

}  // namespace

bool is_withholding(Connection& connection, const std::string& sink) {
  return connection.execute("select to_regclass('fanlog.sink_record') is not null").boolean() &&
         connection.execute("select from fanlog.sink_record where sink = $1 and key = $2", {sink, kWithholdingRecord})
                 .rows() > 0;
}

bool Withholding::withholds(const ddl::Object& object) {
  const std::string_view word = object.kind == ddl::Kind::ForeignKey ? "CONSTRAINT" : ddl::info(object.kind).word;
  if (object.kind != ddl::Kind::ForeignKey && word != "TRIGGER" && word != "RULE") return false;
  withheld_.emplace(word, object.host, object.name);
  return true;
}

void Withholding::clear_the_way(Connection& connection, const Shape& shape) {
  const auto withheld = std::exchange(withheld_, {});
  Result actors = connection.execute(kActors);
  if (actors.rows() == 0) return;
  for (int row = 0; row < actors.rows(); ++row) {
    if (!actors.boolean(row, kInherited) &&
        withheld.contains({actors.string(row, kWord), table_of(actors, row), actors.string(row, kName)})) {
      connection.execute(drop_sql(actors, row));
    }
  }
  std::set<std::string> kept;
  for (const auto& [id, view] : shape.tables) kept.insert(ddl::quoted_name(*view));
  actors = connection.execute(kActors);
  for (int row = 0; row < actors.rows(); ++row) {
    if (!actors.boolean(row, kActs) || !kept.contains(table_of(actors, row))) continue;
    throw Error(
        Remedy("Give it that right, or run there: {}", drop_sql(actors, row)),
        "the target's own {} on {} would act on the sink's writes, as its role may not set session_replication_role",
        quote_name(actors.text(row, kName)), table_of(actors, row));
  }
}

}  // namespace fanlog::pg
