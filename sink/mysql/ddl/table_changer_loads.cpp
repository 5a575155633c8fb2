// The part of TableChanger that stages loads. A staging table begins as an empty copy of the live one, so that it has
// what users added, and is put in its place by one RENAME.
#include <algorithm>

#include "sink/mysql/ddl/alteration.h"
#include "sink/mysql/ddl/declaration.h"
#include "sink/mysql/ddl/table_changer.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

JournalStep changing_rows(TableId id, const std::string& name, std::string sql, const TableSpec& before) {
  return {.kind = JournalStep::Kind::Dml,
          .if_refused = JournalStep::IfRefused::Reload,
          .table = id,
          .name = name,
          .sql = std::move(sql),
          .before = before};
}

// A load's rows are of different ages, so two may have the same value even in the column that AUTO_INCREMENT counts.
TableSpec staging_for(TableSpec table) {
  std::erase_if(table.indexes, [](const IndexSpec& index) { return !index.is_essential; });
  for (IndexSpec& index : table.indexes) {
    const bool is_on_key = std::ranges::is_permutation(index.parts, table.key, {}, &IndexSpec::Part::column);
    if (index.kind == IndexSpec::Kind::Unique && !is_on_key) index.kind = IndexSpec::Kind::Plain;
  }
  return table;
}

// A refusal leaves the live table as it is, whatever the step has done to the staging table.
std::vector<JournalStep> plan_on_staging(TableId id, const BuiltTable& table, const TableSpec& wanted) {
  std::vector<JournalStep> steps = plan_alteration(id, table.staging_name, table.staging, wanted);
  for (JournalStep& step : steps) step.before = table.live;
  return steps;
}

// RENAME would take the foreign keys along with the old table, so such a table gets the new rows instead.
std::vector<JournalStep> plan_refill(TableId id, const std::string& name, const BuiltTable& table,
                                     const TableSpec& wanted, std::vector<std::string> columns) {
  const std::string clearing = "delete from " + quote_name(name);
  std::vector<JournalStep> steps = plan_alteration(id, name, table.live, wanted);
  // The old rows need not suit the new columns.
  if (!steps.empty()) steps.insert(steps.begin(), changing_rows(id, name, clearing, table.live));
  for (const ColumnSpec& column : wanted.columns) columns.push_back(column.name);
  for (std::string& column : columns) column = quote_name(column);
  steps.push_back(changing_rows(id, name,
                                fmt::format("{0}; insert into {1} ({2}) select {2} from {3}", clearing,
                                            quote_name(name), join(columns, ", "), quote_name(table.staging_name)),
                                wanted));
  return steps;
}

}  // namespace

void TableChanger::begin_load(const TableView& view) {
  const TableId id = view.id();
  BuiltTable table = tables_.writable(id);
  const std::string live = present_name(tables_.name_of(id));
  require_writable(session_, live);
  // Nothing else would drop an abandoned load's table until the next DDL.
  if (!table.staging_name.empty()) {
    journal_.add(
        {.table = id, .name = table.staging_name, .sql = "DROP TABLE IF EXISTS " + quote_name(table.staging_name)});
  }
  table.staging_name = tables_.scratch_name("load", id);
  table.staging = staging_for(declare_table(view, flavour_));

  TableSpec model = present_spec(id);
  const StoredTable found = read_stored_table(session_, live);
  for (const ColumnSpec& column : present_spec(id).columns) {
    if (found.column(column.name) == nullptr) model.erase_column(column.id);
  }
  Session& side = session_.side();
  if (have_a_column_in_common(model, table.staging)) {
    // Users may have changed the types or dropped the indexes, too.
    for (ColumnSpec& column : model.columns) column.type.clear();
    std::erase_if(model.indexes, [&](const IndexSpec& index) { return found.index(index.name) == nullptr; });
    side.run(fmt::format("CREATE TABLE {} LIKE {}", quote_name(table.staging_name), quote_name(live)));
    for (const JournalStep& step : plan_alteration(id, table.staging_name, model, table.staging)) {
      explain_refusal(tables_.sink(), [&] { run_alter(side, step); });
    }
  } else {
    create_table(side, table.staging_name, table.staging, tables_.sink());
  }
  tables_.put(id, table);
}

