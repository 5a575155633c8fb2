#include "origin/postgres/promotion/promote.h"

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/setup.h"
#include "scheme/frames/epoch.h"
#include "scheme/rules/shape.h"
#include "support/postgres/psql_script.h"
#include "support/runtime/pacing.h"
#include "support/text/some_of.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

constexpr const char* kListSequences = R"(
  select s.seqrelid::regclass, (
    select string_agg(format(', (select %s(%I) from %s)', case when seqincrement > 0 then 'max' else 'min' end, attname,
                             attrelid::regclass), '')
    from pg_attribute join pg_class c on c.oid = attrelid
    where relkind in ('r', 'p') and atttypid in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype)
      and (attrelid, attnum) in (
        select refobjid, refobjsubid from pg_depend
        where classid = 'pg_class'::regclass and objid = seqrelid and deptype = 'i'
        union
        select adrelid, adnum from pg_depend join pg_attrdef d on d.oid = objid
        where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass and refobjid = seqrelid))
  from pg_sequence s where seqrelid in (select fanlog.ddl_origin_sequences()))";

constexpr const char* kMoveSequenceOn = R"(
  select setval(seqrelid, (used + seqincrement * least(1000000, div(bound - used, seqincrement * 10::numeric)))::int8)
  from pg_sequence, {0},
    lateral (select case when seqincrement > 0 then least(seqmax, greatest(last_value{1}))
                         else greatest(seqmin, least(last_value{1})) end::numeric,
                    case when seqincrement > 0 then seqmax else seqmin end) ends(used, bound)
  where seqrelid = $1::regclass)";

// Lists the open transactions that creating a slot would wait for, in any database of the cluster. The sink's own are
// left out, because they end when the source's transactions do.
constexpr const char* kOpenTransactions = R"(
  select format('the prepared transaction %L in %I', gid, database), prepared from pg_prepared_xacts
  union all
  select format('the transaction of process %s in %I', pid, datname), xact_start from pg_stat_activity
  where backend_xid is not null and not (datname = current_database() and starts_with(application_name, 'fanlog')))";
constexpr std::chrono::seconds kPatienceWithTransactions{3};

std::vector<std::string> transactions_open_since(pg::Connection& database, const std::string& time) {
  const pg::Result open = database.execute(
      fmt::format("select name from ({}) open(name, began) where began <= $1::timestamptz", kOpenTransactions), {time});
  std::vector<std::string> names;
  names.reserve(static_cast<size_t>(open.rows()));
  for (int row = 0; row < open.rows(); ++row) names.push_back(open.string(row));
  return names;
}

std::vector<std::string> only_in(const Shape& some, const Shape& others) {
  std::vector<std::string> names;
  for (const auto& [id, view] : some.tables) {
    if (!others.tables.contains(id)) names.push_back(view->name.text());
  }
  return names;
}

}  // namespace

void move_sequences_on(pg::Connection& source) {
  const pg::Result sequences = source.execute(kListSequences);
  for (int row = 0; row < sequences.rows(); ++row) {
    source.execute(fmt::format(kMoveSequenceOn, sequences.text(row, 0), sequences.text(row, 1)),
                   {sequences.string(row, 0)});
  }
}

void log_old_rows_as_before(pg::Connection& source, const std::string& slot, const Catalog& catalog) {
  catalog::Publication publication(slot);
  for (const auto& [id, definition] : catalog.tables()) {
    const Table& table = *definition->table;
    if (!table.logs_old_rows || !table.holds_rows || table.key.empty()) continue;
    const pg::Result found =
        source.execute("select oid from pg_class where oid = to_regclass($1) and relreplident <> 'f'",
                       {quote_name(table.name.schema, table.name.name)});
    if (found.rows() == 0) continue;
    if (!publication.log_old_rows(source, static_cast<uint64_t>(found.integer()))) {
      throw Unavailable("{} is locked", table.name.text());
    }
  }
}

catalog::Succession succession_of(pg::Connection& database, const Catalog& stream, uint64_t promotions) {
  return catalog::succeed(stream, database.execute("select fanlog.ddl_origin_catalog()").text(), promotions);
}

void require_no_long_transaction(pg::Connection& database, const std::stop_token& stop) {
  const std::string now = database.execute("select now()").string();
  const auto deadline = std::chrono::steady_clock::now() + kPatienceWithTransactions;
  for (auto open = transactions_open_since(database, now); !open.empty();
       open = transactions_open_since(database, now)) {
    if (std::chrono::steady_clock::now() > deadline || !rest(stop, std::chrono::milliseconds(20))) {
      throw Error(Remedy("End that, and try again"), "its new slot would have to wait for {}", some_of(open));
    }
  }
}

std::vector<std::string> examine_successor(pg::Connection& database, const std::string& name, const Catalog& catalog,
                                           const Rules& captured) {
  if (!pg::is_superuser(database)) throw Error("its role must be a superuser for a swap");
  if (const auto found = obstacles(database, slot_name(name), name); !found.empty()) {
    throw Error("as a source, {}", join(found, "; "));
  }
  database.execute("begin");
  catalog::install(database, catalog::Triggers::NotNeeded);
  const catalog::Succession succession = succession_of(database, catalog, promotions_before(Epoch(UINT64_MAX)));
  database.execute("rollback");

  Catalog own = catalog;
  own.apply(catalog.refine(succession.catalog));
  const Shape before = project(catalog, captured, {});
  const Shape after = project(own, captured, {});
  if (const auto missing = only_in(before, after); !missing.empty()) {
    throw Error(Remedy("Run `fanlog reload {}`", name), "its database lacks {}", some_of(missing));
  }
  std::vector<std::string> altered;
  for (const TableId id : succession.catalog.rewritten) {
    if (before.tables.contains(id)) altered.push_back(catalog.table(id)->name.text());
  }

  std::vector<std::string> warnings;
  const auto warn = [&](std::string_view what, const std::vector<std::string>& names) {
    if (!names.empty()) warnings.push_back(fmt::format("{} {}: {}", name, what, some_of(names)));
  };
  warn("has other owners, grants or policies than the source, which may lock applications out",
       succession.other_privileges);
  warn("has tables of its own, which every sink will load", only_in(after, before));
  warn("has other columns in these tables, so every sink will load them again", altered);
  warn("lacks these objects of the source, which stay behind", succession.missing);
  warn("cannot capture before these end",
       transactions_open_since(database, database.execute("select now() - interval '5 seconds'").string()));
  return warnings;
}

}  // namespace fanlog::pg_source
