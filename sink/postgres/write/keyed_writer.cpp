#include "sink/postgres/write/keyed_writer.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "support/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kRowsForRange = 200;

// The server's copies of the arrays stay in its cache. Without an index, each statement costs a scan.
size_t chunk_bytes(const Layout& layout) { return layout.index.empty() ? size_t{16} << 20U : size_t{256} << 10U; }

std::optional<int64_t> to_integer(std::string_view text) {
  int64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

// Roughly where a value is in an index.
int64_t rank_of(std::string_view text, bool integer) {
  if (integer) return to_integer(text).value_or(0);
  uint64_t prefix = 0;
  for (size_t i = 0; i < sizeof prefix; ++i) {
    prefix = (prefix << 8U) | (i < text.size() ? static_cast<uint8_t>(text[i]) : 0U);
  }
  return static_cast<int64_t>(prefix >> 1U);
}

// By range, its last two parameters are the least and the greatest key.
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

// Of the index's first column, if that is an integer.
std::optional<KeyRange> range_of(const Layout& layout, std::span<const Row> rows) {
  if (rows.empty() || layout.index.empty() || !layout.key_is_bytewise) return std::nullopt;
  const size_t cell = layout.index.front().cell;
  if (!layout.cells[cell].integer || layout.index.front().at_least.empty()) return std::nullopt;
  KeyRange range;
  for (const Row row : rows) {
    const std::optional<int64_t> value = to_integer(cell_at(row, cell).bytes);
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
struct Chunk {
  std::span<const Row> rows;
  Parameters parameters;
  bool is_range = false;
};

Chunk take_writes(const Layout& layout, std::span<const Row>& rest, bool masked) {
  if (rest.empty()) return {};
  Chunk chunk{.rows = take_chunk(rest, chunk_bytes(layout))};
  chunk.parameters = to_arrays(layout, layout.all(), chunk.rows, masked);
  if (const std::optional<KeyRange> range = dense_range_of(layout, chunk.rows)) {
    chunk.is_range = true;
    for (const int64_t bound : {range->least, range->most}) chunk.parameters.emplace_back(std::to_string(bound));
  }
  return chunk;
}

}  // namespace

KeyedWriter::KeyedWriter(Session& session, const Layout& layout) : session_(session), layout_(layout) {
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

Drift KeyedWriter::apply(const NetChanges& net) {
  Drift drift = net.drift;
  drift.deletes_of_no_row += net.deletes.size() - remove(net.deletes);
  drift.inserts_over_a_row += remove(net.strays);

  const std::vector<Row> restored = write(net.updates, false);
  const size_t lost = write(net.patches, true).size();
  drift.updates_of_no_row += restored.size() + lost;
  drift.rows_not_restored += lost;

  Found inserts;
  if (is_beyond_the_table(net.inserts)) {
    inserts.missing = net.inserts;
  } else {
    for (std::span<const Row> rest = net.inserts; !rest.empty();) find(take_chunk(rest, chunk_bytes(layout_)), inserts);
  }
  drift.inserts_over_a_row += inserts.present.size();
  const std::vector<Row> vanished = write(inserts.present, false);
  inserts.missing.insert(inserts.missing.end(), vanished.begin(), vanished.end());
  inserts.missing.insert(inserts.missing.end(), restored.begin(), restored.end());
  copy_rows(session_, layout_.table, column_names(layout_), inserts.missing);
  return drift;
}

uint64_t KeyedWriter::remove(const std::vector<Row>& rows) {
  const std::vector<Row> sorted = in_index_order(rows);
  uint64_t removed = 0;
  Found found;
  for (std::span<const Row> rest = sorted; !rest.empty();) {
    const std::span<const Row> chunk = take_chunk(rest, chunk_bytes(layout_));
    // Two rows of one key must not make up for a missing one.
    if (!layout_.key_is_enforced) find(chunk, found);
    removed += run(delete_, to_arrays(layout_, layout_.key, chunk)).affected();
  }
  return layout_.key_is_enforced ? removed : found.present.size();
}

std::vector<Row> KeyedWriter::write(const std::vector<Row>& rows, bool masked) {
  // The source's order is the one most likely to keep other constraints.
  const std::vector<Row> sorted = layout_.order_matters ? rows : in_index_order(rows);
  Found found;
  std::span<const Row> rest = sorted;
  for (Chunk next = take_writes(layout_, rest, masked); !next.rows.empty();) {
    const Chunk chunk = std::exchange(next, {});
    session_.plan(chunk.is_range ? Planner::ByRange : layout_.planner());
    const Result written =
        session_.connection().execute_prepared(statement_to_write(masked, chunk.is_range), chunk.parameters,
                                               [&] { next = take_writes(layout_, rest, masked); });
    if (written.affected() != chunk.rows.size() || !layout_.key_is_enforced) find(chunk.rows, found);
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
  std::vector<std::pair<int64_t, size_t>> ranks;
  ranks.reserve(rows.size());
  for (const Row row : rows)
    ranks.emplace_back(rank_of(cell_at(row, cell).bytes, layout_.cells[cell].integer), ranks.size());
  if (!std::is_sorted(ranks.begin(), ranks.end())) std::sort(ranks.begin(), ranks.end());
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const auto& rank : ranks) sorted.push_back(rows[rank.second]);
  return sorted;
}

Result KeyedWriter::run(const std::string& sql, const Parameters& parameters) {
  session_.plan(layout_.planner());
  return session_.connection().execute_prepared(sql, parameters);
}

}  // namespace fanlog::pg
