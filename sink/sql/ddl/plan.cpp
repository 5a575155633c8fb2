#include "sink/sql/ddl/plan.h"

#include <optional>
#include <utility>

#include "sink/sql/ddl/partition_view.h"
#include "sink/sql/on_table.h"
#include "support/error.h"

namespace fanlog::sql {
namespace {

// Keeps `target_.objects` as the steps so far would leave it, but for new tables, whose names nothing else claims.
class Planner {
 public:
  Planner(TargetFacts target, const Shape& shape) : target_(std::move(target)), shape_(shape) {}

  std::vector<Step> plan(const std::set<TableId>& scope) {
    for (const TableId id : scope) {
      const TableViewPtr view = shape_.tables.get(id);
      if (!view) continue;
      check_name(*view);
      views_.push_back(view.get());
      if (view->table().holds_rows) continue;
      if (auto query = partition_query(target_.dialect, shape_, *view)) queries_[id] = std::move(*query);
    }
    for (const TableId id : scope) {
      if (const Built* built = find_built(id)) retire(id, *built);
    }
    rename_tables();
    for (const TableView* view : views_) {
      if (view->table().holds_rows) on_table(*view, [&] { build(*view); });
    }
    create_views();
    forget_superseded();
    return std::move(steps_);
  }

 private:
  using Action = Step::Action;

  std::string fold(const std::string& name) const { return target_.dialect.fold(name); }

  // Returns null if the table is not in the ledger, or if the steps so far take it out.
  const Built* find_built(TableId id) const {
    const auto found = target_.built.find(id);
    return found == target_.built.end() || erased_.contains(id) ? nullptr : &found->second;
  }

  // Returns an empty text if the name is free.
  std::string holder_of(const std::string& name) const {
    const auto found = target_.objects.find(fold(name));
    return found == target_.objects.end() ? "" : found->second;
  }

  [[noreturn]] void refuse_taken(std::string_view what, const std::string& name) const {
    throw Error(Remedy("Rename or drop that"), "its {} {} is taken by a {} in {}", what, name, holder_of(name),
                target_.place);
  }

  void check_name(const TableView& view) const {
    const std::string name = table_name(view);
    const std::string folded = fold(name);
    const std::string source = view.table().name.text();
    if (target_.dialect.reserves_table_name(folded) || folded.starts_with(kOwnPrefix)) {
      // The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for
      // reloads.
      throw Error(
          Remedy("Give it a `rename` or exclude it, run `fanlog activate`, and then `fanlog reload {}`", target_.sink),
          "table {} would be {} in {}, which is a reserved name", source, name, target_.dialect.product());
    }
    if (const auto owner = target_.others.find(folded); owner != target_.others.end()) {
      throw Error(Remedy("If this {0} is only a copy of that sink's, run `DELETE FROM _fanlog_tables WHERE sink = "
                         "'{1}'; DELETE FROM _fanlog_records WHERE sink = '{1}'` in the copy, then `fanlog adopt {2}`. "
                         "Else give the table a `rename`, or exclude it",
                         target_.dialect.database_noun(), owner->second, target_.sink),
                  "table {} would be {} in {}, which belongs to sink {}", source, name, target_.place, owner->second);
    }
  }

  void erase(Action action, TableId id, const Built& built) {
    steps_.push_back({action, id});
    erased_.insert(id);
    if (action != Action::Forget) target_.objects.erase(fold(built.live.name));
  }

  void retire(TableId id, const Built& built) {
    const std::string& name = built.live.name;
    const TableViewPtr view = shape_.tables.get(id);
    if (built.is_view()) {
      const auto query = queries_.find(id);
      const bool stays = query != queries_.end() && query->second == built.view_query && table_name(*view) == name;
      if (!stays) erase(Action::Drop, id, built);
    } else if (view) {
      // A user may have dropped the table, and another sink may have taken it while it was released.
      if (holder_of(name) != "table" || target_.others.contains(fold(name))) lost_.insert(id);
    } else if (shape_.catalog.table(id) == nullptr) {
      erase(built.released ? Action::Forget : Action::Drop, id, built);
    } else if (!built.released) {
      steps_.push_back({Action::Release, id});
      released_.insert(id);
    }
  }

  void rename(const TableView& view, const std::string& from, const std::string& to) {
    target_.objects.erase(fold(from));
    if (!holder_of(to).empty()) on_table(view, [&] { refuse_taken("new name", to); });
    target_.objects[fold(to)] = "table";
    steps_.push_back({Action::Rename, view.id(), to});
  }

  void rename_tables() {
    std::vector<std::pair<const TableView*, std::string>> moving;
    for (const TableView* view : views_) {
      const Built* built = find_built(view->id());
      if (built == nullptr || lost_.contains(view->id()) || built->live.name == table_name(*view)) continue;
      std::string name = built->live.name;
      if (target_.claims.contains(fold(name))) {
        name = own_name(target_.sink, "aside", view->id());
        rename(*view, built->live.name, name);
      }
      moving.emplace_back(view, name);
    }
    for (const auto& [view, name] : moving) rename(*view, name, table_name(*view));
  }

  void build(const TableView& view) {
    const bool is_lost = lost_.contains(view.id());
    Action action = Action::Follow;
    if (is_lost || find_built(view.id()) == nullptr) {
      const std::string holder = holder_of(table_name(view));
      if (!holder.empty() && holder != "table") refuse_taken("name", table_name(view));
      action = holder.empty() ? Action::Create : Action::Adopt;
    }
    steps_.push_back({.action = action, .table = view.id(), .has_lost_rows = is_lost});
  }

  // A view is only a convenience, so it yields to whatever has its name.
  void create_views() {
    for (const auto& [id, query] : queries_) {
      if (holder_of(table_name(*shape_.tables.at(id))).empty()) steps_.push_back({Action::CreateView, id, query});
    }
  }

  // A released table whose name has gone to another is not this sink's again if it returns.
  void forget_superseded() {
    for (const auto& [id, built] : target_.built) {
      if (!built.released && !released_.contains(id)) continue;
      if (erased_.contains(id) || shape_.tables.get(id)) continue;
      if (target_.claims.contains(fold(built.live.name))) steps_.push_back({Action::Forget, id});
    }
  }

  TargetFacts target_;
  const Shape& shape_;
  // The tables of the scope that are in the shape.
  std::vector<const TableView*> views_;
  // The view that each partitioned table among those is to be.
  std::map<TableId, std::string> queries_;
  // These are the tables that the steps so far take out of the ledger, those that they release, and those that a user
  // has dropped or another sink has taken.
  std::set<TableId> erased_;
  std::set<TableId> released_;
  std::set<TableId> lost_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> plan_tables(TargetFacts target, const Shape& shape, const std::set<TableId>& scope) {
  return Planner(std::move(target), shape).plan(scope);
}

}  // namespace fanlog::sql
