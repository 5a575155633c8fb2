#include "sink/sql/ddl/reshaper.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "sink/sql/ddl/table_builder.h"
#include "sink/sql/on_table.h"

namespace fanlog::sql {
namespace {

class TableBuilderRunner final : public StepRunner {
 public:
  TableBuilderRunner(SchemaEditor& editor, Ledger& ledger) : editor_(editor), ledger_(ledger) {}

  const Dialect& dialect() const override { return editor_.dialect(); }
  const std::string& place() const override { return editor_.place(); }

  std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) override {
    return editor_.find_objects(names);
  }

  bool run(const Step& step, const TableView* view, const ShapeContext& context) override {
    TableBuilder builder(editor_, ledger_, step.table);
    switch (step.action) {
      case Step::Action::Drop:
        builder.drop();
        break;
      case Step::Action::Release:
        builder.release();
        break;
      case Step::Action::Forget:
        ledger_.erase(step.table);
        break;
      case Step::Action::Rename:
        builder.rename(step.text);
        break;
      case Step::Action::Create:
        builder.create(*view);
        break;
      case Step::Action::Adopt:
        return builder.adopt(*view, context);
      case Step::Action::Follow:
        return builder.follow(*view, context.loading.contains(step.table));
      case Step::Action::CreateView:
        builder.create_view(table_name(*view), step.text);
        break;
    }
    return false;
  }

 private:
  SchemaEditor& editor_;
  Ledger& ledger_;
};

}  // namespace

Reshaper::Reshaper(SchemaEditor& editor, Ledger& ledger)
    : own_runner_(std::make_unique<TableBuilderRunner>(editor, ledger)), runner_(*own_runner_), ledger_(ledger) {}

std::set<TableId> Reshaper::find_scope(const Shape& shape, const ShapeContext& context) const {
  std::set<TableId> scope = stale_;
  if (is_all_stale_) {
    for (const auto& [id, built] : ledger_.tables()) scope.insert(id);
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
  const Dialect& dialect = runner_.dialect();
  for (const TableId id : scope) {
    if (const TableViewPtr view = shaped_.tables.get(id)) claims_.erase(dialect.fold(table_name(*view)));
  }
  for (const TableId id : scope) {
    const TableViewPtr view = shape.tables.get(id);
    if (!view) continue;
    const std::string name = table_name(*view);
    if (const auto [claim, is_new] = claims_.emplace(dialect.fold(name), id); !is_new) {
      // The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for
      // reloads.
      throw Error(Remedy("Give one a `rename` or exclude it, run `fanlog activate`, and then `fanlog reload {}`",
                         ledger_.sink()),
                  "tables {} and {} would both be {} in {}, which ignores case",
                  shape.tables.at(claim->second)->table().name.text(), view->table().name.text(), name,
                  dialect.product());
    }
  }
}

TargetFacts Reshaper::gather_facts(const Shape& shape, const std::set<TableId>& scope) {
  std::vector<std::string> names;
  for (const TableId id : scope) {
    if (const TableViewPtr view = shape.tables.get(id)) names.push_back(table_name(*view));
    if (const Built* built = ledger_.find(id)) names.push_back(built->live.name);
  }
  return {.dialect = runner_.dialect(),
          .place = runner_.place(),
          .sink = ledger_.sink(),
          .built = ledger_.tables(),
          .claims = claims_,
          .objects = runner_.find_objects(names),
          .others = ledger_.others_tables()};
}

std::set<TableId> Reshaper::reshape(const Shape& shape, const ShapeContext& context, const std::set<TableId>& scope) {
  claim_names(shape, scope);
  const std::vector<Step> steps =
      scope.empty() ? std::vector<Step>() : plan_tables(gather_facts(shape, scope), shape, scope);
  std::set<TableId> needing_load;
  for (const Step& step : steps) {
    const TableViewPtr view = shape.tables.get(step.table);
    const auto work = [&] { return runner_.run(step, view.get(), context); };
    const bool needs_load = (view ? on_table(*view, work) : work()) || step.has_lost_rows;
    if (needs_load && !context.loading.contains(step.table)) needing_load.insert(step.table);
  }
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

void dismantle(SchemaEditor& editor, Ledger& ledger) {
  // The loop changes the ledger, so it goes through a copy.
  for (const auto& [id, built] : std::map(ledger.tables())) {
    TableBuilder builder(editor, ledger, id);
    if (built.is_view()) {
      builder.drop();
    } else {
      builder.release();
    }
  }
}

}  // namespace fanlog::sql
