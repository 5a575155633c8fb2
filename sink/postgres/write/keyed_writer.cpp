#include "sink/postgres/write/keyed_writer.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>
#include <utility>

#include "sink/postgres/conflicts/whole_rows.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "sink/sql/write/key_order.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kRowsForRange = 200;

// With an index, statements are small so that their arrays fit the server's CPU cache. Without one they are large,
// because each statement scans the table.
size_t statement_bytes(const Layout& layout) { return layout.index.empty() ? size_t{16} << 20U : size_t{256} << 10U; }

std::optional<int64_t> to_integer(std::string_view text) {
  int64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

// If it goes by range, the statement's last two parameters are the least and the greatest key.
std::string write_sql(const Layout& layout, bool masked, bool by_range) {
  const Unnested rows = unnest(layout, layout.all(), masked);
  const size_t arrays = layout.cells.size() + (masked ? 1 : 0);
  const std::string where =
      by_range ? fmt::format("{} and t.{} between ${}::int8 and ${}::int8", has_key(layout, rows.values),
                             layout.cells[layout.key.front()].name, arrays + 1, arrays + 2)
               : joins_by_key(layout, rows.values);
  return write_statement(layout, {.values = rows.values, .mask = rows.mask, .from = rows.relation, .where = where});
}

struct KeyRange {
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
};

// Returns the range of the rows' values in the index's first column, if that is an integer.
std::optional<KeyRange> range_of(const Layout& layout, std::span<const Row> rows) {
  if (rows.empty() || layout.index.empty() || !layout.key_is_bytewise) return std::nullopt;
  const size_t cell = layout.index.front().cell;
  if (!layout.cells[cell].integer || layout.index.front().at_least.empty()) return std::nullopt;
  KeyRange range;
  for (const Row row : rows) {
    const std::optional<int64_t> value = to_integer(sql::cell_at(row, cell).bytes);
    if (!value) return std::nullopt;
    range = {std::min(range.least, *value), std::max(range.most, *value)};
  }
  return range;
}

// Where most keys of a range change, one pass over it is cheaper than a descent of the index for each.
std::optional<KeyRange> dense_range_of(const Layout& layout, std::span<const Row> rows) {
  if (rows.size() < kRowsForRange || layout.index.size() != 1 || layout.order_matters) return std::nullopt;
  const std::optional<KeyRange> range = range_of(layout, rows);
  if (!range) return std::nullopt;
  const uint64_t width = static_cast<uint64_t>(range->most) - static_cast<uint64_t>(range->least);
  return width < 2 * rows.size() ? range : std::nullopt;
}

// The rows of one statement that writes.
struct Slice {
  std::span<const Row> rows;
  Parameters parameters;
  bool is_range = false;
};

Slice take_writes(const Layout& layout, std::span<const Row>& rest, bool masked) {
  if (rest.empty()) return {};
  Slice slice{.rows = take_slice(rest, statement_bytes(layout))};
  slice.parameters = to_arrays(layout, layout.all(), slice.rows, masked);
  if (const std::optional<KeyRange> range = dense_range_of(layout, slice.rows)) {
    slice.is_range = true;
    for (const int64_t bound : {range->least, range->most}) slice.parameters.emplace_back(std::to_string(bound));
  }
  return slice;
}

}  // namespace

KeyedWriter::KeyedWriter(Session& session, const Layout& layout, sql::LostRows& lost)
    : session_(session), layout_(layout), lost_(lost) {
  const Unnested keys = unnest(layout, layout.key);
  const std::string match = joins_by_key(layout, keys.values);
  delete_ = fmt::format("delete from only {} as t using {} where {}", layout.table, keys.relation, match);
  // Asking for the ctid rules out reading a whole index in place of the table.
  find_ = fmt::format("select v.n, t.ctid from only {} as t, {} where {}", layout.table, keys.relation, match);
}

bool KeyedWriter::tells_apart(const std::vector<Row>& keys) {
  if (layout_.key_is_bytewise || keys.size() < 2) return true;
  const Unnested rows = unnest(layout_, layout_.key);
  std::vector<std::string> groups;
  for (const Layout::KeyPart& part : layout_.index) groups.push_back(rows.values[part.cell] + part.collation);
  const std::string sql =
      fmt::format("select from {} group by {} having count(*) > 1 limit 1", rows.relation, join(groups, ", "));
  return run(sql, to_arrays(layout_, layout_.key, keys)).rows() == 0;
}

