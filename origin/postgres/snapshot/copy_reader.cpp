#include "origin/postgres/snapshot/copy_reader.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "origin/postgres/snapshot/filter_plan.h"
#include "origin/postgres/snapshot/table_lock.h"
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
// A smaller table is loaded before anyone sees its progress.
constexpr uint64_t kSmallestEstimatedTable = uint64_t{1} << 20U;

constexpr std::chrono::milliseconds kNoGrace{0};
constexpr std::chrono::milliseconds kGraceOfUnorderedRead{1500};

constexpr const char* kKeyOrder =
#include "origin/postgres/snapshot/key_order.sql.inc"
    ;

std::string row_type_version(pg::Connection& source, const Table& table) {
  constexpr const char* kQuery =
#include "origin/postgres/snapshot/row_type_version.sql.inc"
      ;
  return source.execute(kQuery, {std::to_string(table.source_id)}).string();
}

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
    : source_(source), second_(std::move(second)), table_(table), options_(std::move(options)) {
  for (const Column& column : table.columns) {
    if (column.sent) sent_.push_back(&column);
  }
  for (const ColumnId id : table.key) {
    key_.push_back(static_cast<size_t>(std::find(sent_.begin(), sent_.end(), table.column(id)) - sent_.begin()));
  }
}

// A filtered scan can go on for long without sending a row, and would keep its lock until it noticed that nobody
// listens.
CopyReader::~CopyReader() {
  source_.on_silence({});
  if (lock_watch_ && is_filtered_) source_.cancel();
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
FilteredTable CopyReader::present_columns(pg::Connection& present, const std::vector<GeneratedColumn>& generated) {
  const pg::Result rows = present.execute(R"(
    select attnum, attname,
           t.typtype = 'e' or (coalesce(base.typtype, t.typtype) = 'b' and coalesce(base.oid, t.oid) <> 'oid'::regtype),
           getdatabaseencoding() = 'UTF8'
    from pg_attribute join pg_type t on t.oid = atttypid left join pg_type base on base.oid = t.typbasetype
    where attrelid = $1 and attnum > 0 and not attisdropped)",
                                          {std::to_string(table_.source_id)});
  std::map<uint64_t, FilteredColumn> by_number;
  for (int row = 0; row < rows.rows(); ++row) {
    by_number[static_cast<uint64_t>(rows.integer(row))] = {quote_name(rows.text(row, 1)), rows.boolean(row, 2)};
  }
  std::vector<const Column*> columns = sent_;
  for (const GeneratedColumn& column : generated) columns.push_back(table_.column(column.id));
  FilteredTable table{.is_utf8 = rows.rows() > 0 && rows.boolean(0, 3)};
  for (const Column* column : columns) {
    if (!by_number.contains(column->source_id)) throw Error("its column {} is no longer on the source", column->name);
    table.columns.push_back(by_number[column->source_id]);
  }
  return table;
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
  const bool goes_on = !options_.after.key.empty();
  order_ = goes_on || wants_ranges ? find_key_order() : std::nullopt;
  if (goes_on) {
    // 0.1.0 read in the columns' own collations.
    const bool same = order_ && options_.after.key.size() == key_.size() &&
                      (options_.after.order.empty() ? join(order_->collations, "").empty()
                                                    : options_.after.order == order_->identity);
    if (!same) throw Error("the order of its key changed during its load, which starts again");
  }
  if (order_) options_.after.order = order_->identity;
}

// Without an index, a range of the key would have to scan until it had found enough rows, which may be the whole table.
void CopyReader::choose_filter(const std::string& name, const FilteredTable& columns, TableRange& range) {
  const std::optional<std::string> condition = condition_for(options_.filters, columns);
  is_filtered_ = condition.has_value();
  if (range.table_bytes < std::min(kSmallestEstimatedTable, range_bytes())) return;
  const uint64_t all_rows = range.rows_expected;
  if (std::exchange(options_.estimates_each_filter, false) && options_.filters.size() > 1) {
    range.rows_by_filter = estimate_each(source_, name, options_.filters, columns, all_rows);
  }
  if (!condition) return;
  const FilterPlan plan = plan_filter(source_, name, *condition);
  range.rows_expected = plan.rows;
  if (plan.uses_index && all_rows > 0 && plan.rows < range_bytes() / (range.table_bytes / all_rows + 1)) {
    range.is_large = false;
  }
  is_filtered_ = plan.uses_index || !range.is_large;
}

std::string CopyReader::query(const std::string& name, const FilteredTable& table) {
  std::vector<std::string> columns;
  for (const FilteredColumn& column : table.columns) columns.push_back(column.name);
  std::vector<std::string> conditions;
  if (kept_) conditions.push_back(kept_->pages.begin_next());
  if (std::optional<std::string> condition = is_filtered_ ? condition_for(options_.filters, table) : std::nullopt) {
    conditions.push_back(std::move(*condition));
  }
  std::string order;
  if (order_) {
    std::vector<std::string> key;
    std::vector<std::string> bound;
    for (const size_t index : key_) key.push_back(columns[index] + order_->collations[key.size()]);
    for (const std::string& value : options_.after.key) bound.push_back(quote_text(value));
    if (!bound.empty()) conditions.push_back(fmt::format("({}) > ({})", join(key, ", "), join(bound, ", ")));
    order = fmt::format(" order by {} limit {}", join(key, ", "), row_limit_);
  }
  return fmt::format("select {} from only {}{}{}{}", join(columns, ", "), name, conditions.empty() ? "" : " where ",
                     join(conditions, " and "), order);
}

TableRange CopyReader::begin_range() {
  return unless_locked(table_, [this] { return kept_ ? start_in_kept_snapshot() : start_in_new_snapshot(); });
}

