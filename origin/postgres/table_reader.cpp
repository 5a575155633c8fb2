#include "origin/postgres/table_reader.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "origin/postgres/copy_text.h"
#include "origin/postgres/lsn.h"
#include "origin/postgres/visibility.h"
#include "support/text.h"

namespace fanlog {
namespace {

uint64_t piece_bytes() {
  const char* chosen = std::getenv("FANLOG_LOAD_PIECE_BYTES");
  return std::max<uint64_t>(1, chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : uint64_t{32} << 20U);
}

// What a row is taken to weigh until some have been read.
constexpr uint64_t kGuessedRowBytes = 4096;

}  // namespace

TableReader::TableReader(pg::Connection& source, const Table& table, Key after, bool in_one_piece)
    : source_(source), table_(table), last_key_(std::move(after)), in_one_piece_(in_one_piece) {
  for (const Column& column : table.columns) {
    if (column.sent) sent_.push_back(&column);
  }
  for (const ColumnId id : table.key) {
    key_.push_back(static_cast<size_t>(std::find(sent_.begin(), sent_.end(), table.column(id)) - sent_.begin()));
  }
}

std::string TableReader::lock_table() {
  const std::string oid = std::to_string(table_.source_id);
  const pg::Result found = source_.execute("select oid::regclass from pg_class where oid = $1", {oid});
  if (found.rows() == 0) throw Error("it is no longer on the source");
  source_.execute("begin isolation level repeatable read read only; lock only " + found.string() +
                  " in access share mode");
  if (source_.execute("select $1::regclass::oid", {found.string()}).text() != oid) throw Error("it was just renamed");
  return found.string();
}

// The stream may be behind a rename.
std::vector<std::string> TableReader::present_names() {
  const pg::Result rows = source_.execute(
      "select attnum, attname from pg_attribute where attrelid = $1 and attnum > 0 and not attisdropped",
      {std::to_string(table_.source_id)});
  std::map<uint64_t, std::string> by_number;
  for (int row = 0; row < rows.rows(); ++row) by_number[static_cast<uint64_t>(rows.integer(row))] = rows.text(row, 1);
  std::vector<std::string> names;
  for (const Column* column : sent_) {
    if (!by_number.contains(column->source_id)) throw Error("its column {} is no longer on the source", column->name);
    names.push_back(quote_name(by_number[column->source_id]));
  }
  return names;
}

// For another type, `>` might not be the operator that ORDER BY uses, and ranges would miss rows.
bool TableReader::key_has_builtin_order() {
  std::vector<std::string> numbers;
  for (const size_t index : key_) {
    if (sent_[index]->kind == ValueKind::Other) return false;
    numbers.push_back(std::to_string(sent_[index]->source_id));
  }
  return !key_.empty() && source_
                              .execute(R"(
    select bool_and(t.typtype = 'e' or coalesce(base.typnamespace, t.typnamespace) = 'pg_catalog'::regnamespace)
    from pg_attribute join pg_type t on t.oid = atttypid left join pg_type base on base.oid = t.typbasetype
    where attrelid = $1 and attnum = any($2::int2[]))",
                                       {std::to_string(table_.source_id), '{' + join(numbers, ",") + '}'})
                              .boolean();
}

std::string TableReader::query(const std::string& name, const std::vector<std::string>& columns, bool ordered) const {
  std::string sql = fmt::format("select {} from only {}", join(columns, ", "), name);
  if (!ordered) return sql;
  std::vector<std::string> key;
  std::vector<std::string> bound;
  for (const size_t index : key_) key.push_back(columns[index]);
  for (const std::string& value : last_key_) bound.push_back(quote_text(value));
  if (!bound.empty()) sql += fmt::format(" where ({}) > ({})", join(key, ", "), join(bound, ", "));
  return sql + fmt::format(" order by {} limit {}", join(key, ", "), row_limit_);
}

TableReader::Piece TableReader::begin_piece() {
  const std::string name = lock_table();
  Piece piece{.snapshot = current_snapshot(source_)};
  const pg::Result facts = source_.execute(R"(
    select pg_current_wal_insert_lsn() - '0/0', pg_table_size(oid), greatest(reltuples, pg_stat_get_live_tuples(oid))::int8,
           set_config('enable_sort', 'off', true), set_config('max_parallel_workers_per_gather', '0', true)
    from pg_class where oid = $1)",
                                           {std::to_string(table_.source_id)});
  piece.anchor = to_source_position(static_cast<Lsn>(facts.integer(0, 0)));
  piece.rows_expected = static_cast<uint64_t>(std::max<int64_t>(0, facts.integer(0, 2)));
  piece.table_bytes = static_cast<uint64_t>(facts.integer(0, 1));
  piece.is_large = piece.table_bytes > piece_bytes();
  ordered_ = piece.ordered = !last_key_.empty() || (piece.is_large && !in_one_piece_ && key_has_builtin_order());

  const uint64_t row_bytes = piece_rows_ == 0 ? kGuessedRowBytes : piece_bytes_ / piece_rows_ + 1;
  row_limit_ = piece_bytes() / row_bytes + 1;
  piece_rows_ = piece_bytes_ = 0;
  source_.begin_copy("copy (" + query(name, present_names(), ordered_) + ") to stdout");
  return piece;
}

const std::vector<Cell>* TableReader::next_row() {
  const std::optional<std::string_view> line = source_.get_copy();
  if (!line) {
    source_.execute("commit");
    done_ = !ordered_ || piece_rows_ < row_limit_;
    return nullptr;
  }
  parse_copy_line(*line, sent_.size(), unescaped_, cells_);
  ++piece_rows_;
  piece_bytes_ += line->size();
  if (ordered_) {
    last_key_.resize(key_.size());
    for (size_t i = 0; i < key_.size(); ++i) last_key_[i] = cells_[key_[i]].bytes;
  }
  return &cells_;
}

}  // namespace fanlog
