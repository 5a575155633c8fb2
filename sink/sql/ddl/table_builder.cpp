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
  const Layout wanted = layout_of(dialect_, view);
  built_ = {.live = wanted, .staging = built_.staging};
  editor_.create_table(wanted);
  follow_key_and_indexes(view, wanted, false);
}

void TableBuilder::create_view(const std::string& name, const std::string& query) {
  editor_.create_view(name, query);
  built_ = {.live = {name}, .view_query = query};
  ledger_.put(id_, built_);
}

bool TableBuilder::adopt(const TableView& view, const ShapeContext& context) {
  const Layout wanted = layout_of(dialect_, view);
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
  // A table that is declared otherwise is rebuilt, as its types and constraints might change or refuse a value.
  follow_key_and_indexes(view, wanted, !editor_.is_declared_as(wanted));
  return holds_rows && (!context.adopts() || built_.live.key != wanted.key);
}

bool TableBuilder::follow(const TableView& view, bool loading) {
  const Layout wanted = layout_of(dialect_, view);
  // A table without columns has a placeholder, which only a rebuild adds or removes.
  const bool had_placeholder = built_.live.columns.empty();
  bool needs_load = forget_missing_columns() || outdates_rows(built_.live, wanted) || built_.released;
  built_.released = false;
  refuse_taken_names(wanted);
  if (built_.live.ids() != wanted.ids() || built_.live.key != wanted.key) drop_row_index();
  rename_columns(editor_, built_.live, wanted);
  needs_load = add_columns(view, wanted) || needs_load;
  // A loading table without a key does not get one yet. Its stale rows may violate it, and the load's table has it
  // anyway.
  const bool key_waits = loading && built_.live.key.empty();
  follow_key_and_indexes(view, wanted,
                         !store_alike(dialect_, built_.live, wanted) || had_placeholder != wanted.columns.empty() ||
                             (built_.live.key != wanted.key && !key_waits));
  return needs_load || built_.live.key != wanted.key;
}

// Returns whether a user has dropped or renamed one of the sink's columns.
bool TableBuilder::forget_missing_columns() {
  const std::set<std::string> present = folded_columns(built_.live.name);
  return std::erase_if(built_.live.columns,
                       [&](const auto& column) { return !present.contains(dialect_.fold(column.name)); }) > 0;
}

void TableBuilder::refuse_taken_names(const Layout& wanted) {
  for (const std::string& added : editor_.added_column_names(built_.live)) {
    for (const StoredColumn& column : wanted.columns) {
      if (dialect_.fold(column.name) != dialect_.fold(added)) continue;
      throw Error(Remedy("Rename or drop the target's"), "the source now has a column {}, and so has {} on the target",
                  column.name, wanted.name);
    }
  }
}

// Returns whether the source's rows may have values in one of the new columns.
bool TableBuilder::add_columns(const TableView& view, const Layout& wanted) {
  bool lacks_values = false;
  for (size_t i = 0; i < wanted.columns.size(); ++i) {
    const StoredColumn& column = wanted.columns[i];
    if (built_.live.column(column.id) != nullptr) continue;
    lacks_values = lacks_values || std::count(built_.omitted.begin(), built_.omitted.end(), column.id) > 0;
    editor_.add_column(built_.live.name, column, view.cells[i].column->missing_value);
    built_.live.columns.push_back(column);
  }
  return lacks_values;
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

void TableBuilder::follow_key_and_indexes(const TableView& view, const Layout& wanted, bool must_rebuild) {
  const Indexes indexes = wanted_indexes(view, wanted);
  for (const std::string& name : std::set(built_.indexes)) {
    if (indexes.contains(name)) continue;
    editor_.drop_index(name, wanted.name);
    built_.indexes.erase(name);
  }
  if (must_rebuild) built_.live.key = editor_.rebuild(built_.live, wanted) ? wanted.key : std::vector<ColumnId>();
  built_.live.columns = wanted.columns;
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
  staging.name = own_name(ledger_.sink(), "load", id_);
  editor_.create_table(staging);
  built_.staging = staging;
  ledger_.put(id_, built_);
}

// The table takes on the kinds and text forms that the load began with. If those have changed since, `follow` sees it.
void TableBuilder::finish_load() {
  if (!built_.staging || !store_alike(dialect_, *built_.staging, built_.live)) {
    throw Error(Remedy("Run `fanlog reload {}`", ledger_.sink()), "its load does not have its present columns");
  }
  drop_row_index();
  editor_.drop_index(row_index(ledger_, id_, true), built_.staging->name);
  Layout result = *built_.staging;
  result.name = built_.live.name;
  for (StoredColumn& column : result.columns) column.name = built_.live.column(column.id)->name;
  editor_.take_rows(built_.live, *built_.staging, result);
  built_.live = std::move(result);
  built_.staging.reset();
  ledger_.put(id_, built_);
}

}  // namespace fanlog::sql
