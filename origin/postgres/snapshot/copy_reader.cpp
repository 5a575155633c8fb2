#include "origin/postgres/snapshot/copy_reader.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/wal/lsn.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

uint64_t range_bytes() {
  const char* chosen = std::getenv("FANLOG_LOAD_PIECE_BYTES");
  return std::max<uint64_t>(1, chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : uint64_t{32} << 20U);
}

// The assumed size of a row until some have been read.
constexpr uint64_t kGuessedRowBytes = 4096;

constexpr const char* kKeyOrder =
#include "origin/postgres/snapshot/key_order.sql.inc"
    ;

// A read can meet the lock of an index or a composite type. It must not wait there, as it holds its table meanwhile.
template <typename Read>
auto unless_locked(const Table& table, const Read& read) {
  try {
    return read();
  } catch (const pg::SqlError& error) {
    if (error.sqlstate() != "55P03") throw;
    throw Unavailable("the read of {} gave way to DDL on one of its types or indexes", table.name.text());
  }
}

}  // namespace

CopyReader::CopyReader(pg::Connection& source, std::function<pg::Connection&()> second, const Table& table,
                       ReadOptions options)
    : source_(source),
      second_(std::move(second)),
      table_(table),
      bookmark_(std::move(options.after)),
      in_one_snapshot_(options.in_one_snapshot),
      with_generated_(options.with_generated) {
  for (const Column& column : table.columns) {
    if (column.sent) sent_.push_back(&column);
  }
  for (const ColumnId id : table.key) {
    key_.push_back(static_cast<size_t>(std::find(sent_.begin(), sent_.end(), table.column(id)) - sent_.begin()));
  }
}

// CREATE INDEX CONCURRENTLY on any table may have to outlast a session that waits for a lock, so each wait is short.
std::string CopyReader::lock_table() {
  const std::string oid = std::to_string(table_.source_id);
  for (;;) {
    const pg::Result found = source_.execute("select oid::regclass from pg_class where oid = $1", {oid});
    if (found.rows() == 0) throw Error("it is no longer on the source");
    try {
      source_.execute("begin isolation level repeatable read read only; set local lock_timeout = '3s'; lock only " +
                      found.string() + " in access share mode; set local lock_timeout = '500ms'");
    } catch (const pg::SqlError& error) {
      if (error.sqlstate() != "55P03") throw;
      source_.execute("rollback");
      continue;
    }
    if (source_.execute("select $1::regclass::oid", {found.string()}).text() != oid) throw Error("it was just renamed");
    return found.string();
  }
}

// A generated column that reads a system column, or a column that the stream has yet to hear of, is left out.
std::vector<GeneratedColumn> CopyReader::find_generated() {
  const pg::Result rows = source_.execute(R"(
    select adnum, input[1] from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum
    left join regexp_matches(adbin::text, ':varattno (-?\d+)', 'g') input on true
    where adrelid = $1 and attgenerated <> '')",
                                          {std::to_string(table_.source_id)});
  std::map<std::string, ColumnId> ids;
  for (const Column& column : table_.columns) ids[std::to_string(column.source_id)] = column.id;
  std::map<std::string, std::vector<std::string>> inputs;
  for (int row = 0; row < rows.rows(); ++row) {
    std::vector<std::string>& numbers = inputs[rows.string(row, 0)];
    if (!rows.is_null(row, 1)) numbers.push_back(rows.string(row, 1));
  }
  std::vector<GeneratedColumn> found;
  for (const auto& [number, numbers] : inputs) {
    if (!ids.contains(number) || table_.column(ids[number])->sent) continue;
    GeneratedColumn column{.id = ids[number]};
    for (const std::string& input : numbers) {
      if (ids.contains(input)) column.inputs.push_back(ids[input]);
    }
    if (column.inputs.size() == numbers.size()) found.push_back(std::move(column));
  }
  return found;
}

// Looks up the columns' present names, as the stream may not have heard of a rename yet.
std::vector<std::string> CopyReader::present_names(const std::vector<GeneratedColumn>& generated) {
  const pg::Result rows = source_.execute(
      "select attnum, attname from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped",
      {std::to_string(table_.source_id)});
  std::map<uint64_t, std::string> by_number;
  for (int row = 0; row < rows.rows(); ++row) by_number[static_cast<uint64_t>(rows.integer(row))] = rows.text(row, 1);
  std::vector<const Column*> columns = sent_;
  for (const GeneratedColumn& column : generated) columns.push_back(table_.column(column.id));
  std::vector<std::string> names;
  for (const Column* column : columns) {
    if (!by_number.contains(column->source_id)) throw Error("its column {} is no longer on the source", column->name);
    names.push_back(quote_name(by_number[column->source_id]));
  }
  return names;
}

