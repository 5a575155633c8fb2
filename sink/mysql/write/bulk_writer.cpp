#include "sink/mysql/write/bulk_writer.h"

#include <algorithm>
#include <map>

#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

// Larger statements are no faster, as the server's parsed form of them outgrows the processor's cache.
constexpr size_t kChunkBytes = size_t{256} << 10U;
constexpr size_t kMostRowsInserted = 4000;
constexpr size_t kMostKeysListed = 1000;
// Each row of an UPDATE goes through a CASE of all its rows.
constexpr size_t kMostRowsUpdated = 64;

// Removes the rows for one statement from the front of `rest`. A large row goes by itself.
std::span<const Row> take_chunk(std::span<const Row>& rest, size_t most_rows) {
  size_t count = 1;
  for (size_t bytes = rest[0].size(); count < std::min(rest.size(), most_rows); ++count) {
    if ((bytes += rest[count].size()) > kChunkBytes) break;
  }
  const std::span<const Row> chunk = rest.first(count);
  rest = rest.subspan(count);
  return chunk;
}

// In a list of rows, MariaDB compares text without converting it to the column's character set, and so misses rows.
bool is_found_in_list_of_rows(const ColumnSpec& column) {
  if (column.storage != Storage::Text && column.storage != Storage::Char && column.storage != Storage::Enum)
    return true;
  constexpr std::string_view kCollate = " COLLATE ";
  const size_t mark = column.type.rfind(kCollate);
  if (mark == std::string::npos) return !column.type.empty();
  std::string_view collation = std::string_view(column.type).substr(mark + kCollate.size());
  if (collation.starts_with('`')) collation.remove_prefix(1);
  return collation.starts_with("utf8") || collation.starts_with("ascii");
}

std::string unchanged_cells_of(Row row) {
  std::string mask;
  for (ByteReader reader(row); !reader.done();) mask += take_cell(reader).is_unchanged() ? 'u' : 'v';
  return mask;
}

}  // namespace

BulkWriter::BulkWriter(RowStore& store) : store_(store), quoted_name_(quote_name(store.name())) {
  const std::vector<ColumnSpec>& columns = store.table().columns;
  std::vector<std::string> key;
  for (const size_t place : store.key()) key.push_back(quote_name(columns[place].name));
  key_list_ = key.size() == 1 ? key[0] : '(' + join(key, ",") + ')';
  // MySQL warns of VALUES(), and MariaDB lacks its successor.
  const bool is_mariadb = store.session().is_mariadb();
  std::vector<std::string> assignments;
  for (size_t place = 0; place < columns.size(); ++place) {
    const ColumnSpec& column = columns[place];
    const bool is_settled =
        std::ranges::count(store.key(), place) > 0 && column.is_bytewise && column.stamp_sql.empty();
    if (is_settled && key.size() < columns.size()) continue;
    const std::string name = quote_name(column.name);
    assignments.push_back(is_mariadb ? fmt::format("{0}=values({0})", name) : fmt::format("{0}=_fanlog_new.{0}", name));
  }
  upsert_tail_ =
      fmt::format("{} on duplicate key update {}", is_mariadb ? "" : " as _fanlog_new", join(assignments, ","));
}

Statement BulkWriter::inserting(std::span<const Row> rows) {
  Statement statement{store_.insert_head()};
  for (const Row& row : rows) {
    if (&row != rows.data()) statement.sql += ',';
    store_.append_row(statement, row);
  }
  return statement;
}

void BulkWriter::append_keys(Statement& statement, std::span<const Row> rows) {
  statement.sql += " where ";
  const std::vector<size_t>& key = store_.key();
  const auto is_listable = [&](size_t place) { return is_found_in_list_of_rows(store_.table().columns[place]); };
  // MariaDB finds a single row of several columns in no index if it is given as a list.
  if (rows.size() == 1 || (key.size() > 1 && !std::ranges::all_of(key, is_listable))) {
    for (const Row& row : rows) {
      if (&row != rows.data()) statement.sql += " or ";
      store_.append_match(statement, row);
    }
    return;
  }
  const unsigned blank_labels = statement.blank_labels;
  statement.sql.append(key_list_) += " in (";
  for (const Row& row : rows) {
    if (&row != rows.data()) statement.sql += ',';
    store_.append_key(statement, row);
  }
  statement.sql += ')';
  statement.blank_labels = blank_labels;
}

uint64_t BulkWriter::count(std::span<const Row> rows) {
  uint64_t found = 0;
  while (!rows.empty()) {
    Statement query{"select count(*) from " + quoted_name_};
    append_keys(query, take_chunk(rows, kMostKeysListed));
    found += static_cast<uint64_t>(store_.session().run(query.sql).integer());
  }
  return found;
}