void TableChanger::allow_nulls_of(const TableView& view, std::span<const Change> changes) {
  const TableSpec& staging = tables_.writable(view.id()).staging;
  std::vector<bool> has_null(view.cells.size());
  for (const Change& change : changes) {
    size_t place = 0;
    for (ByteReader cells(change.after); !cells.done(); ++place) {
      if (take_cell(cells).is_null()) has_null.at(place) = true;
    }
  }
  std::set<ColumnId> lifted;
  for (size_t place = 0; place < has_null.size(); ++place) {
    const ColumnSpec* column = has_null[place] ? staging.column(view.cells[place].column->id) : nullptr;
    if (column != nullptr && column->not_null && std::ranges::count(view.key, place) == 0) lifted.insert(column->id);
  }
  if (lifted.empty()) return;
  BuiltTable table = tables_.writable(view.id());
  TableSpec relaxed = table.staging;
  for (ColumnSpec& column : relaxed.columns) {
    if (lifted.contains(column.id)) column.not_null = column.is_auto_increment = false;
  }
  add_steps(view.id(), plan_on_staging(view.id(), table, relaxed));
  table.staging = std::move(relaxed);
  tables_.put(view.id(), table);
}

// The columns that users added keep their values in the rows whose key stays.
std::vector<JournalStep> TableChanger::plan_carrying(TableId id, const BuiltTable& table,
                                                     const std::vector<std::string>& added) const {
  if (added.empty() || table.staging.key.empty() || table.staging.key != table.live.key) return {};
  std::vector<std::string> conditions;
  conditions.reserve(table.live.key.size());
  for (const ColumnId column : table.live.key) {
    conditions.push_back(fmt::format("s.{} = t.{}", quote_name(table.staging.column(column)->name),
                                     quote_name(table.live.column(column)->name)));
  }
  std::vector<std::string> assignments;
  assignments.reserve(added.size());
  for (const std::string& name : added) assignments.push_back(fmt::format("s.{0} = t.{0}", quote_name(name)));
  for (const ColumnSpec& column : table.staging.columns) {
    if (!column.stamp_sql.empty()) assignments.push_back(fmt::format("s.{0} = s.{0}", quote_name(column.name)));
  }
  JournalStep step =
      changing_rows(id, table.staging_name,
                    fmt::format("update {} s join {} t on {} set {}", quote_name(table.staging_name),
                                quote_name(tables_.name_of(id)), join(conditions, " and "), join(assignments, ", ")),
                    table.live);
  step.if_refused = JournalStep::IfRefused::Warn;
  return {step};
}

bool TableChanger::has_foreign_keys(const std::string& name) {
  if (!linked_) {
    const mysql::Result keys = session_.run(
        "select table_name, referenced_table_name from information_schema.referential_constraints "
        "where constraint_schema = database()");
    linked_.emplace();
    for (const std::optional<std::string>& end : keys.cells) linked_->insert(dialect().fold(end.value_or("")));
  }
  return linked_->contains(dialect().fold(name));
}

void TableChanger::finish_load(const TableView& view) {
  const TableId id = view.id();
  BuiltTable table = tables_.writable(id);
  const TableSpec wanted = declare_table(view, flavour_);
  const auto is_staged = [&](const ColumnSpec& column) { return table.staging.column(column.id) != nullptr; };
  if (table.staging_name.empty() || !std::ranges::all_of(wanted.columns, is_staged)) {
    throw Error(Remedy("Run `fanlog reload {}`", tables_.sink()), "its load does not have its present columns");
  }
  const std::string name = tables_.name_of(id);
  const std::string live = present_name(name);
  require_writable(session_, live);
  const std::vector<std::string> added = read_stored_table(session_, table.staging_name).added_columns(table.staging);
  const bool refills = has_foreign_keys(live) && have_a_column_in_common(table.live, wanted);
  TableSpec finished = wanted;
  if (refills) finished.indexes = table.staging.indexes;

  for (const JournalStep& step : plan_carrying(id, table, added)) journal_.add_ahead_of_swaps(step);
  for (const JournalStep& step : plan_on_staging(id, table, finished)) journal_.add_ahead_of_swaps(step);
  if (refills) {
    add_steps(id, plan_refill(id, name, table, wanted, added));
  } else {
    journal_.add_swap({.kind = JournalStep::Kind::Swap,
                       .if_refused = JournalStep::IfRefused::Reload,
                       .table = id,
                       .name = table.staging_name,
                       .sql = fmt::format("{0} TO {1}, {2} TO {0}", quote_name(name),
                                          quote_name(tables_.scratch_name("old", id)), quote_name(table.staging_name)),
                       .before = table.live});
    holders_[dialect().fold(name)] = {"table", table.staging_name};
    lagging_[id] = table.staging;
  }
  table.live = wanted;
  table.forget_load();
  table.warnings.clear();
  tables_.put(id, table);
}

}  // namespace fanlog::mysql_sink
