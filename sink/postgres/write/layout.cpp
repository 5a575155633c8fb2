#include "sink/postgres/write/layout.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "sink/postgres/write/lossy_casts.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kColumns =
#include "sink/postgres/write/columns.sql.inc"
    ;
constexpr const char* kIndexes =
#include "sink/postgres/write/indexes.sql.inc"
    ;

// What `read_indexes` needs of a cell's column, by the column's number.
struct Numbered {
  size_t cell = 0;
  bool bytewise = false;
};
using Numbers = std::map<int64_t, Numbered>;

void refuse_rounding(const Destination& destination, size_t cell, std::string_view type) {
  if (destination.source_types.empty() || !is_lossy_cast(destination.source_types[cell], type)) return;
  const std::string column = quote_name(destination.columns[cell]);
  const std::string& source_type = destination.source_types[cell];
  throw Error(Remedy("Run there: ALTER TABLE {} ALTER {} TYPE {}, then reload the table", destination.table, column,
                     source_type),
              "column {} of the target's table {} is {}, which would change the source's values of type {}", column,
              destination.table, type, source_type);
}

Numbers read_columns(Session& session, const Destination& destination, Layout& layout) {
  enum {
    kNumber,
    kName,
    kType,
    kStored,
    kHasArray,
    kDelimiter,
    kIdentity,
    kGenerated,
    kInteger,
    kBytewise,
    kFilters,
    kDeclared,
    kTypeOid,
    kHasCastFunction
  };
  std::map<std::string_view, size_t> wanted;
  for (const std::string& name : destination.columns) wanted.emplace(name, wanted.size());
  layout.cells.resize(destination.columns.size());

  Numbers numbers;
  const Result found = session.connection().execute_prepared(kColumns, {destination.table});
  for (int row = 0; row < found.rows(); ++row) {
    const auto match = wanted.find(found.text(row, kName));
    if (match == wanted.end()) {
      if (!found.boolean(row, kGenerated)) layout.extras.push_back(quote_name(found.text(row, kName)));
      continue;
    }
    refuse_rounding(destination, match->second, found.text(row, kDeclared));
    numbers[found.integer(row, kNumber)] = {match->second, found.boolean(row, kBytewise)};
    layout.cells[match->second] = {.name = quote_name(match->first),
                                   .type = found.string(row, kType),
                                   .type_oid = found.integer(row, kTypeOid),
                                   .stored_type = found.string(row, kStored),
                                   .has_array_type = found.boolean(row, kHasArray),
                                   .array_delimiter = found.text(row, kDelimiter).at(0),
                                   .always_identity = found.boolean(row, kIdentity),
                                   .integer = found.boolean(row, kInteger),
                                   .has_cast_function = found.boolean(row, kHasCastFunction),
                                   .filter = found.boolean(row, kFilters) ? "=" : ""};
    wanted.erase(match);
  }
  if (!wanted.empty()) {
    throw Mismatch("the target's table {} has no column {}", destination.table, quote_name(wanted.begin()->first));
  }
  return numbers;
}

// Takes in the index that rows `first` to `end` of `found` describe.
void note_index(const Result& found, int first, int end, const Numbers& numbers, Layout& layout) {
  enum { kEnforced = 1, kSearchable, kNumber, kEqual, kAtMost, kAtLeast, kCollation, kPlainEquality, kExcludes };
  std::vector<Layout::KeyPart> parts;
  std::vector<size_t> cells;
  bool bytewise = true;
  for (int row = first; row < end && found.boolean(row, kSearchable); ++row) {
    const auto column = numbers.find(found.integer(row, kNumber));
    if (column == numbers.end()) break;
    cells.push_back(column->second.cell);
    parts.push_back({cells.back(), found.string(row, kEqual), found.string(row, kAtMost), found.string(row, kAtLeast),
                     found.string(row, kCollation)});
    bytewise = bytewise && column->second.bytewise && found.boolean(row, kPlainEquality);
  }
  if (!parts.empty() && layout.cells[cells.front()].has_array_type) {
    layout.cells[cells.front()].filter = parts.front().equal;
    layout.cells[cells.front()].leads_an_index = true;
  }

  const bool on_key = parts.size() == static_cast<size_t>(end - first) &&
                      std::is_permutation(cells.begin(), cells.end(), layout.key.begin(), layout.key.end());
  if (on_key && layout.index.empty()) {
    layout.index = std::move(parts);
    layout.index_oid = found.integer(first, 0);
    layout.key_is_enforced = found.boolean(first, kEnforced);
    layout.key_is_bytewise = bytewise;
    // Under an exclusion constraint, rows with different keys can still conflict, so the order of changes matters.
    layout.order_matters |= found.boolean(first, kExcludes) && layout.key_is_enforced;
  } else if (found.boolean(first, kEnforced)) {
    layout.order_matters = true;
  }
}

void read_indexes(Session& session, const Numbers& numbers, Layout& layout) {
  const Result found = session.connection().execute_prepared(kIndexes, {layout.table});
  for (int first = 0, end = 0; first < found.rows(); first = end) {
    while (end < found.rows() && found.text(end, 0) == found.text(first, 0)) ++end;
    note_index(found, first, end, numbers, layout);
  }
}

}  // namespace

bool Layout::in_key(size_t cell) const { return std::find(key.begin(), key.end(), cell) != key.end(); }

std::vector<size_t> Layout::all() const {
  std::vector<size_t> indexes(cells.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

Layout read_layout(Session& session, const Destination& destination) {
  Layout layout{.table = destination.table, .key = destination.key};
  layout.fingerprint = read_fingerprint(session, destination.table);
  read_indexes(session, read_columns(session, destination, layout), layout);
  return layout;
}

std::string read_fingerprint(Session& session, const std::string& table) {
  session.plan(Planner::ByIndex);
  const std::string& statement = session.prepare({"regclass"}, std::string("select") + kFingerprint);
  return session.execute(fmt::format("execute {}({})", statement, quote_text(table))).string();
}

}  // namespace fanlog::pg