uint64_t BulkWriter::remove(std::span<const Row> rows) {
  uint64_t found = 0;
  while (!rows.empty()) {
    Statement statement{"delete from " + quoted_name_};
    append_keys(statement, take_chunk(rows, kMostKeysListed));
    found += store_.session().write(statement).affected;
  }
  return found;
}

uint64_t BulkWriter::upsert(std::span<const Row> rows) {
  uint64_t found = 0;
  while (!rows.empty()) {
    const std::span<const Row> chunk = take_chunk(rows, kMostRowsInserted);
    if (chunk.size() > 1) {
      Statement statement = inserting(chunk);
      statement.sql += upsert_tail_;
      const std::optional<uint64_t> duplicates = store_.session().write(statement).count_of("Duplicates");
      if (!duplicates) throw Error("the server did not say how many rows an upsert has met");
      found += *duplicates;
    } else if (store_.move(chunk[0], chunk[0]) != RowStore::Moved::NoRow) {
      // The server counts no duplicates for a single row.
      ++found;
    } else {
      store_.insert(chunk[0]);
    }
  }
  return found;
}

// The rows have the same cells unchanged. Returns false, and appends nothing, if they have no other outside the key.
bool BulkWriter::append_update(Statement& statement, std::span<const Row> rows) {
  const std::vector<ColumnSpec>& columns = store_.table().columns;
  const std::vector<size_t>& key = store_.key();
  const bool has_plain_key = key.size() == 1 && columns[key[0]].storage == Storage::Number;
  std::vector<ByteReader> readers(rows.begin(), rows.end());
  std::vector<Statement> conditions(rows.size(), {" when "});
  for (size_t i = 0; i < rows.size(); ++i) {
    has_plain_key ? store_.append_key(conditions[i], rows[i]) : store_.append_match(conditions[i], rows[i]);
    conditions[i].sql += " then ";
  }
  Statement assignments;
  bool sets_a_cell = false;
  std::vector<Cell> cells(rows.size());
  for (size_t place = 0; place < columns.size(); ++place) {
    std::ranges::transform(readers, cells.begin(), take_cell);
    const bool stays = cells[0].is_unchanged() || std::ranges::count(key, place) > 0;
    if (stays && columns[place].stamp_sql.empty()) continue;
    const std::string name = quote_name(columns[place].name);
    // A column with ON UPDATE keeps its value only if it is assigned.
    assignments.sql += fmt::format("{}{}={}", assignments.sql.empty() ? "" : ",", name, stays ? name : "case ");
    if (stays) continue;
    sets_a_cell = true;
    if (has_plain_key) assignments.sql += key_list_;
    for (size_t i = 0; i < rows.size(); ++i) {
      assignments.sql += conditions[i].sql;
      append_value(assignments, columns[place], cells[i]);
    }
    assignments.sql += " end";
  }
  if (!sets_a_cell) return false;
  statement.sql += fmt::format("{}update {} set {}", statement.sql.empty() ? "" : ";", quoted_name_, assignments.sql);
  statement.blank_labels += assignments.blank_labels;
  append_keys(statement, rows);
  return true;
}

uint64_t BulkWriter::update(std::span<const Row> rows) {
  std::map<std::string, std::vector<Row>> alike;
  for (const Row row : rows) alike[unchanged_cells_of(row)].push_back(row);
  uint64_t found = 0;
  Statement statements;
  const auto send = [&] {
    if (!statements.sql.empty()) found += store_.session().write(std::exchange(statements, {})).affected;
  };
  for (const auto& [mask, group] : alike) {
    for (std::span<const Row> rest(group); !rest.empty();) {
      const std::span<const Row> chunk = take_chunk(rest, kMostRowsUpdated);
      if (chunk[0].size() > kChunkBytes) {
        found += store_.update(chunk[0]) ? 1 : 0;
      } else if (!append_update(statements, chunk)) {
        found += count(chunk);
      }
      if (statements.sql.size() >= kChunkBytes) send();
    }
  }
  send();
  return found;
}

uint64_t BulkWriter::insert(std::span<const Row> rows) {
  uint64_t overwritten = 0;
  while (!rows.empty()) {
    const std::span<const Row> chunk = take_chunk(rows, kMostRowsInserted);
    try {
      store_.session().write(inserting(chunk));
    } catch (const mysql::SqlError& error) {
      // The server has undone the whole statement.
      if (error.number() != mysql::code::kDuplicateKey) throw;
      for (const Row row : chunk) overwritten += sql::overwrite(store_, row) ? 1 : 0;
    }
  }
  return overwritten;
}

}  // namespace fanlog::mysql_sink
