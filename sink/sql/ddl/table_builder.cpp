#include "sink/sql/ddl/table_builder.h"

#include <algorithm>

#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"

namespace fanlog::sql {
namespace {

// An index is called "ix_", its name at the source, "_" and this many bytes of a hash in hexadecimal.
constexpr size_t kIndexHashBytes = 4;

}  // namespace

TableBuilder::TableBuilder(SchemaEditor& editor, Ledger& ledger, TableId id)
    : editor_(editor), dialect_(editor.dialect()), ledger_(ledger), id_(id) {
  if (const Built* known = ledger.find(id)) built_ = *known;
}

std::string TableBuilder::row_index(const Ledger& ledger, TableId id, bool staging) {
  return own_name(ledger.sink(), staging ? "rows_loading" : "rows", id);
}

void TableBuilder::drop_row_index() { editor_.drop_index(row_index(ledger_, id_, false), built_.live.name); }

std::set<std::string> TableBuilder::folded_columns(const std::string& table) {
  std::set<std::string> names;
  for (const std::string& name : editor_.column_names(table)) names.insert(dialect_.fold(name));
  return names;
}

void TableBuilder::create(const TableView& view) {
  const Layout wanted = declared_layout(dialect_, view);
  built_ = {.live = wanted, .staging = built_.staging};
  editor_.create_table(wanted);
  follow_key_and_indexes(view, wanted, false, Rows::Current);
}

void TableBuilder::create_view(const std::string& name, const std::string& query) {
  editor_.create_view(name, query);
  built_ = {.live = {name}, .view_query = query};
  ledger_.put(id_, built_);
}

bool TableBuilder::adopt(const TableView& view, const ShapeContext& context) {
  Layout wanted = declared_layout(dialect_, view);
  const bool holds_rows = editor_.has_rows(wanted.name);
  if (holds_rows && !context.may_overwrite) {
    throw Error(
        Remedy("`fanlog adopt {0}` keeps and repairs them, and `fanlog reload {0}` replaces them", ledger_.sink()),
        "{} already holds rows in {}", wanted.name, editor_.place());
  }
  const std::set<std::string> present = folded_columns(wanted.name);
  for (const StoredColumn& column : wanted.columns) {
    if (present.contains(dialect_.fold(column.name))) continue;
    throw Error(Remedy("Add the column, or drop the table"), "{} exists in {} without column {}", wanted.name,
                editor_.place(), column.name);
  }
  built_ = {.live = wanted, .staging = built_.staging};
  // Nothing is known of the present columns. Values that are the source's text get the forms that are wanted.
  for (StoredColumn& column : built_.live.columns) column = {column.id, column.name, column.kind, column.text_form};
  allow_present_nulls(built_.live, wanted);
  // A table that is declared otherwise is rebuilt, as its types and constraints might change or refuse a value.
  follow_key_and_indexes(view, wanted, !editor_.is_declared_as(wanted), Rows::Unproven);
  return holds_rows && (!context.adopts() || built_.live.key != wanted.key);
}

bool TableBuilder::follow(const TableView& view, bool loading) {
  Layout wanted = declared_layout(dialect_, view);
  // A table without columns has a placeholder, which only a rebuild adds or removes.
  const bool had_placeholder = built_.live.columns.empty();
  const bool needs_load =
      forget_missing_columns() || outdates_rows(built_.live, wanted) || built_.released || lacks_values_of(wanted);
  const Rows rows = loading || needs_load ? Rows::Unproven : Rows::Current;
  built_.released = false;
  settle_taken_names(wanted);
  if (built_.live.ids() != wanted.ids() || built_.live.key != wanted.key) drop_row_index();
  rename_columns(editor_, built_.live, wanted);
  add_columns(view, wanted, rows);
  allow_present_nulls(built_.live, wanted);
  // A loading table without a key does not get one yet. Its stale rows may violate it, and the load's table has it
  // anyway.
  const bool key_waits = loading && built_.live.key.empty();
  follow_key_and_indexes(view, wanted,
                         !declare_alike(dialect_, built_.live, wanted) || had_placeholder != wanted.columns.empty() ||
                             (built_.live.key != wanted.key && !key_waits),
                         rows);
  return needs_load || built_.live.key != wanted.key;
}

// Returns whether a user has dropped or renamed one of the sink's columns.
bool TableBuilder::forget_missing_columns() {
  const std::set<std::string> present = folded_columns(built_.live.name);
  const auto is_missing = [&](const StoredColumn& column) { return !present.contains(dialect_.fold(column.name)); };
  // A rebuild brings a generated column back.
  std::erase_if(built_.live.generated, is_missing);
  return std::erase_if(built_.live.columns, is_missing) > 0;
}

// A generated column yields to a user's column of its name, which may well be there to stand in for it.
void TableBuilder::settle_taken_names(Layout& wanted) {
  for (const std::string& added : editor_.added_column_names(built_.live)) {
    const auto is_taken = [&](const StoredColumn& column) {
      return dialect_.fold(column.name) == dialect_.fold(added);
    };
    std::erase_if(wanted.generated, is_taken);
    const auto taken = std::ranges::find_if(wanted.columns, is_taken);
    if (taken == wanted.columns.end()) continue;
    throw Error(Remedy("Rename or drop the target's"), "the source now has a column {}, and so has {} on the target",
                taken->name, wanted.name);
  }
}

// Returns whether the source's rows may have values in a column that the table is about to get.
bool TableBuilder::lacks_values_of(const Layout& wanted) const {
  return std::ranges::any_of(
      built_.omitted, [&](ColumnId id) { return wanted.column(id) != nullptr && built_.live.column(id) == nullptr; });
}

void TableBuilder::add_columns(const TableView& view, const Layout& wanted, Rows rows) {
  for (size_t i = 0; i < wanted.columns.size(); ++i) {
    const StoredColumn& column = wanted.columns[i];
    if (built_.live.column(column.id) != nullptr) continue;
    const StoredColumn added = editor_.add_column(built_.live.name, column, view.cells[i].column->missing_value, rows);
    // Where the source's defaults are not kept, one that only fills the old rows is no reason for a rebuild.
    built_.live.columns.push_back(view.has_native_declarations ? added : column);
  }
}

// Rows that are out of date or were changed by hand may break a NOT NULL. It then waits for a later shape.
void TableBuilder::allow_present_nulls(const Layout& table, Layout& wanted) {
  std::vector<ColumnId> unproven;
  for (const StoredColumn& column : wanted.columns) {
    if (column.not_null && !table.column(column.id)->not_null) unproven.push_back(column.id);
  }
  if (unproven.empty()) return;
  const std::set<ColumnId> broken = editor_.find_nulls(table, unproven);
  for (StoredColumn& column : wanted.columns) column.not_null = column.not_null && !broken.contains(column.id);
}

// The hash makes an index's name stand for its columns, and keeps it from meeting a table's or another index's.
TableBuilder::Indexes TableBuilder::wanted_indexes(const TableView& view, const Layout& wanted) {
  Indexes indexes;
  for (const Index& index : view.table().indexes) {
    const auto is_kept = [&](ColumnId id) { return wanted.column(id) != nullptr; };
    if (index.columns.empty() || index.columns == wanted.key) continue;
    if (!std::all_of(index.columns.begin(), index.columns.end(), is_kept)) continue;
    const std::string prefix = fmt::format("ix_{}_", index.name);
    // An earlier sink may have left the index, under another hash.
    const std::vector<std::string> present = editor_.find_indexes(wanted, index.columns);
    const auto left = std::find_if(present.begin(), present.end(), [&](const std::string& name) {
      return name.starts_with(prefix) && name.size() == prefix.size() + 2 * kIndexHashBytes;
    });
    std::string identity = own_name(ledger_.sink(), index.name, id_);
    for (const ColumnId id : index.columns) put_varint(identity, id);
    const Hash hash = hash_of(identity);
    indexes[left == present.end() ? prefix + to_hex({hash.data(), kIndexHashBytes}) : *left] = index.columns;
  }
  return indexes;
}

void TableBuilder::follow_key_and_indexes(const TableView& view, const Layout& wanted, bool must_rebuild, Rows rows) {
  const Indexes indexes = wanted_indexes(view, wanted);
  for (const std::string& name : std::set(built_.indexes)) {
    if (indexes.contains(name)) continue;
    editor_.drop_index(name, wanted.name);
    built_.indexes.erase(name);
  }
  if (must_rebuild) built_.live.key = editor_.rebuild(built_.live, wanted, rows) ? wanted.key : std::vector<ColumnId>();
  built_.live.columns = wanted.columns;
  built_.live.generated = wanted.generated;
  for (const auto& [name, columns] : indexes) {
    if (!built_.indexes.insert(name).second) continue;
    const std::vector<std::string> present = editor_.find_indexes(wanted, columns);
    if (std::find(present.begin(), present.end(), name) != present.end()) continue;
    editor_.drop_index(name, wanted.name);
    editor_.create_index(name, wanted, columns);
  }
  built_.omitted.clear();
  for (const Column& column : view.table().columns) {
    if (wanted.column(column.id) == nullptr) built_.omitted.push_back(column.id);
  }
  ledger_.put(id_, built_);
}

void TableBuilder::rename(const std::string& name) {
  editor_.rename_table(built_.live.name, name);
  built_.live.name = name;
  ledger_.put(id_, built_);
}

void TableBuilder::forget_load() {
  if (built_.staging) editor_.drop_table(built_.staging->name);
  built_.staging.reset();
}

void TableBuilder::release() {
  forget_load();
  drop_row_index();
  built_.released = true;
  ledger_.put(id_, built_);
}

void TableBuilder::drop() {
  forget_load();
  if (built_.is_view()) {
    editor_.drop_view(built_.live.name);
  } else {
    editor_.drop_table(built_.live.name);
  }
  ledger_.erase(id_);
}

void TableBuilder::begin_load(const TableView& view) {
  forget_load();
  Layout staging = layout_of(dialect_, view);
  // Until its end, a load's rows may be older than a NOT NULL, so the declarations come then.
  staging.generated = declared_layout(dialect_, view).generated;
  staging.name = own_name(ledger_.sink(), "load", id_);
  editor_.create_table(staging);
  built_.staging = staging;
  ledger_.put(id_, built_);
}

// The table takes on the kinds and text forms that the load began with. If those have changed since, `follow` sees it.
void TableBuilder::finish_load(const TableView& view) {
  if (!built_.staging || !store_alike(dialect_, *built_.staging, built_.live)) {
    throw Error(Remedy("Run `fanlog reload {}`", ledger_.sink()), "its load does not have its present columns");
  }
  drop_row_index();
  editor_.drop_index(row_index(ledger_, id_, true), built_.staging->name);
  Layout result = *built_.staging;
  result.name = built_.live.name;
  result.generated = built_.live.generated;
  const Layout declared = declared_layout(dialect_, view);
  for (StoredColumn& column : result.columns) {
    column.name = built_.live.column(column.id)->name;
    const StoredColumn* wanted = declared.column(column.id);
    if (wanted == nullptr) continue;
    column.not_null = wanted->not_null;
    column.expression = wanted->expression;
  }
  allow_present_nulls(*built_.staging, result);
  editor_.take_rows(built_.live, *built_.staging, result);
  built_.live = std::move(result);
  built_.staging.reset();
  ledger_.put(id_, built_);
}

}  // namespace fanlog::sql
