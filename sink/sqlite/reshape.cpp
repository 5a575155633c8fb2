#include "sink/sqlite/reshape.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "sink/sqlite/on_table.h"
#include "sink/sqlite/partition_view.h"
#include "sink/sqlite/table_builder.h"
#include "sink/sqlite/table_ddl.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

// So that the ledger can change while they are gone through.
std::vector<TableId> built_ids(const Ledger& ledger) {
  std::vector<TableId> ids;
  for (const auto& [id, built] : ledger.tables()) ids.push_back(id);
  return ids;
}

void drop_view(Database& database, Ledger& ledger, TableId id) {
  database.execute("DROP VIEW IF EXISTS " + quote_name(ledger.find(id)->live.name));
  ledger.erase(id);
}

// One pass from what the ledger says to a shape, over the tables in `scope`. Names are freed before any is taken, so
// they can be swapped and reused.
class Pass {
 public:
  Pass(Database& database, Ledger& ledger, const Shape& shape, const ShapeContext& context,
       const std::map<std::string, TableId>& claims)
      : database_(database),
        ledger_(ledger),
        shape_(shape),
        context_(context),
        others_(ledger.others_tables()),
        claims_(claims) {}

  std::set<TableId> run(const std::set<TableId>& scope) {
    for (const TableId id : scope) {
      const TableViewPtr view = shape_.tables.get(id);
      if (!view) continue;
      views_.push_back(view.get());
      if (view->table().holds_rows) continue;
      if (std::optional<std::string> query = partition_query(shape_, *view)) queries_[id] = std::move(*query);
    }
    check_names();
    list_objects(scope);
    for (const TableId id : scope) {
      if (ledger_.find(id) != nullptr) retire(id);
    }
    rename_tables();
    std::set<TableId> needing_load;
    for (const TableView* view : views_) {
      if (!view->table().holds_rows) continue;
      const bool needs_load = on_table(*view, [&] { return build(*view); });
      if (needs_load && !context_.loading.contains(view->id())) needing_load.insert(view->id());
    }
    create_views();
    forget_superseded();
    return needing_load;
  }

 private:
  void check_names() {
    for (const TableView* view : views_) {
      const std::string name = table_name(view->name);
      const std::string key = folded(name);
      const std::string source = view->table().name.text();
      if (key.starts_with("sqlite_") || key.starts_with(kOwnPrefix)) {
        throw Error("table {} would be {} in SQLite, which is a reserved name; give it a `rename`, or exclude it",
                    source, name);
      }
      if (const auto owner = others_.find(key); owner != others_.end()) {
        throw Error(
            "table {0} would be {1} in {2}, which belongs to sink {3}. If this file is only a copy of that sink's, run "
            "`DELETE FROM _fanlog_tables WHERE sink = '{3}'; DELETE FROM _fanlog_records WHERE sink = '{3}'` in the "
            "copy, "
            "then `fanlog adopt {4}`. Else give the table a `rename`, or exclude it",
            source, name, database_.path(), owner->second, ledger_.sink());
      }
    }
  }

  // Notes what holds the names that the tables in `scope` have or are to have.
  void list_objects(const std::set<TableId>& scope) {
    std::vector<std::string> names;
    for (const TableView* view : views_) names.push_back(quote_text(table_name(view->name)));
    for (const TableId id : scope) {
      if (const Built* built = ledger_.find(id)) names.push_back(quote_text(built->live.name));
    }
    Statement query(database_,
                    fmt::format("SELECT name, CASE WHEN type = 'table' AND rootpage = 0 THEN 'virtual table' ELSE type "
                                "END FROM sqlite_schema WHERE name COLLATE NOCASE IN ({}) AND type <> 'trigger'",
                                join(names, ", ")));
    while (query.next()) objects_[folded(query.text(0))] = query.text(1);
  }

  // Empty if the name is free.
  std::string type_of(const std::string& name) const {
    const auto found = objects_.find(folded(name));
    return found == objects_.end() ? "" : found->second;
  }

  // A user may have dropped a table, and another sink may have taken one that was released.
  bool is_there(TableId id) const {
    const Built* built = ledger_.find(id);
    return built != nullptr && type_of(built->live.name) == "table" && !others_.contains(folded(built->live.name));
  }

  void retire(TableId id) {
    const Built& built = *ledger_.find(id);
    const std::string name = built.live.name;
    const auto view = shape_.tables.find(id);
    if (!built.view_query.empty()) {
      const auto query = queries_.find(id);
      if (query != queries_.end() && query->second == built.view_query && table_name(view->second->name) == name)
        return;
      drop_view(database_, ledger_, id);
      objects_.erase(folded(name));
    } else if (view != shape_.tables.end()) {
      if (!is_there(id)) vanished_.insert(id);
    } else if (shape_.catalog.table(id) != nullptr) {
      if (!built.released) TableBuilder(database_, ledger_, id).release();
    } else if (built.released) {
      ledger_.erase(id);
    } else {
      TableBuilder(database_, ledger_, id).drop();
      objects_.erase(folded(name));
    }
  }

  void rename(TableId id, const std::string& name) {
    Built built = *ledger_.find(id);
    objects_.erase(folded(built.live.name));
    if (const std::string type = type_of(name); !type.empty()) {
      throw Error("its new name {} is taken by a {} in {}; rename or drop that", name, type, database_.path());
    }
    rename_table(database_, built.live, name);
    objects_[folded(name)] = "table";
    ledger_.put(id, built);
  }

