// The server knows a table only by its name, and the stream may be behind it. After two tables have swapped names, a
// read would then give the rows of one as those of the other. So once a range holds its table against DDL, it waits for
// capture to come that far, and goes on only if the stream still describes the table as before.

#include "origin/mysql/snapshot/select_reader.h"

#include <algorithm>

#include "origin/load/range_size.h"
#include "origin/load/visibility.h"
#include "origin/mysql/snapshot/indexed_filter.h"
#include "origin/stream/live_view.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

// Until some rows have been read, each is taken to have at least so many bytes.
constexpr uint64_t kLeastRowBytes = 128;
// Rows arrive in blocks, so a look at the clock for each row would be in vain.
constexpr uint64_t kBytesBetweenLooks = 16384;
constexpr std::chrono::milliseconds kGraceOfWholeRead{1500};
// Further connections are not worth opening for a table of fewer ranges. With larger rows they would need much memory.
constexpr uint64_t kRangesWorthSideReaders = 4;
constexpr uint64_t kLargestRowForSideReaders = uint64_t{64} << 10U;
// A part whose end is only estimated may have so many times its share of a range.
constexpr uint64_t kSlackOfPart = 2;

bool has_same_cells(const Table& one, const Table& other) {
  return one.name == other.name && one.key == other.key &&
         std::ranges::equal(one.columns, other.columns, [](const Column& left, const Column& right) {
           return left.id == right.id && left.sent == right.sent && left.type == right.type;
         });
}

}  // namespace

SelectReader::SelectReader(ReadConnections& connections, std::mutex& side_turn, const Table& table, ReadOptions options)
    : connections_(connections), side_turn_(side_turn), table_(table), options_(std::move(options)) {}

SelectReader::~SelectReader() { connections_.reading().on_silence({}); }

DefinitionPtr SelectReader::current_definition() const {
  const std::shared_ptr<const StreamScheme> scheme = connections_.origin().live.committed_scheme();
  const auto found = scheme->catalog.tables().find(table_.id);
  if (found == scheme->catalog.tables().end()) throw Unavailable("{} has just been dropped", table_.name.text());
  if (!has_same_cells(*found->second->table, table_)) throw Unavailable("{} has just been altered", table_.name.text());
  return found->second;
}

Isolation SelectReader::isolation() const {
  if (!facts_.has_snapshots) return Isolation::Locked;
  return options_.in_one_snapshot || table_.key.empty() ? Isolation::Exact : Isolation::Bounded;
}

std::string SelectReader::describe_wait() const {
  std::string wait = fmt::format("a lock on {} in the source", table_.name.text());
  if (isolation() != Isolation::Exact) return wait;
  if (connections_.asking().is_mariadb()) return wait + ", or for a moment without an XA COMMIT";
  return wait +
         ". If its writers never pause, SET PERSIST max_write_lock_count = 10 has them wait up to a second for it";
}

void SelectReader::choose_side_readers() {
  const bool are_wanted = are_sinks_waiting_ && isolation() == Isolation::Bounded && order_ && last_range_.rows > 0 &&
                          last_range_.bytes / last_range_.rows < kLargestRowForSideReaders &&
                          facts_.bytes / kRangesWorthSideReaders > range_bytes();
  if (!are_wanted) return sides_.reset();
  if (!sides_) sides_ = SideReaders::open(connections_, side_turn_);
}

std::optional<RangeSnapshot> SelectReader::try_range() {
  const auto catch_up = [this] {
    return connections_.await_capture(connections_.server().log_end(connections_.asking()));
  };
  std::optional<RangeSnapshot> snapshot;
  // This comes first so that the second wait, with the table held, is short.
  const BinlogPlace visible = catch_up();
  definition_ = current_definition();
  facts_ = read_table_facts(connections_.asking(), table_);
  choose_side_readers();
  try {
    snapshot = try_snapshot(connections_, table_, isolation(), visible);
  } catch (const mysql::SqlError& refusal) {
    if (refusal.number() != mysql::code::kNoSuchTable) throw;
    catch_up();
    if (current_definition() == definition_) throw;
  }
  if (!snapshot) {
    sides_.reset();
    return std::nullopt;
  }
  if (sides_) {
    sides_->begin_snapshots();
    snapshot->anchor = connections_.server().log_end(connections_.asking());
  }
  // Under a table lock every writer waits, and a read that gave way to those would never end.
  if (facts_.has_snapshots) lock_watch_.emplace(table_, connections_.asking(), std::chrono::milliseconds(0));
  connections_.await_capture(snapshot->anchor, [this] { give_way(); });
  lock_watch_.reset();
  if (current_definition() == definition_ && confirm_snapshot(connections_, *snapshot, isolation(), visible)) {
    return snapshot;
  }
  sides_.reset();
  end_snapshot(connections_);
  return std::nullopt;
}

