#include "sink/sqlite/table_builder.h"

#include <algorithm>

#include "sink/sqlite/additions.h"
#include "sink/sqlite/table_ddl.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"
#include "support/text.h"

namespace fanlog::sqlite {
namespace {

std::set<std::string> folded_columns(Database& database, const std::string& table) {
  std::set<std::string> names;
  for (const std::string& name : column_names(database, table)) names.insert(folded(name));
  return names;
}

bool text_changed(const Layout& built, const Layout& wanted) {
  return std::any_of(wanted.columns.begin(), wanted.columns.end(), [&](const StoredColumn& column) {
    const StoredColumn* old = built.column(column.id);
    return old != nullptr && (old->kind != column.kind || old->text_form != column.text_form);
  });
}

}  // namespace

TableBuilder::TableBuilder(Database& database, Ledger& ledger, TableId id)
    : database_(database), ledger_(ledger), id_(id) {
  if (const Built* known = ledger.find(id)) built_ = *known;
}

std::string TableBuilder::row_index(const Ledger& ledger, TableId id, bool staging) {
  return ledger.own_name(staging ? "rows_loading" : "rows", id);
}

void TableBuilder::create(const TableView& view) {
  built_ = {.live = layout_of(view), .staging = built_.staging};
  create_table(database_, built_.live);
  follow_key_and_indexes(view, layout_of(view), false);
}

bool TableBuilder::adopt(const TableView& view, const ShapeContext& context) {
  const Layout wanted = layout_of(view);
  const bool holds_rows = has_rows(database_, wanted.name);
  if (holds_rows && !context.may_overwrite) {
    throw Error(
        "{0} already holds rows in {1}. `fanlog adopt {2}` keeps and repairs them, and `fanlog reload {2}` replaces "
        "them",
        wanted.name, database_.path(), ledger_.sink());
  }
  const std::set<std::string> present = folded_columns(database_, wanted.name);
  for (const StoredColumn& column : wanted.columns) {
    if (present.contains(folded(column.name))) continue;
    throw Error("{} exists in {} without column {}; add the column, or drop the table", wanted.name, database_.path(),
                column.name);
  }
  // Its own types and constraints might change or refuse what the source took.
  built_ = {.live = wanted, .staging = built_.staging};
  follow_key_and_indexes(view, wanted, !is_declared_as(database_, wanted));
  return holds_rows && (!context.adopts() || built_.live.key != wanted.key);
}

bool TableBuilder::follow(const TableView& view, bool loading) {
  const Layout wanted = layout_of(view);
  const bool had_placeholder = built_.live.columns.empty();
  bool needs_load = forget_missing_columns() || text_changed(built_.live, wanted) || built_.released;
  built_.released = false;
  refuse_taken_names(wanted);
  if (built_.live.ids() != wanted.ids() || built_.live.key != wanted.key) {
    drop_index(database_, row_index(ledger_, id_, false));
  }
  rename_columns(database_, built_.live, wanted);
  needs_load = add_columns(view, wanted) || needs_load;
  // Rows that are out of date may not fit the key, and the load brings it anyway.
  const bool key_waits = loading && built_.live.key.empty();
  follow_key_and_indexes(view, wanted,
                         !built_.live.stores_like(wanted) || had_placeholder != wanted.columns.empty() ||
                             (built_.live.key != wanted.key && !key_waits));
  return needs_load || built_.live.key != wanted.key;
}

// A user may have dropped or renamed one.
bool TableBuilder::forget_missing_columns() {
  const std::set<std::string> present = folded_columns(database_, built_.live.name);
  return std::erase_if(built_.live.columns,
                       [&](const auto& column) { return !present.contains(folded(column.name)); }) > 0;
}

void TableBuilder::refuse_taken_names(const Layout& wanted) {
  for (const AddedColumn& added : added_columns(database_, built_.live)) {
    for (const StoredColumn& column : wanted.columns) {
      if (folded(column.name) != folded(added.name)) continue;
      throw Error("the source now has a column {}, and so has {} on the target; rename or drop the target's",
                  column.name, wanted.name);
    }
  }
}

// Returns whether the source's rows may have values in one of them.
bool TableBuilder::add_columns(const TableView& view, const Layout& wanted) {
  bool lacks_values = false;
  for (size_t i = 0; i < wanted.columns.size(); ++i) {
    const StoredColumn& column = wanted.columns[i];
    if (built_.live.column(column.id) != nullptr) continue;
    lacks_values = lacks_values || std::count(built_.omitted.begin(), built_.omitted.end(), column.id) > 0;
    add_column(database_, built_.live, column, view.cells[i].column->missing_value);
  }
  return lacks_values;
}

// An index's name stands for its columns, and cannot meet a table's or another index's.
std::map<std::string, std::vector<ColumnId>> TableBuilder::wanted_indexes(const TableView& view,
                                                                          const Layout& wanted) const {
  std::map<std::string, std::vector<ColumnId>> indexes;
  for (const Index& index : view.table().indexes) {
    const auto is_kept = [&](ColumnId id) { return wanted.column(id) != nullptr; };
    if (index.columns.empty() || index.columns == wanted.key) continue;
    if (!std::all_of(index.columns.begin(), index.columns.end(), is_kept)) continue;
    // An earlier sink may have left it, under another hash.
    const std::string prefix = fmt::format("ix_{}_", index.name);
    const std::string present = find_index(database_, wanted, index.columns, prefix);
    std::string identity = ledger_.own_name(index.name, id_);
    for (const ColumnId id : index.columns) put_varint(identity, id);
    const Hash hash = hash_of(identity);
    indexes[present.empty() ? prefix + to_hex({hash.data(), 4}) : present] = index.columns;
  }
  return indexes;
}

void TableBuilder::follow_key_and_indexes(const TableView& view, const Layout& wanted, bool must_rebuild) {
  const std::map<std::string, std::vector<ColumnId>> indexes = wanted_indexes(view, wanted);
  for (const std::string& name : std::set(built_.indexes)) {
    if (indexes.contains(name)) continue;
    drop_index(database_, name);
    built_.indexes.erase(name);
  }
  if (must_rebuild) rebuild(database_, built_.live, wanted);
  built_.live.columns = wanted.columns;
  for (const auto& [name, columns] : indexes) {
    if (!built_.indexes.insert(name).second) continue;
    if (find_index(database_, wanted, columns, name.substr(0, name.rfind('_') + 1)) == name) continue;
    drop_index(database_, name);
    database_.execute(
        fmt::format("CREATE INDEX {} ON {} ({})", quote_name(name), quote_name(wanted.name), wanted.names(columns)));
  }
  built_.omitted.clear();
  for (const Column& column : view.table().columns) {
    if (wanted.column(column.id) == nullptr) built_.omitted.push_back(column.id);
  }
  ledger_.put(id_, built_);
}

void TableBuilder::forget_load() {
  if (built_.staging) drop_table(database_, built_.staging->name);
  built_.staging.reset();
}

void TableBuilder::release() {
  forget_load();
  drop_index(database_, row_index(ledger_, id_, false));
  built_.released = true;
  ledger_.put(id_, built_);
}

void TableBuilder::drop() {
  forget_load();
  drop_table(database_, built_.live.name);
  ledger_.erase(id_);
}

void TableBuilder::begin_load(const TableView& view) {
  forget_load();
  Layout staging = layout_of(view);
  staging.name = ledger_.own_name("load", id_);
  create_table(database_, staging);
  built_.staging = staging;
  ledger_.put(id_, built_);
}

// The table takes on the kinds and text forms that the load began with. If those have changed since, `follow` sees it.
void TableBuilder::finish_load() {
  if (!built_.staging || !built_.staging->stores_like(built_.live)) {
    throw Error("its load does not have its present columns; run `fanlog reload {}`", ledger_.sink());
  }
  for (const bool staging : {false, true}) drop_index(database_, row_index(ledger_, id_, staging));
  take_rows(database_, built_.live, *built_.staging);
  built_.staging.reset();
  ledger_.put(id_, built_);
}

}  // namespace fanlog::sqlite
