#include "sink/mysql/write/row_store.h"

#include <algorithm>

#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

bool is_duplicate(const mysql::SqlError& error) { return error.number() == mysql::code::kDuplicateKey; }

}  // namespace

TableFacts facts_of(const StoredTable& stored, const TableSpec& table) {
  TableFacts facts{.added_columns = stored.added_columns(table)};
  std::erase_if(facts.added_columns, [](const std::string& name) { return name.starts_with("_fanlog_"); });
  for (const StoredTable::Index& index : stored.indexes) {
    if (!index.is_unique) continue;
    const auto is_in_key = [&](const std::string& name) {
      const ColumnSpec* column = table.column_named(name);
      return column != nullptr && std::ranges::count(table.key, column->id) > 0;
    };
    const bool is_on_key = index.columns.size() == table.key.size() && std::ranges::all_of(index.columns, is_in_key);
    // A prefix also makes two different keys meet.
    const bool is_whole = std::ranges::all_of(index.prefixes, [](uint32_t prefix) { return prefix == 0; });
    (is_on_key && is_whole && !index.is_hash ? facts.has_key_index : facts.has_other_unique_index) = true;
  }
  return facts;
}

sql::LostRows lost_rows_of(const TableSpec& table) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const ColumnSpec& column : table.columns) names.push_back(column.name);
  return {std::move(names), table.key_places()};
}

std::string whole_row_list(const TableSpec& table, const std::vector<std::string>& added, std::string_view qualifier) {
  std::vector<std::string> items;
  items.reserve(table.columns.size() + added.size());
  for (const ColumnSpec& column : table.columns) items.push_back(selected_value(column, qualifier));
  for (const std::string& name : added) items.push_back(std::string(qualifier) + quote_name(name));
  return items.empty() ? "1" : join(items, ", ");
}

sql::NamedRow read_whole_row(const TableSpec& table, const std::vector<std::string>& added, mysql::RowCells selected) {
  sql::NamedRow row;
  std::string buffer;
  for (const ColumnSpec& column : table.columns) {
    const Cell cell = read_cell(column, selected[row.size()], buffer);
    row.emplace_back(column.name, cell.is_null() ? std::nullopt : std::optional(std::string(cell.bytes)));
  }
  for (const std::string& name : added) row.emplace_back(name, selected[row.size()]);
  return row;
}

RowStore::RowStore(Session& session, std::string name, TableSpec table)
    : session_(session),
      name_(std::move(name)),
      table_(std::move(table)),
      key_(table_.key_places()),
      lost_(lost_rows_of(table_)) {
  std::vector<std::string> names;
  names.reserve(table_.columns.size());
  for (const ColumnSpec& column : table_.columns) names.push_back(quote_name(column.name));
  insert_head_ = fmt::format("insert into {} ({}) values ", quote_name(name_), join(names, ", "));
}

void RowStore::refresh_facts() {
  if (are_facts_fresh_) return;
  std::string fingerprint = fingerprint_of(session_, name_);
  const bool has_changed = fingerprint != fingerprint_;
  if (has_changed) {
    const StoredTable stored = read_stored_table(session_, name_);
    require_exact_types(name_, stored, table_);
    facts_ = facts_of(stored, table_);
  }
  if (trigger_search_.due() || has_changed) require_writable(session_, name_);
  fingerprint_ = std::move(fingerprint);
  are_facts_fresh_ = true;
}

void RowStore::append_row(Statement& statement, Row row) {
  statement.sql += '(';
  ByteReader reader(row);
  for (const ColumnSpec& column : table_.columns) {
    if (&column != table_.columns.data()) statement.sql += ',';
    append_value(statement, column, take_cell(reader));
  }
  statement.sql += ')';
}

void RowStore::append_key(Statement& statement, Row row) {
  unpack(row, cells_);
  if (key_.size() > 1) statement.sql += '(';
  for (const size_t place : key_) {
    if (place != key_.front()) statement.sql += ',';
    append_value(statement, table_.columns[place], cells_.at(place));
  }
  if (key_.size() > 1) statement.sql += ')';
}

void RowStore::append_match(Statement& statement, Row row) {
  unpack(row, cells_);
  // An empty label that is only compared causes no warning.
  const unsigned blank_labels = statement.blank_labels;
  for (const size_t place : key_) {
    statement.sql.append(place == key_.front() ? "" : " and ").append(quote_name(table_.columns[place].name)) += '=';
    append_value(statement, table_.columns[place], cells_.at(place));
  }
  if (key_.empty()) statement.sql += "true";
  for (size_t place = 0; key_.empty() && place < table_.columns.size(); ++place) {
    statement.sql += " and ";
    append_exact_match(statement, table_.columns[place], cells_.at(place));
  }
  statement.blank_labels = blank_labels;
}