std::optional<CopyReader::KeyOrder> CopyReader::find_key_order() {
  std::vector<std::string> numbers;
  for (const size_t index : key_) {
    if (sent_[index]->kind == ValueKind::Other) return std::nullopt;
    numbers.push_back(std::to_string(sent_[index]->source_id));
  }
  const pg::Result parts = source_.execute(kKeyOrder, {std::to_string(table_.source_id), catalog::array_text(numbers)});
  if (parts.rows() == 0) return std::nullopt;
  KeyOrder order;
  for (int row = 0; row < parts.rows(); ++row) {
    if (!parts.boolean(row, 2)) return std::nullopt;
    order.identity += parts.text(row, 0);
    order.collations.push_back(parts.string(row, 1));
  }
  return order;
}

// A key's type or collation can change between two ranges, and with no rewrite. In the new order, rows that have yet to
// be read might come before the bookmark.
void CopyReader::choose_order(bool wants_ranges) {
  const bool goes_on = !bookmark_.key.empty();
  order_ = goes_on || wants_ranges ? find_key_order() : std::nullopt;
  if (goes_on) {
    // 0.1.0 read in the columns' own collations.
    const bool same =
        order_ && bookmark_.key.size() == key_.size() &&
        (bookmark_.order.empty() ? join(order_->collations, "").empty() : bookmark_.order == order_->identity);
    if (!same) throw Error("the order of its key changed during its load, which starts again");
  }
  if (order_) bookmark_.order = order_->identity;
}

std::string CopyReader::query(const std::string& name, const std::vector<std::string>& columns) const {
  std::string sql = fmt::format("select {} from only {}", join(columns, ", "), name);
  if (!order_) return sql;
  std::vector<std::string> key;
  std::vector<std::string> bound;
  for (const size_t index : key_) key.push_back(columns[index] + order_->collations[key.size()]);
  for (const std::string& value : bookmark_.key) bound.push_back(quote_text(value));
  if (!bound.empty()) sql += fmt::format(" where ({}) > ({})", join(key, ", "), join(bound, ", "));
  return sql + fmt::format(" order by {} limit {}", join(key, ", "), row_limit_);
}

TableRange CopyReader::begin_range() {
  return unless_locked(table_, [this] { return start_query(); });
}

TableRange CopyReader::start_query() {
  const std::string name = lock_table();
  TableRange range{.snapshot = current_snapshot(source_)};
  const pg::Result facts = source_.execute(R"(
    select pg_current_wal_insert_lsn() - '0/0', pg_table_size(oid), greatest(reltuples, pg_stat_get_live_tuples(oid))::int8,
           pg_backend_pid(), set_config('enable_sort', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)
    from pg_class where oid = $1)",
                                           {std::to_string(table_.source_id)});
  range.anchor = to_source_position(static_cast<Lsn>(facts.integer(0, 0)));
  range.rows_expected = static_cast<uint64_t>(std::max<int64_t>(0, facts.integer(0, 2)));
  range.table_bytes = static_cast<uint64_t>(facts.integer(0, 1));
  range.is_large = range.table_bytes > range_bytes();
  choose_order(range.is_large && !in_one_snapshot_);
  range.ordered = order_.has_value();
  if (with_generated_) range.generated = find_generated();
  generated_values_.resize(range.generated.size());

  const uint64_t row_bytes = range_rows_ == 0 ? kGuessedRowBytes : range_bytes_ / range_rows_ + 1;
  row_limit_ = range_bytes() / row_bytes + 1;
  range_rows_ = range_bytes_ = 0;
  source_.begin_copy("copy (" + query(name, present_names(range.generated)) + ") to stdout");
  lock_watch_.emplace(table_.name.text(), facts.string(0, 3), second_);
  return range;
}

const std::vector<Cell>* CopyReader::next_row() {
  const std::optional<std::span<char>> line = unless_locked(table_, [this] { return source_.get_writable_copy(); });
  if (!line) {
    source_.execute("commit");
    done_ = !order_ || range_rows_ < row_limit_;
    return nullptr;
  }
  parse_copy_line(*line, sent_.size() + generated_values_.size(), cells_);
  std::copy(cells_.begin() + std::ssize(sent_), cells_.end(), generated_values_.begin());
  cells_.resize(sent_.size());
  ++range_rows_;
  range_bytes_ += line->size();
  if (order_) {
    bookmark_.key.resize(key_.size());
    for (size_t i = 0; i < key_.size(); ++i) bookmark_.key[i] = cells_[key_[i]].bytes;
  }
  lock_watch_->give_way();
  return &cells_;
}

}  // namespace fanlog::pg_source
