#include "sink/mysql/ddl/table_changer.h"

#include <algorithm>

#include "sink/mysql/ddl/alteration.h"
#include "sink/mysql/ddl/declaration.h"
#include "sink/mysql/write/values.h"
#include "sink/target/stored_form.h"

namespace fanlog::mysql_sink {
namespace {

// A cast of the old values gives the text that they now have on the source, unless one of these changes.
std::vector<StoredForm<std::pair<ValueKind, bool>>> stored_forms(const TableSpec& table) {
  std::vector<StoredForm<std::pair<ValueKind, bool>>> forms;
  forms.reserve(table.columns.size());
  for (const ColumnSpec& column : table.columns) {
    forms.push_back({column.id, {column.kind, column.storage == Storage::Char}, column.text_form});
  }
  return forms;
}

// The servers cut the spaces off the end of a value that ALTER TABLE makes too long, even in strict mode.
bool limits_a_column(const TableSpec& now, const TableSpec& wanted) {
  return std::ranges::any_of(wanted.columns, [&](const ColumnSpec& column) {
    const ColumnSpec* former = now.column(column.id);
    return former != nullptr && column.longest != 0 && (former->longest == 0 || former->longest > column.longest);
  });
}

JournalStep renaming(TableId id, const std::string& from, const std::string& to) {
  return {
      .kind = JournalStep::Kind::Rename, .table = id, .name = from, .sql = quote_name(from) + " TO " + quote_name(to)};
}

}  // namespace

Flavour flavour_of(Session& session) {
  return {session.is_mariadb(), [&session](const std::string& name) { return session.has_collation(name); }};
}

bool require_adoptable(Session& session, const std::string& name, const TableSpec& wanted, const ShapeContext& context,
                       const std::string& sink) {
  const bool holds_rows = has_rows(session, name);
  if (holds_rows && !context.may_overwrite) {
    throw Error(Remedy("`fanlog adopt {0}` keeps and repairs them, and `fanlog reload {0}` replaces them", sink),
                "{} already holds rows in {}", name, session.place());
  }
  const StoredTable found = read_stored_table(session, name);
  for (const ColumnSpec& column : wanted.columns) {
    if (column.id == 0 || found.column(column.name) != nullptr) continue;
    throw Error(Remedy("Add the column, or drop the table"), "{} exists in {} without column {}", name, session.place(),
                column.name);
  }
  require_writable(session, name);
  return holds_rows;
}

TableChanger::TableChanger(Session& session, BuiltTables& tables, Journal& journal)
    : session_(session), tables_(tables), journal_(journal), flavour_(flavour_of(session)) {}

const sql::Dialect& TableChanger::dialect() const { return mysql_sink::dialect(session_.ignores_case_of_tables()); }

std::map<std::string, std::string> TableChanger::find_objects(const std::vector<std::string>& names) {
  std::map<std::string, std::string> objects = find_tables(session_, names);
  for (const auto& [name, holder] : holders_) {
    objects.erase(name);
    if (!holder.kind.empty()) objects[name] = holder.kind;
  }
  return objects;
}

std::string TableChanger::present_name(const std::string& name) const {
  const auto holder = holders_.find(dialect().fold(name));
  return holder == holders_.end() ? name : holder->second.present_name;
}

const TableSpec& TableChanger::present_spec(TableId id) const {
  const auto lagging = lagging_.find(id);
  return lagging == lagging_.end() ? tables_.all().at(id).live : lagging->second;
}

TableChanger::Destination TableChanger::destination_of(TableId id) const {
  const BuiltTable& table = tables_.writable(id);
  const bool is_deferred = lagging_.contains(id);
  if (!table.staging_name.empty()) return {table.staging_name, &table.staging, true, is_deferred};
  return {is_deferred ? tables_.name_of(id) : present_name(tables_.name_of(id)), &table.live, false, is_deferred};
}

void TableChanger::forget_lag() {
  holders_.clear();
  lagging_.clear();
  linked_.reset();
}

// Call it before the ledger has the steps' outcome.
void TableChanger::add_steps(TableId id, const std::vector<JournalStep>& steps) {
  if (!steps.empty()) lagging_.try_emplace(id, tables_.all().at(id).live);
  for (const JournalStep& step : steps) journal_.add(step);
}

bool TableChanger::run(const sql::Step& step, const TableView* view, const ShapeContext& context) {
  using Action = sql::Step::Action;
  if (view != nullptr && step.action != Action::Drop) require_usable_names(*view, tables_.sink());
  switch (step.action) {
    case Action::Drop:
      drop(step.table);
      break;
    case Action::Release:
      release(step.table);
      break;
    case Action::Forget:
      tables_.erase(step.table);
      break;
    case Action::Rename:
      rename(step.table, step.text);
      break;
    case Action::Create:
      create(*view);
      break;
    case Action::Adopt:
      return adopt(*view, context);
    case Action::Follow:
      return follow(*view, context.loading.contains(step.table));
    case Action::CreateView:
      create_view(*view, step.text);
      break;
  }
  return false;
}

void TableChanger::create(const TableView& view) {
  const std::string name = sql::table_name(view);
  const std::string scratch = tables_.scratch_name("new", view.id());
  BuiltTable table = tables_.all().contains(view.id()) ? tables_.all().at(view.id()) : BuiltTable();
  table.live = declare_table(view, flavour_);
  create_table(session_.side(), scratch, table.live, tables_.sink());
  journal_.add(renaming(view.id(), scratch, name));
  holders_[dialect().fold(name)] = {"table", scratch};
  tables_.put(view.id(), name, table, false);
}

bool TableChanger::adopt(const TableView& view, const ShapeContext& context) {
  const std::string name = sql::table_name(view);
  const TableSpec wanted = declare_table(view, flavour_);
  const bool holds_rows = require_adoptable(session_, present_name(name), wanted, context, tables_.sink());
  BuiltTable table = tables_.all().contains(view.id()) ? tables_.all().at(view.id()) : BuiltTable();
  table.live = describe_found_table(read_stored_table(session_, present_name(name)), wanted);
  tables_.put(view.id(), name, table, false);
  if (context.loading.contains(view.id())) return false;
  const bool lacks_values =
      !std::ranges::equal(table.live.columns, wanted.columns, {}, &ColumnSpec::id, &ColumnSpec::id);
  if ((holds_rows && !context.adopts()) || lacks_values || !try_alter(view, table, wanted)) return true;
  tables_.put(view.id(), table);
  return false;
}

// Users may have altered the table since the last transaction, so this looks at what is really there.
bool TableChanger::follow(const TableView& view, bool is_loading) {
  const TableId id = view.id();
  const std::string name = tables_.name_of(id);
  const TableSpec wanted = declare_table(view, flavour_);
  const StoredTable found = read_stored_table(session_, present_name(name));
  BuiltTable table = tables_.all().at(id);
  bool needs_load = tables_.ledger().find(id)->released || table.needs_load;
  for (const ColumnSpec& column : present_spec(id).columns) {
    if (found.column(column.name) != nullptr) continue;
    table.live.erase_column(column.id);
    needs_load = true;
  }
  for (const StoredTable::Column& column : found.columns) {
    if (present_spec(id).column_named(column.name) != nullptr || wanted.column_named(column.name) == nullptr) continue;
    throw Error(Remedy("Rename or drop the target's"), "the source now has a column {}, and so has {} on the target",
                column.name, name);
  }
  needs_load = needs_load || outdates_values(stored_forms(table.live), stored_forms(wanted));
  if (!is_loading && !needs_load) needs_load = !try_alter(view, table, wanted);
  tables_.put(id, name, table, false);
  return needs_load;
}

// Returns false, and changes nothing, if only a load can give the table that form.
bool TableChanger::try_alter(const TableView& view, BuiltTable& table, const TableSpec& wanted) {
  if (!have_a_column_in_common(table.live, wanted) || limits_a_column(table.live, wanted)) return false;
  std::map<ColumnId, std::string> missing;
  for (const TableView::Kept& cell : view.cells) {
    if (cell.column->missing_value) missing[cell.column->id] = *cell.column->missing_value;
  }
  try {
    add_steps(view.id(), plan_alteration(view.id(), tables_.name_of(view.id()), table.live, wanted, missing));
  } catch (const UnfitValue&) {
    // The load halts at a row that really has the value, if there is one.
    return false;
  }
  table.live = wanted;
  return true;
}

void TableChanger::rename(TableId id, const std::string& name) {
  const std::string former = tables_.name_of(id);
  const std::string present = present_name(former);
  journal_.add(renaming(id, former, name));
  holders_[dialect().fold(former)] = {};
  holders_[dialect().fold(name)] = {"table", present};
  tables_.put(id, name, BuiltTable(tables_.all().at(id)), tables_.ledger().find(id)->released);
}

void TableChanger::release(TableId id) {
  const std::string name = tables_.name_of(id);
  BuiltTable table = tables_.all().at(id);
  const bool has_row_index =
      std::erase_if(table.live.indexes, [](const IndexSpec& index) { return index.name == kRowIndex; }) > 0;
  // Without a row index this step does nothing, but a staging table is dropped only after a journal has run.
  if (has_row_index || !table.staging_name.empty()) {
    add_steps(id, {{.kind = JournalStep::Kind::Alter,
                    .if_refused = JournalStep::IfRefused::Warn,
                    .table = id,
                    .name = name,
                    .clauses = {{AlterClause::When::IndexIsThere, std::string(kRowIndex),
                                 "DROP KEY " + quote_name(kRowIndex)}}}});
  }
  table.forget_load();
  table.warnings.clear();
  table.needs_load = false;
  tables_.put(id, name, table, true);
}

void TableChanger::drop(TableId id) {
  const std::string name = tables_.name_of(id);
  const bool is_view = tables_.ledger().find(id)->is_view();
  journal_.add({.table = id,
                .name = name,
                .sql = fmt::format("DROP {} IF EXISTS {}", is_view ? "VIEW" : "TABLE", quote_name(name))});
  holders_[dialect().fold(name)] = {};
  tables_.erase(id);
}

void TableChanger::create_view(const TableView& view, const std::string& query) {
  const std::string name = sql::table_name(view);
  journal_.add({.kind = JournalStep::Kind::CreateView,
                .if_refused = JournalStep::IfRefused::Warn,
                .table = view.id(),
                .name = name,
                .sql = fmt::format("CREATE OR REPLACE SQL SECURITY INVOKER VIEW {} AS {}", quote_name(name), query)});
  holders_[dialect().fold(name)] = {"view", name};
  tables_.ledger().put(view.id(), {.live = {name}, .view_query = query});
}

}  // namespace fanlog::mysql_sink