bool RowStore::has_row(Row row) {
  Statement query{fmt::format("select 1 from {} where ", quote_name(name_))};
  append_match(query, row);
  return session_.run(query.sql + " limit 1").rows() > 0;
}

bool RowStore::insert(Row row) {
  if (!key_.empty() && !facts_.has_key_index && has_row(row)) return false;
  Statement statement{insert_head_};
  append_row(statement, row);
  try {
    session_.write(statement);
    return true;
  } catch (const mysql::SqlError& error) {
    if (!is_duplicate(error) || key_.empty() || !has_row(row)) throw;
    return false;
  }
}

// A column with ON UPDATE keeps its value only if it is assigned.
bool RowStore::set_cells(Row found_by, Row row, bool with_key) {
  Statement statement{fmt::format("update {} set ", quote_name(name_))};
  const size_t head = statement.sql.size();
  ByteReader reader(row);
  for (size_t place = 0; place < table_.columns.size(); ++place) {
    const ColumnSpec& column = table_.columns[place];
    const Cell cell = take_cell(reader);
    const bool stays = cell.is_unchanged() || (!with_key && std::ranges::count(key_, place) > 0);
    if (stays && column.stamp_sql.empty()) continue;
    const std::string name = quote_name(column.name);
    statement.sql.append(statement.sql.size() == head ? "" : ",").append(name) += '=';
    if (stays) statement.sql += name;
    if (!stays) append_value(statement, column, cell);
  }
  if (statement.sql.size() == head) return has_row(found_by);
  statement.sql += " where ";
  append_match(statement, found_by);
  if (key_.empty()) statement.sql += " limit 1";
  return session_.write(statement).affected > 0;
}

bool RowStore::update(Row row) { return set_cells(row, row, false); }

bool RowStore::remove(Row row) {
  Statement statement{fmt::format("delete from {} where ", quote_name(name_))};
  append_match(statement, row);
  if (key_.empty()) statement.sql += " limit 1";
  return session_.write(statement).affected > 0;
}

// Removes the row that has the key of `after`, unless that is the row `before` under another spelling of its key.
bool RowStore::clear_way(Row before, Row after) {
  Statement condition;
  append_match(condition, after);
  condition.sql += " and not (";
  append_match(condition, before);
  condition.sql += ')';
  const std::vector<sql::NamedRow> found = read_whole(condition);
  for (const sql::NamedRow& row : found) lost_.add_deleted(sql::Loss::KeyChange, row, after);
  if (!found.empty()) session_.write({fmt::format("delete from {} where {}", quote_name(name_), condition.sql)});
  return !found.empty();
}

RowStore::Moved RowStore::move(Row before, Row after) {
  bool has_cleared = !key_.empty() && !facts_.has_key_index && has_row(before) && clear_way(before, after);
  while (true) {
    try {
      if (!set_cells(before, after, true)) return Moved::NoRow;
      return has_cleared ? Moved::OverARow : Moved::Yes;
    } catch (const mysql::SqlError& error) {
      if (!is_duplicate(error) || key_.empty() || !clear_way(before, after)) throw;
      has_cleared = true;
    }
  }
}

void RowStore::note_overwrite(sql::Loss reason, Row row) {
  if (!lost_.is_wanted()) return;
  for (const sql::NamedRow& whole : find_whole(row)) lost_.add_overwritten(reason, whole, row);
}

std::vector<sql::NamedRow> RowStore::find_whole(Row row) {
  Statement condition;
  append_match(condition, row);
  return read_whole(condition);
}

std::vector<sql::NamedRow> RowStore::read_whole(const Statement& condition) {
  refresh_facts();
  const mysql::Result found =
      session_.run(fmt::format("select {} from {} where {} for update", whole_row_list(table_, facts_.added_columns),
                               quote_name(name_), condition.sql));
  std::vector<sql::NamedRow> rows;
  for (int row = 0; row < found.rows(); ++row) {
    const auto first = found.cells.begin() + static_cast<ptrdiff_t>(row) * found.columns();
    const std::vector<std::optional<std::string_view>> selected(first, first + found.columns());
    rows.push_back(read_whole_row(table_, facts_.added_columns, selected));
  }
  return rows;
}

}  // namespace fanlog::mysql_sink