  void rename_tables() {
    std::vector<const TableView*> moving;
    for (const TableView* candidate : views_) {
      const TableView& view = *candidate;
      const Built* built = ledger_.find(view.id());
      if (built == nullptr || vanished_.contains(view.id()) || built->live.name == table_name(view.name)) continue;
      moving.push_back(&view);
      if (claims_.contains(folded(built->live.name))) {
        on_table(view, [&] { rename(view.id(), ledger_.own_name("aside", view.id())); });
      }
    }
    for (const TableView* view : moving) on_table(*view, [&] { rename(view->id(), table_name(view->name)); });
  }

  // Returns whether the table needs a load.
  bool build(const TableView& view) {
    TableBuilder builder(database_, ledger_, view.id());
    const bool vanished = vanished_.contains(view.id());
    if (ledger_.find(view.id()) != nullptr && !vanished) {
      return builder.follow(view, context_.loading.contains(view.id()));
    }
    const std::string name = table_name(view.name);
    const std::string type = type_of(name);
    if (type == "table") return builder.adopt(view, context_) || vanished;
    if (!type.empty())
      throw Error("its name {} is taken by a {} in {}; rename or drop that", name, type, database_.path());
    builder.create(view);
    return vanished;
  }

  // A view is only a convenience, so it yields to whatever has its name.
  void create_views() {
    for (const auto& [id, query] : queries_) {
      const std::string name = table_name(shape_.tables.at(id)->name);
      if (!type_of(name).empty()) continue;
      database_.execute(fmt::format("CREATE VIEW {} AS {}", quote_name(name), query));
      ledger_.put(id, {.live = {name}, .view_query = query});
    }
  }

  // A released table whose name has gone to another is not this sink's again if it returns.
  void forget_superseded() {
    std::vector<TableId> superseded;
    for (const auto& [id, built] : ledger_.tables()) {
      if (built.released && claims_.contains(folded(built.live.name))) superseded.push_back(id);
    }
    for (const TableId id : superseded) ledger_.erase(id);
  }

  Database& database_;
  Ledger& ledger_;
  const Shape& shape_;
  const ShapeContext& context_;
  // These three go by folded name.
  std::map<std::string, std::string> others_;
  const std::map<std::string, TableId>& claims_;
  std::map<std::string, std::string> objects_;
  // Those of the scope that are in the shape.
  std::vector<const TableView*> views_;
  std::map<TableId, std::string> queries_;
  std::set<TableId> vanished_;
};

}  // namespace

std::set<TableId> Reshaper::find_scope(const Shape& shape, const ShapeContext& context) const {
  std::set<TableId> scope = stale_;
  if (is_all_stale_) {
    for (const TableId id : built_ids(ledger_)) scope.insert(id);
  }
  for (const TableId id : shape.tables.differing_keys(shaped_.tables)) scope.insert(id);
  // A table that has left the shape is forgotten once it leaves the catalog too.
  for (const TableId id : shape.catalog.tables().differing_keys(shaped_.catalog.tables())) scope.insert(id);
  std::set_symmetric_difference(loading_.begin(), loading_.end(), context.loading.begin(), context.loading.end(),
                                std::inserter(scope, scope.end()));
  // A partitioned table's view names its partitions, so a change of one concerns its present and former ancestors.
  std::vector<TableId> pending(scope.begin(), scope.end());
  while (!pending.empty()) {
    const TableId id = pending.back();
    pending.pop_back();
    for (const Table* table : {shape.catalog.table(id), shaped_.catalog.table(id)}) {
      const TableId parent = table == nullptr ? TableId() : table->partition_of;
      if (parent != 0 && scope.insert(parent).second) pending.push_back(parent);
    }
  }
  return scope;
}

void Reshaper::claim_names(const Shape& shape, const std::set<TableId>& scope) {
  for (const TableId id : scope) {
    if (const TableViewPtr view = shaped_.tables.get(id)) claims_.erase(folded(table_name(view->name)));
  }
  for (const TableId id : scope) {
    const TableViewPtr view = shape.tables.get(id);
    if (!view) continue;
    const std::string name = table_name(view->name);
    if (const auto [claim, is_new] = claims_.emplace(folded(name), id); !is_new) {
      throw Error("tables {} and {} would both be {} in SQLite, which ignores case; give one a `rename`, or exclude it",
                  shape.tables.at(claim->second)->table().name.text(), view->table().name.text(), name);
    }
  }
}

std::set<TableId> Reshaper::reshape(const Shape& shape, const ShapeContext& context, const std::set<TableId>& scope) {
  claim_names(shape, scope);
  std::set<TableId> needing_load;
  if (!scope.empty()) needing_load = Pass(database_, ledger_, shape, context, claims_).run(scope);
  shaped_ = shape;
  loading_ = context.loading;
  stale_.clear();
  is_all_stale_ = false;
  return needing_load;
}

void Reshaper::mark_all_stale() {
  shaped_ = {};
  claims_.clear();
  is_all_stale_ = true;
}

void dismantle(Database& database, Ledger& ledger) {
  for (const TableId id : built_ids(ledger)) {
    if (ledger.find(id)->view_query.empty()) {
      TableBuilder(database, ledger, id).release();
    } else {
      drop_view(database, ledger, id);
    }
  }
  ledger.uninstall();
}

}  // namespace fanlog::sqlite