uint64_t KeyedWriter::insert_all(const std::vector<Row>& rows, const std::vector<Row>& absent) {
  Found inserts;
  if (is_beyond_the_table(rows)) {
    inserts.missing = rows;
  } else {
    for (std::span<const Row> rest = rows; !rest.empty();) find(take_slice(rest, statement_bytes(layout_)), inserts);
  }
  if (lost_.is_wanted()) {
    const auto met = find_whole_rows(session_, layout_, inserts.present);
    for (size_t i = 0; i < met.size(); ++i) {
      for (const sql::NamedRow& whole : met[i]) lost_.add_overwritten(sql::Loss::Insert, whole, inserts.present[i]);
    }
  }
  const std::vector<Row> vanished = update_all(inserts.present, false);
  inserts.missing.insert(inserts.missing.end(), vanished.begin(), vanished.end());
  inserts.missing.insert(inserts.missing.end(), absent.begin(), absent.end());
  copy_rows(session_, layout_.table, column_names(layout_), inserts.missing);
  return inserts.present.size();
}

uint64_t KeyedWriter::remove_all(const std::vector<Row>& rows) {
  const std::vector<Row> sorted = in_index_order(rows);
  uint64_t removed = 0;
  Found found;
  for (std::span<const Row> rest = sorted; !rest.empty();) {
    const std::span<const Row> slice = take_slice(rest, statement_bytes(layout_));
    // If the key is not enforced, the keys found are counted and not the rows deleted, as a duplicate would hide a
    // missing row.
    if (!layout_.key_is_enforced) find(slice, found);
    removed += run(delete_, to_arrays(layout_, layout_.key, slice)).affected();
  }
  return layout_.key_is_enforced ? removed : found.present.size();
}

uint64_t KeyedWriter::remove_strays(const std::vector<Row>& rows, const std::function<Row(Row)>& successor) {
  const std::vector<Row> sorted = in_index_order(rows);
  WholeRowParser parser(session_, layout_);
  std::set<const Row*> found;
  for (std::span<const Row> rest = sorted; !rest.empty();) {
    const std::span<const Row> slice = take_slice(rest, statement_bytes(layout_));
    const Result gone = run(delete_ + " returning v.n, " + kWholeRow, to_arrays(layout_, layout_.key, slice));
    for (int row = 0; row < gone.rows(); ++row) {
      const Row& stray = slice[static_cast<size_t>(gone.integer(row) - 1)];
      found.insert(&stray);
      if (lost_.is_wanted()) lost_.add_deleted(sql::Loss::Insert, parser.parse(gone.text(row, 1)), successor(stray));
    }
  }
  return found.size();
}

std::vector<Row> KeyedWriter::update_all(const std::vector<Row>& rows, bool masked) {
  // Rows stay in the source's order if the table has other constraints, as that order is the least likely to violate
  // them.
  const std::vector<Row> sorted = layout_.order_matters ? rows : in_index_order(rows);
  Found found;
  std::span<const Row> rest = sorted;
  for (Slice next = take_writes(layout_, rest, masked); !next.rows.empty();) {
    const Slice slice = std::exchange(next, {});
    session_.plan(slice.is_range ? Planner::ByRange : layout_.planner());
    const Result written =
        session_.connection().execute_prepared(statement_to_write(masked, slice.is_range), slice.parameters,
                                               [&] { next = take_writes(layout_, rest, masked); });
    if (written.affected() != slice.rows.size() || !layout_.key_is_enforced) find(slice.rows, found);
  }
  return found.missing;
}

const std::string& KeyedWriter::statement_to_write(bool masked, bool by_range) {
  std::string& sql = writes_[{masked, by_range}];
  if (sql.empty()) sql = write_sql(layout_, masked, by_range);
  return sql;
}

void KeyedWriter::find(std::span<const Row> rows, Found& found) {
  const Result numbers = run(find_, to_arrays(layout_, layout_.key, rows));
  std::vector<bool> is_there(rows.size());
  for (int row = 0; row < numbers.rows(); ++row) is_there.at(static_cast<size_t>(numbers.integer(row) - 1)) = true;
  for (size_t i = 0; i < rows.size(); ++i) (is_there[i] ? found.present : found.missing).push_back(rows[i]);
}

// New serial keys lie in a range where the table has no row, and one look shows that for all of them.
bool KeyedWriter::is_beyond_the_table(const std::vector<Row>& rows) {
  const std::optional<KeyRange> range = range_of(layout_, rows);
  if (!range) return false;
  const std::string sql = fmt::format("select ctid from only {} where {} between $1::int8 and $2::int8 limit 1",
                                      layout_.table, layout_.cells[layout_.index.front().cell].name);
  return run(sql, {std::to_string(range->least), std::to_string(range->most)}).rows() == 0;
}

// Neighbouring keys share pages of the index, and often of the table.
std::vector<Row> KeyedWriter::in_index_order(const std::vector<Row>& rows) const {
  if (layout_.index.empty()) return rows;
  const size_t cell = layout_.index.front().cell;
  return sql::in_key_order(rows, cell, layout_.cells[cell].integer);
}

Result KeyedWriter::run(const std::string& sql, const Parameters& parameters) {
  session_.plan(layout_.planner());
  return session_.connection().execute_prepared(sql, parameters);
}

}  // namespace fanlog::pg