TableRange SelectReader::begin_range() {
  std::optional<RangeSnapshot> snapshot;
  const auto hindrance = [&]() -> std::string {
    snapshot = try_range();
    if (snapshot) return "";
    if (options_.on_lock_wait) options_.on_lock_wait();
    return describe_wait();
  };
  await_before_reading(connections_.origin().queue.signals().troubles(), hindrance, connections_.stop());

  TableRange range{.snapshot = {.first_unseen = transaction_at(snapshot->seen)},
                   .anchor = position_at(snapshot->anchor),
                   .rows_expected = facts_.rows,
                   .table_bytes = facts_.bytes,
                   .is_large = facts_.bytes > range_bytes() || last_range_.rows > 0};
  plan_query(range);
  range.ordered = order_.has_value();
  rows_left_.clear();
  part_ = bytes_at_last_look_ = 0;
  if (facts_.has_snapshots) {
    const bool would_start_again = options_.may_keep_snapshot && !order_;
    lock_watch_.emplace(table_, connections_.asking(),
                        would_start_again ? kGraceOfWholeRead : std::chrono::milliseconds(0));
  }
  return range;
}

// A key's type or collation can change between two ranges. In the new order, rows that have yet to be read might come
// before the bookmark.
void SelectReader::choose_order(const mysql::NativeTable& native) {
  const bool goes_on = !options_.after.key.empty();
  order_ = goes_on || !options_.in_one_snapshot ? KeyOrder::find(table_, native) : std::nullopt;
  if (goes_on && (!order_ || order_->identity() != options_.after.order)) {
    throw Error("the order of its key changed during its load, which starts again");
  }
  if (order_) options_.after.order = order_->identity();
}

void SelectReader::plan_query(TableRange& range) {
  const mysql::NativeTable native = mysql::decode_native_table(definition_->native);
  selection_.emplace(*definition_, connections_.charsets());
  choose_order(native);
  const uint64_t row_bytes = last_range_.rows > 0
                                 ? last_range_.bytes / last_range_.rows + 1
                                 : std::max(kLeastRowBytes, facts_.bytes / std::max<uint64_t>(1, facts_.rows));
  row_limit_ = range_bytes() / row_bytes + 1;

  filter_.clear();
  if (const std::optional<IndexedFilter> filter = find_indexed_filter(options_.filters, native)) {
    // Through the key's index, a range would have to scan until it had found enough rows, which may be the whole table.
    // So another index is used only for rows that fit one range.
    if (options_.after.key.empty()) {
      const auto found = static_cast<uint64_t>(
          connections_.reading()
              .execute(fmt::format("select count(*) from (select 1 from {} where {} limit {}) kept", sql_name(table_),
                                   filter->condition, row_limit_))
              .integer());
      if (found < row_limit_) {
        order_.reset();
        range.is_large = false;
        range.rows_expected = found;
      }
    }
    if (!order_ || order_->first_column() == filter->column) filter_ = filter->condition;
  }
}

// A query in the key's order lacks only its limit.
std::string SelectReader::select(const std::string& list, std::vector<std::string> conditions) const {
  if (!filter_.empty()) conditions.push_back(filter_);
  std::string query = fmt::format("select {} from {} {}", list, sql_name(table_), order_ ? order_->index_hint() : "");
  if (!conditions.empty()) query += " where " + join(conditions, " and ");
  return order_ ? fmt::format("{} order by {}", query, order_->order_by()) : query;
}

