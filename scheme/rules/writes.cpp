#include "scheme/rules/writes.h"

#include <algorithm>

#include "support/error.h"

namespace fanlog {
namespace {

bool can_be_counted(ValueKind kind) {
  return kind == ValueKind::Integer || kind == ValueKind::Decimal || kind == ValueKind::Float32 ||
         kind == ValueKind::Float64;
}

void require_writable_key(const TableView& view) {
  // The partitions of a table hold its rows, and each has a key of its own.
  if (!view.table().holds_rows) return;
  if (view.table().key.empty()) throw Error("it has no key. Give it a primary key on the source");
  if (view.key.empty()) throw Error("`exclude_columns` leaves out part of its key. Keep the whole key");
  for (const size_t cell : view.key) {
    const TableView::Kept& kept = view.cells[cell];
    if (kept.mask) throw Error("its key's column {} is masked. Remove that mask", kept.column->name);
  }
}

void mark_counter(TableView& view, const Column& column) {
  const std::vector<ColumnId>& key = view.table().key;
  if (!can_be_counted(column.kind)) {
    throw Error("its counter {} is {}, and no number. Take that out of `counters`", column.name, column.type);
  }
  if (std::find(key.begin(), key.end(), column.id) != key.end()) {
    throw Error("its counter {} is part of its key. Take that out of `counters`", column.name);
  }
  const auto is_it = [&](const TableView::Kept& kept) { return kept.column == &column; };
  const auto cell = std::find_if(view.cells.begin(), view.cells.end(), is_it);
  if (cell == view.cells.end() || cell->mask) {
    throw Error("its counter {} is generated, excluded or masked. Take that out of `counters`", column.name);
  }
  cell->is_counter = true;
  std::find_if(view.columns.begin(), view.columns.end(), is_it)->is_counter = true;
}

}  // namespace

void choose_writes(TableView& view, const Lineage& lineage, const Rules& rules) {
  view.refuses_writes = rules.read_only;
  if (!lineage.is_named_by(rules.writes)) return;
  try {
    require_writable_key(view);
    for (const Lineage::Match& match : lineage.matches(rules)) {
      for (const std::string& name : match.rule->counters) {
        if (const Column* column = lineage.first_holder(*match.owner, name)) mark_counter(view, *column);
      }
    }
    view.is_written = true;
  } catch (const Error& failure) {
    view.write_problem = fmt::format("table {} cannot be in `writes`: {}, or take the table out of `writes`",
                                     view.table().name.text(), failure.what());
  }
  view.refuses_writes = !view.is_written;
}

}  // namespace fanlog
