#include "origin/mysql/catalog/log_catalog.h"

#include "origin/cascade/cascade_tracker.h"
#include "origin/mysql/catalog/child_tables.h"
#include "origin/mysql/catalog/definitions.h"
#include "origin/mysql/catalog/describe.h"
#include "origin/mysql/catalog/map_check.h"
#include "origin/mysql/ddl/statements.h"
#include "origin/stream/live_writer.h"

namespace fanlog::mysql_source {
namespace {

class FollowedCatalog final : public LogCatalog {
 public:
  FollowedCatalog(SourceDialect dialect, ServerFacts server, DdlJournal& journal)
      : dialect_(std::move(dialect)),
        server_(std::move(server)),
        scope_{dialect_.default_schema, server_.lower_case_names},
        journal_(journal) {}

  Effect apply_statement(const Statement& statement, LiveWriter& live) override {
    SchemaEdit edit = begin_edit(live, transaction_at(statement.place));
    const bool has_whole_catalog = !live.scheme().is_catalog_stale;
    if (follow_statement({statement, server_}, has_whole_catalog, edit) == StatementKind::RowChange) {
      return Effect::ChangesRows;
    }
    for (const TableName& name : edit.notes().born_if_missing) {
      if (journal_.may_lack(scope_.key(name)))
        edit.rewrite(name, "it may have existed before CREATE TABLE IF NOT EXISTS");
    }
    put(edit, live);
    for (const TableId table : edit.notes().truncated) {
      if (live.scheme().stale.contains(table)) continue;
      live.router(table).route(Operation::Truncate, {}, {}, live.lane());
      live.cascades().truncate(table);
    }
    return Effect::Followed;
  }

  TableBinding bind(const TableMap& map, LiveWriter& live) override {
    const TableName name{map.database, map.table};
    const NativeTablePtr table = schema(live).by_name.get(scope_.key(name));
    if (!table && scope_.covers(name)) journal_.ask(scope_.key(name), name, true);
    if (!table || !table->shadow_of.empty() || live.scheme().stale.contains(table->id) ||
        !obstacle_of(*table).empty()) {
      return passed_over(name, live);
    }
    TableBinding binding{
        .table = table->id,
        .has_cascades = live.cascades().concerns(table->id) || children(live).reaches_shadow(table->id)};
    if (!binding.has_cascades && live.router(table->id).routes().empty()) return {};
    if (const std::string difference = check_table_map(map, *table, server_, binding.logged_columns);
        !difference.empty()) {
      SchemaEdit edit = begin_edit(live, 0);
      edit.doubt(table->name, difference);
      put(edit, live);
      return passed_over(name, live);
    }
    for (const NativeColumn& column : table->columns) {
      binding.formats.push_back(format_of(mysql::type_sql(column.type), column.type.charset));
    }
    return binding;
  }

  void route(TableId table, Operation operation, const std::vector<Cell>& before, const std::vector<Cell>& after,
             bool checks_foreign_keys, LiveWriter& live) override {
    live.cascades().route(table, operation, before, after, checks_foreign_keys);
    if (!checks_foreign_keys || !children(live).reaches_shadow(table)) return;
    for (const TableId child : children(live).beyond_shadows(table, operation)) {
      live.cascades().miss(child, "its parent is a helper table of an online migration");
    }
  }

  void lose_cascades(TableId parent, LiveWriter& live) override {
    const Table* table = live.scheme().catalog.table(parent);
    if (table == nullptr) return;
    const TableName name = table->name;
    for (const Operation operation : {Operation::Update, Operation::Delete}) miss_children(name, operation, live);
  }

  void pass_over(const TableMap& map, Operation operation, LiveWriter& live) override {
    miss_children({map.database, map.table}, operation, live);
  }

 private:
  const Schema& schema(const LiveWriter& live) { return schemas_.of(live.scheme().catalog, scope_); }
  SchemaEdit begin_edit(const LiveWriter& live, uint64_t salt) { return {schema(live), scope_, salt}; }

  void put(const SchemaEdit& edit, LiveWriter& live) {
    journal_.note(edit.notes());
    SchemeChange event = live.scheme().change_for(catalog_change_of(edit, live.scheme().catalog, dialect_, server_));
    for (const auto& [id, reason] : edit.notes().stale) {
      if (edit.schema().by_id.contains(id)) event.stale.push_back(id);
    }
    if (event.change.empty()) return;
    log_reloads(edit);
    live.put_event(event);
  }

  // The rows of a table are passed over, but what they do to other tables must not be.
  TableBinding passed_over(const TableName& name, const LiveWriter& live) {
    return {.has_cascades = children(live).has_any(scope_.key(name))};
  }

  void miss_children(const TableName& parent, Operation operation, LiveWriter& live) {
    for (const TableId child : children(live).changed_by(scope_.key(parent), operation)) {
      live.cascades().miss(child, "its parent's rows are not known");
    }
  }

  const ChildTables& children(const LiveWriter& live) {
    if (std::exchange(children_generation_, live.generation()) != live.generation() && !server_.logs_cascades) {
      children_ = ChildTables(schema(live), scope_);
    }
    return children_;
  }

  const SourceDialect dialect_;
  const ServerFacts server_;
  const NameScope scope_;
  DdlJournal& journal_;
  SchemaCache schemas_;
  // They are as of one generation of the scheme.
  ChildTables children_;
  uint64_t children_generation_ = 0;
};

}  // namespace

std::unique_ptr<LogCatalog> make_log_catalog(SourceDialect dialect, ServerFacts server, DdlJournal& journal) {
  return std::make_unique<FollowedCatalog>(std::move(dialect), std::move(server), journal);
}

}  // namespace fanlog::mysql_source
