#include "sink/postgres/write/clauses.h"

#include <algorithm>

#include "sink/postgres/write/row_encoding.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

std::string compare(const Layout& layout, const Layout::KeyPart& part, const std::string& op, const std::string& to) {
  const Layout::Field& field = layout.cells[part.cell];
  return fmt::format("t.{}::{} {} {}", field.name, field.type, op, to);
}

// A key column may need to be set even though it matched, as an equal value can have another text, such as 1.00 for
// 1.0.
bool is_set(const Layout& layout, size_t cell, bool moves) {
  return moves || !layout.key_is_bytewise || !layout.in_key(cell);
}

std::string new_value(const Layout& layout, size_t cell, const Write& write) {
  if (write.mask.empty() || layout.in_key(cell)) return write.values[cell];
  return fmt::format("case get_byte({}, {}) when {} then t.{} else {} end", write.mask, cell,
                     static_cast<int>(kUnchangedMark), layout.cells[cell].name, write.values[cell]);
}

std::vector<std::string> assignments(const Layout& layout, const Write& write) {
  std::vector<std::string> list;
  for (const size_t cell : layout.all()) {
    if (!is_set(layout, cell, write.moves)) continue;
    list.push_back(layout.cells[cell].name + " = " + new_value(layout, cell, write));
  }
  return list;
}

std::string joined(std::string_view keyword, const Write& write) {
  return write.from.empty() ? "" : fmt::format("{} {}", keyword, write.from);
}

std::string update(const Layout& layout, const Write& write) {
  return fmt::format("update only {} as t set {} {} where {}", layout.table, join(assignments(layout, write), ", "),
                     joined("from", write), write.where);
}

// In a table that is all key, a write has nothing to change, and only finds out whether the row is there.
std::string look_up(const Layout& layout, const Write& write) {
  return fmt::format("select t.ctid from only {} as t {} where {}", layout.table, joined(",", write), write.where);
}

std::string delete_for_reinsert(const Layout& layout, const Write& write) {
  std::vector<std::string> row;
  for (const size_t cell : layout.all()) row.push_back(fmt::format("{} as c{}", new_value(layout, cell, write), cell));
  for (const std::string& extra : layout.extras) row.push_back(fmt::format("t.{} as c{}", extra, row.size()));
  return fmt::format("delete from only {} as t {} where {} returning {}", layout.table, joined("using", write),
                     write.where, join(row, ", "));
}

std::string reinsert(const Layout& layout, const std::string& deleted) {
  std::vector<std::string> columns = column_names(layout);
  columns.insert(columns.end(), layout.extras.begin(), layout.extras.end());
  return fmt::format("{} select * from {}", insert_into(layout.table, columns), deleted);
}

}  // namespace

std::vector<std::string> column_names(const Layout& layout) {
  std::vector<std::string> names;
  names.reserve(layout.cells.size());
  for (const Layout::Field& field : layout.cells) names.push_back(field.name);
  return names;
}

// In a select list, unnest streams its values and leaves composite ones whole. In FROM it does neither.
Unnested unnest(const Layout& layout, const std::vector<size_t>& cells, bool masked) {
  Unnested result{.values = Values(layout.cells.size())};
  std::vector<std::string> columns;
  for (const size_t cell : cells) {
    const Layout::Field& field = layout.cells[cell];
    columns.push_back(field.has_array_type
                          ? fmt::format("unnest(${}::{}[]) as c{}", columns.size() + 1, field.type, cell)
                          : fmt::format("unnest(${}::text[])::{} as c{}", columns.size() + 1, field.type, cell));
    result.values[cell] = fmt::format("v.c{}", cell);
  }
  if (masked) {
    columns.push_back(fmt::format("unnest(${}::bytea[]) as mask", columns.size() + 1));
    result.mask = "v.mask";
  }
  result.relation = fmt::format("(select {}, generate_series(1, cardinality($1)) as n) as v", join(columns, ", "));
  return result;
}

std::string stored_image(const Layout& layout, const std::vector<size_t>& cells) {
  std::vector<std::string> parts;
  parts.reserve(cells.size());
  for (const size_t cell : cells) parts.push_back("t." + layout.cells[cell].name);
  return fmt::format("row({})::text collate \"C\"", join(parts, ", "));
}

std::string image_of(const Layout& layout, const std::vector<size_t>& cells, const Values& values) {
  std::vector<std::string> parts;
  parts.reserve(cells.size());
  for (const size_t cell : cells) parts.push_back(values[cell] + "::" + layout.cells[cell].stored_type);
  return fmt::format("row({})::text collate \"C\"", join(parts, ", "));
}

std::string has_key(const Layout& layout, const Values& values) {
  if (layout.index.empty()) return stored_image(layout, layout.key) + " = " + image_of(layout, layout.key, values);
  std::vector<std::string> conditions;
  for (const Layout::KeyPart& part : layout.index) {
    conditions.push_back(compare(layout, part, part.equal, values[part.cell] + part.collation));
  }
  return join(conditions, " and ");
}

// With a plain `=`, a planner that believes the table to be nearly empty reads its whole index and every array for
// each row, and keeps that plan while the table grows. These spellings of equality allow no such join.
std::string joins_by_key(const Layout& layout, const Values& values) {
  if (layout.index.empty()) return has_key(layout, values);
  std::vector<std::string> conditions;
  for (const Layout::KeyPart& part : layout.index) {
    const std::string value = values[part.cell] + part.collation;
    const bool has_order = !part.at_least.empty();
    if (has_order && &part == &layout.index.back()) {
      conditions.push_back(compare(layout, part, part.at_least, value));
      conditions.push_back(compare(layout, part, part.at_most, value));
    } else if (has_order && &part == &layout.index.front() && layout.cells[part.cell].has_array_type) {
      conditions.push_back(compare(layout, part, part.equal, "any (array[" + value + "])"));
    } else {
      conditions.push_back(compare(layout, part, part.equal, value));
    }
  }
  return join(conditions, " and ");
}

bool reinserts(const Layout& layout, bool moves) {
  for (size_t cell = 0; cell < layout.cells.size(); ++cell) {
    if (layout.cells[cell].always_identity && is_set(layout, cell, moves)) return true;
  }
  return false;
}

std::string write_step(const Layout& layout, const std::string& name, const Write& write) {
  if (reinserts(layout, write.moves)) {
    return fmt::format("old_{0} as ({1}), {0} as ({2} returning 1)", name, delete_for_reinsert(layout, write),
                       reinsert(layout, "old_" + name));
  }
  if (assignments(layout, write).empty()) return fmt::format("{} as ({})", name, look_up(layout, write));
  return fmt::format("{} as ({} returning 1)", name, update(layout, write));
}

std::string write_statement(const Layout& layout, const Write& write) {
  if (reinserts(layout, write.moves)) {
    return fmt::format("with gone as ({}) {}", delete_for_reinsert(layout, write), reinsert(layout, "gone"));
  }
  return assignments(layout, write).empty() ? look_up(layout, write) : update(layout, write);
}

std::string insert_into(const std::string& table, const std::vector<std::string>& columns) {
  if (columns.empty()) return "insert into " + table;
  return fmt::format("insert into {} ({}) overriding system value", table, join(columns, ", "));
}

}  // namespace fanlog::pg
