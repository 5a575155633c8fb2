#include "origin/postgres/snapshot/copy_reader.h"

#include <algorithm>
#include <map>

#include "origin/load/range_size.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/snapshot/copy_binary.h"
#include "origin/postgres/snapshot/copy_text.h"
#include "origin/postgres/snapshot/filter_plan.h"
#include "origin/postgres/snapshot/table_lock.h"
#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/wal/lsn.h"
#include "support/postgres/binary_format.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

// The assumed size of a row until some have been read.
constexpr uint64_t kGuessedRowBytes = 4096;
// A smaller table is loaded before anyone sees its progress.
constexpr uint64_t kSmallestEstimatedTable = uint64_t{1} << 20U;
// Further connections are not worth opening for a table of fewer ranges. With larger rows they would need much memory.
constexpr uint64_t kRangesWorthSideReaders = 4;
constexpr uint64_t kLargestRowForSideReaders = uint64_t{64} << 10U;
// The source sends rows in blocks of this size, so a look at the clock for each row would be in vain.
constexpr uint64_t kBytesBetweenLooks = 8192;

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

CopyReader::CopyReader(pg::Connection& source, std::function<pg::Connection&()> second, SideReaders side_readers,
                       const Table& table, ReadOptions options)
    : source_(source),
      second_(std::move(second)),
      side_readers_(std::move(side_readers)),
      table_(table),
      options_(std::move(options)) {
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

// In the key's order, it reads `limit` rows after the first `skipped` beyond the bookmark. The index alone can tell
// where those end.
std::string CopyReader::copy_statement(const std::string& name, const FilteredTable& table, uint64_t skipped,
                                       uint64_t limit) {
  std::vector<std::string> columns;
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const auto is_this = [&](const BinaryColumn& column) { return column.id == sent_[i]->id; };
    if (!binary_ || std::ranges::any_of(binary_->columns(), is_this)) columns.push_back(table.columns[i].name);
  }
  std::vector<std::string> conditions;
  if (kept_) conditions.push_back(kept_->pages.begin_next());
  if (std::optional<std::string> condition = is_filtered_ ? condition_for(options_.filters, table) : std::nullopt) {
    conditions.push_back(std::move(*condition));
  }
  const auto select = [&](const std::string& what) {
    return fmt::format("select {} from only {}{}{}", what, name, conditions.empty() ? "" : " where ",
                       join(conditions, " and "));
  };
  std::string order;
  if (order_) {
    std::vector<std::string> parts;
    std::vector<std::string> bound;
    for (const size_t index : key_) parts.push_back(table.columns[index].name + order_->collations[parts.size()]);
    for (const std::string& value : options_.after.key) bound.push_back(quote_text(value));
    const std::string key = join(parts, ", ");
    if (!bound.empty()) conditions.push_back(fmt::format("({}) > ({})", key, join(bound, ", ")));
    if (skipped > 0) {
      conditions = {fmt::format("({0}) > ({1} order by {0} offset {2} limit 1)", key, select(key), skipped - 1)};
    }
    order = fmt::format(" order by {} limit {}", key, limit);
  }
  return fmt::format("copy ({}{}) to stdout{}", select(join(columns, ", ")), order, binary_ ? " (format binary)" : "");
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
  choose_format(source_, columns);
  range.is_binary = binary_.has_value();
  const bool wants_side_readers = are_sinks_waiting_ && order_ && !is_filtered_ && range_rows_ > 0 &&
                                  row_bytes < kLargestRowForSideReaders &&
                                  range.table_bytes / kRangesWorthSideReaders > range_bytes();
  start_copy(name, columns, wants_side_readers ? side_readers_.prepare(source_) : 0);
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
  const FilteredTable columns = present_columns(second_(), range.generated);
  choose_format(second_(), columns);
  range.is_binary = binary_.has_value();
  start_copy(name, columns);
  range.keeps_snapshot = !kept_->pages.is_at_end();
  return range;
}