// Returns for each later part the condition for the rows from its beginning on. InnoDB keeps the rows in the primary
// key, so counting off a part reads all its pages. That is done only where the last range allows no estimate.
std::vector<std::string> SelectReader::find_later_parts(uint64_t part_rows) {
  const double share = static_cast<double>(part_rows) / static_cast<double>(last_range_.rows);
  std::vector<std::string> starts =
      order_->beyond_steps(last_range_.first_row, options_.after, share, SideReaders::kCount);
  if (!starts.empty()) return starts;
  Selection keys = *selection_;
  for (size_t cell = 0; cell < keys.size(); ++cell) {
    if (!order_->has_cell(cell)) keys.leave_out(cell);
  }
  for (Bookmark place = options_.after; starts.size() < SideReaders::kCount;) {
    const mysql::Result found = connections_.reading().execute(
        fmt::format("{} limit 1 offset {}", select(keys.list(), {order_->beyond(place)}), part_rows - 1));
    if (found.rows() == 0) break;
    const std::vector<std::optional<std::string_view>> row(found.cells.begin(), found.cells.end());
    order_->move_to(row, place);
    starts.push_back(order_->beyond(place));
  }
  return starts;
}

// The parts see different snapshots, so keys and not counts of rows must say where one ends and the next begins.
void SelectReader::start_queries() {
  mysql::Connection& reading = connections_.reading();
  reading.on_silence([this](Instant::duration silence) {
    if (silence.count() > 0) give_way();
  });
  const uint64_t part_rows = sides_ ? row_limit_ / (SideReaders::kCount + 1) + 1 : row_limit_;
  const std::vector<std::string> starts = sides_ ? find_later_parts(part_rows) : std::vector<std::string>();
  std::vector<std::string> queries;
  for (size_t part = 0; part <= starts.size(); ++part) {
    const bool is_last = part == starts.size();
    std::vector<std::string> conditions;
    if (order_ && !options_.after.key.empty())
      conditions.push_back(part == 0 ? order_->beyond(options_.after) : starts[part - 1]);
    if (!is_last) conditions.push_back("not " + starts[part]);
    rows_left_.push_back(order_ ? part_rows * (is_last ? 1 : kSlackOfPart) : UINT64_MAX);
    queries.push_back(select(selection_->list(), std::move(conditions)));
    if (order_) queries.back() += fmt::format(" limit {}", rows_left_.back());
  }
  if (sides_) sides_->start({queries.begin() + 1, queries.end()});
  reading.begin_rows(queries.front());
}

// A part that reaches its limit may have further rows. So the range ends there, and the later parts are given up.
std::optional<mysql::RowCells> SelectReader::next_selected() {
  for (;; ++part_) {
    const std::optional<mysql::RowCells> row =
        part_ == 0 ? connections_.reading().next_row() : sides_->next_row(part_ - 1, [this] { give_way(); });
    if (row) --rows_left_[part_];
    if (row || part_ + 1 == rows_left_.size()) return row;
    if (rows_left_[part_] > 0) continue;
    sides_.reset();
    return std::nullopt;
  }
}

void SelectReader::give_way() {
  if (lock_watch_) lock_watch_->give_way();
}

const std::vector<Cell>* SelectReader::next_row() {
  if (rows_left_.empty()) start_queries();
  const std::optional<mysql::RowCells> row = next_selected();
  if (!row) {
    lock_watch_.reset();
    end_snapshot(connections_);
    done_ = rows_left_[part_] > 0;
    last_range_ = std::exchange(read_, {});
    return nullptr;
  }
  if (read_.rows++ == 0 && order_) order_->move_to(*row, read_.first_row);
  for (const std::optional<std::string_view>& value : *row) read_.bytes += 1 + (value ? value->size() : 0);
  if (read_.bytes >= bytes_at_last_look_ + kBytesBetweenLooks) {
    bytes_at_last_look_ = read_.bytes;
    give_way();
  }
  if (order_) order_->move_to(*row, options_.after);
  return &selection_->cells_of(*row);
}

}  // namespace fanlog::mysql_source