TableRange CopyReader::start_in_new_snapshot() {
  const std::string name = begin_and_lock(source_, table_, options_.on_lock_wait);
  TableRange range{.snapshot = current_snapshot(source_)};
  const pg::Result facts = source_.execute(R"(
    select pg_current_wal_insert_lsn() - '0/0', pg_table_size(oid), greatest(reltuples, pg_stat_get_live_tuples(oid))::int8,
           pg_backend_pid(), pg_relation_filepath(oid), pg_relation_size(oid) / current_setting('block_size')::int,
           relam = (select oid from pg_am where amname = 'heap'), set_config('max_parallel_workers_per_gather', '0', true)
    from pg_class where oid = $1)",
                                           {std::to_string(table_.source_id)});
  range.anchor = to_source_position(static_cast<Lsn>(facts.integer(0, 0)));
  range.rows_expected = static_cast<uint64_t>(std::max<int64_t>(0, facts.integer(0, 2)));
  range.table_bytes = static_cast<uint64_t>(facts.integer(0, 1));
  range.is_large = range.table_bytes > range_bytes();
  process_ = facts.string(0, 3);
  if (options_.with_generated) range.generated = find_generated();
  generated_values_.resize(range.generated.size());
  const FilteredTable columns = present_columns(source_, range.generated);

  const uint64_t stored_row_bytes = range.rows_expected == 0 ? 0 : range.table_bytes / range.rows_expected;
  const uint64_t row_bytes =
      range_rows_ == 0 ? std::max(kGuessedRowBytes, stored_row_bytes) : range_bytes_ / range_rows_ + 1;
  row_limit_ = range_bytes() / row_bytes + 1;
  choose_filter(name, columns, range);
  choose_order(range.is_large && !options_.in_one_snapshot);
  range.ordered = order_.has_value();
  if (range.is_large && !order_ && options_.may_keep_snapshot && facts.boolean(0, 6)) {
    const PageRanges pages(static_cast<uint64_t>(facts.integer(0, 5)), range.table_bytes, range_bytes());
    kept_ = KeptSnapshot{range, facts.string(0, 4), row_type_version(source_, table_), pages};
    kept_->range.rows_by_filter.clear();
    is_filtered_ = condition_for(options_.filters, columns).has_value();
  }
  start_copy(name, columns);
  range.keeps_snapshot = kept_ && !kept_->pages.is_at_end();
  return range;
}

// DDL since the last range may give the rows another text. A new anchor then has a sink apply it first, and start again
// if it must. Otherwise the anchor stays, so that a sink whose live lane stands still can finish the load.
TableRange CopyReader::start_in_kept_snapshot() {
  const std::string name = lock_again(source_, second_(), table_, options_.on_lock_wait);
  const std::string row_type = row_type_version(second_(), table_);
  const pg::Result facts =
      source_.execute("select pg_current_wal_insert_lsn() - '0/0', pg_relation_filepath($1::oid::regclass)",
                      {std::to_string(table_.source_id)});
  if (facts.text(0, 1) != kept_->file) throw Unavailable("it was rewritten during its load, which starts again");
  if (row_type != std::exchange(kept_->row_type, row_type)) {
    kept_->range.anchor = to_source_position(static_cast<Lsn>(facts.integer(0, 0)));
  }
  TableRange range = kept_->range;
  start_copy(name, present_columns(second_(), range.generated));
  range.keeps_snapshot = !kept_->pages.is_at_end();
  return range;
}

void CopyReader::start_copy(const std::string& name, const FilteredTable& columns) {
  // Only the rows that a filter's index has found are worth sorting.
  if (order_) source_.execute(fmt::format("set local enable_sort = {}", is_filtered_));
  if (kept_) {
    source_.execute(
        "set local enable_seqscan = off; set local enable_tidscan = on; set local max_parallel_workers_per_gather = 0");
  }
  range_rows_ = range_bytes_ = 0;
  const bool would_start_again = options_.may_keep_snapshot && !order_;
  lock_watch_.emplace(table_.name.text(), process_, second_, would_start_again ? kGraceOfUnorderedRead : kNoGrace);
  source_.on_silence([this](Instant::duration /*silence*/) { lock_watch_->give_way(); });
  source_.begin_copy("copy (" + query(name, columns) + ") to stdout");
}

void CopyReader::end_range() {
  source_.on_silence({});
  lock_watch_.reset();
  if (kept_ && !kept_->pages.is_at_end()) {
    kept_->pages.end_range();
    return unlock(source_);
  }
  source_.execute("commit");
  done_ = !order_ || range_rows_ < row_limit_;
}

// The source ends a transaction that is idle for long.
void CopyReader::give_way() {
  if (lock_watch_) return lock_watch_->give_way();
  if (keep_alive_.due()) source_.execute("select");
}

const std::vector<Cell>* CopyReader::next_row() {
  const std::optional<std::span<char>> line = unless_locked(table_, [this] { return source_.get_writable_copy(); });
  if (!line) {
    end_range();
    return nullptr;
  }
  parse_copy_line(*line, sent_.size() + generated_values_.size(), cells_);
  std::copy(cells_.begin() + std::ssize(sent_), cells_.end(), generated_values_.begin());
  cells_.resize(sent_.size());
  ++range_rows_;
  range_bytes_ += line->size();
  if (order_) {
    options_.after.key.resize(key_.size());
    for (size_t i = 0; i < key_.size(); ++i) options_.after.key[i] = cells_[key_[i]].bytes;
  }
  lock_watch_->give_way();
  return &cells_;
}

}  // namespace fanlog::pg_source