// A range of the key needs the key's values, for its bookmark.
void CopyReader::choose_format(pg::Connection& present, const FilteredTable& table) {
  binary_.reset();
  const std::vector<ColumnId>& wanted = options_.binary_columns;
  const auto is_wanted = [&](ColumnId id) { return std::ranges::find(wanted, id) != wanted.end(); };
  if (wanted.empty() || (order_ && !std::ranges::all_of(table_.key, is_wanted))) return;
  const std::map<std::string, uint64_t> forms = pg::binary_forms(present, std::to_string(table_.source_id));
  std::vector<BinaryColumn> columns;
  for (size_t i = 0; i < sent_.size(); ++i) {
    if (!is_wanted(sent_[i]->id)) continue;
    const auto form = forms.find(table.columns[i].name);
    if (form == forms.end()) return;
    columns.push_back({sent_[i]->id, form->second});
  }
  binary_.emplace(std::move(columns));
}

void CopyReader::start_copy(const std::string& name, const FilteredTable& columns, size_t side_readers) {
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
  const uint64_t part_rows = (row_limit_ + side_readers) / (side_readers + 1);
  row_limit_ = part_rows * (side_readers + 1);
  std::vector<std::string> later_parts;
  for (size_t part = 1; part <= side_readers; ++part) {
    later_parts.push_back(copy_statement(name, columns, part * part_rows, part_rows));
  }
  if (!later_parts.empty()) side_readers_.start(source_, table_, name, later_parts);
  source_.begin_copy(copy_statement(name, columns, 0, part_rows));
  is_copying_ = true;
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
  if (lock_watch_) lock_watch_->give_way();
  if (!is_copying_ && keep_alive_.due()) source_.execute("select");
}

std::optional<std::span<char>> CopyReader::next_message() {
  const std::optional<std::span<char>> message = unless_locked(table_, [this] {
    const std::optional<std::span<char>> own = is_copying_ ? source_.get_writable_copy() : std::nullopt;
    is_copying_ = own.has_value();
    return own ? own : side_readers_.next([this] { give_way(); });
  });
  if (!message) return std::nullopt;
  range_bytes_ += message->size();
  if ((bytes_since_look_ += message->size()) >= kBytesBetweenLooks) {
    bytes_since_look_ = 0;
    give_way();
  }
  return message;
}

const BinaryRows* CopyReader::next_binary_rows(size_t bytes) {
  const BinaryRows* rows = binary_->next(bytes, [this] { return next_message(); });
  if (rows == nullptr) {
    end_range();
    return nullptr;
  }
  range_rows_ += rows->count;
  if (order_) move_bookmark_to_binary_row();
  return rows;
}

// A bookmark is text, so that a read in either format can go on from it. The source knows how to write each type.
void CopyReader::move_bookmark_to_binary_row() {
  const std::vector<std::string_view> values = split_binary_row(binary_->last_row());
  const std::vector<BinaryColumn>& columns = binary_->columns();
  pg::Parameters key;
  std::vector<std::string> casts;
  for (const ColumnId id : table_.key) {
    const auto column = std::ranges::find(columns, id, &BinaryColumn::id);
    key.push_back(pg::Parameter::borrowed(values.at(static_cast<size_t>(column - columns.begin()))));
    casts.push_back(fmt::format("${}::{}", key.size(), pg::type_for_form(column->form)));
  }
  const pg::Result texts = second_().execute("select " + join(casts, ", "), key);
  options_.after.key.clear();
  for (int i = 0; i < texts.columns(); ++i) options_.after.key.push_back(texts.string(0, i));
}

const std::vector<Cell>* CopyReader::next_row() {
  const std::optional<std::span<char>> line = next_message();
  if (!line) {
    end_range();
    return nullptr;
  }
  parse_copy_line(*line, sent_.size() + generated_values_.size(), cells_);
  std::copy(cells_.begin() + std::ssize(sent_), cells_.end(), generated_values_.begin());
  cells_.resize(sent_.size());
  ++range_rows_;
  if (order_) {
    options_.after.key.resize(key_.size());
    for (size_t i = 0; i < key_.size(); ++i) options_.after.key[i] = cells_[key_[i]].bytes;
  }
  return &cells_;
}

}  // namespace fanlog::pg_source
