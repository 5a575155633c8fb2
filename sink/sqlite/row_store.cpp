#include "sink/sqlite/row_store.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "sink/sqlite/row_index.h"
#include "sink/sqlite/unfit_value.h"
#include "sink/sqlite/values.h"
#include "sink/sqlite/whole_rows.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// Each mix of unchanged cells has its own statement.
constexpr size_t kMaxPartialUpdates = 64;

std::string parameters(size_t count) { return join(std::vector<std::string>(count, "?"), ", "); }

}  // namespace

RowStore::RowStore(Database& database, Layout layout, std::string row_index)
    : database_(database),
      layout_(std::move(layout)),
      table_(quote_name(layout_.name)),
      row_index_(std::move(row_index)),
      lost_(lost_rows_of(layout_)),
      buffers_(layout_.columns.size() + layout_.key.size()) {
  for (size_t place = 0; place < layout_.columns.size(); ++place) {
    const StoredColumn& column = layout_.columns[place];
    all_.push_back(place);
    (std::count(layout_.key.begin(), layout_.key.end(), column.id) > 0 ? key_ : outside_key_).push_back(place);
    if (is_float(column.kind) && column.form != ColumnForm::Real && layout_.key.empty()) floats_.push_back(place);
  }
}

const RowStore::Cells& RowStore::cells_of(Row row) {
  unpack(row, cells_);
  if (cells_.size() != layout_.columns.size()) {
    throw Error("a row has {} cells for {} columns", cells_.size(), layout_.columns.size());
  }
  return cells_;
}

std::string RowStore::names(const std::vector<size_t>& places) const {
  std::vector<std::string> quoted;
  quoted.reserve(places.size());
  for (const size_t place : places) quoted.push_back(quote_name(layout_.columns[place].name));
  return join(quoted, ", ");
}

std::string RowStore::match(const std::vector<size_t>& places) const {
  if (places.empty()) return "1";
  if (key_.empty()) return whole_row_condition(layout_);
  return fmt::format("({}) = ({})", names(places), parameters(places.size()));
}

int RowStore::bind(Statement& statement, int first, const Cells& row, const std::vector<size_t>& places) {
  for (const size_t place : places) {
    statement.bind(first, stored_value(layout_.columns[place], row[place], buffers_[first - 1]));
    ++first;
  }
  return first;
}

bool RowStore::bind_sought(Statement& statement, const Cells& row, const std::vector<size_t>& places) try {
  bind(statement, 1, row, places);
  return true;
} catch (const UnfitValue&) {
  return false;
}

bool RowStore::insert(Row packed) {
  const Cells& row = cells_of(packed);
  if (!insert_) {
    const std::string values =
        all_.empty() ? "DEFAULT VALUES" : fmt::format("({}) VALUES ({})", names(all_), parameters(all_.size()));
    const std::string conflict = key_.empty() ? "" : fmt::format(" ON CONFLICT ({}) DO NOTHING", names(key_));
    insert_ = Statement(database_, fmt::format("INSERT OR ABORT INTO {} {}{}", table_, values, conflict));
  }
  // SQLite would make up a rowid in place of the NULL.
  if (key_.size() == 1 && row[key_[0]].is_null()) throw Error("the source sent a row whose key is NULL");
  try {
    bind(insert_, 1, row, all_);
    return insert_.run() > 0;
  } catch (Error& refusal) {
    if (names_refused_rows_ && refusal.kind() == ErrorKind::Failure) refusal.add_context(describe_row(layout_, row));
    throw;
  }
}

Statement RowStore::prepare_update(const std::vector<size_t>& places, bool by_rowid) {
  return {database_, fmt::format("UPDATE OR ABORT {} SET ({}) = ({}) WHERE {}", table_, names(places),
                                 parameters(places.size()), by_rowid ? "_rowid_ = ?" : match(key_))};
}

Statement& RowStore::partial_update(const Cells& row, const std::vector<size_t>& places, bool by_rowid) {
  changed_.clear();
  std::copy_if(places.begin(), places.end(), std::back_inserter(changed_),
               [&](size_t place) { return !row[place].is_unchanged(); });
  // With nothing to set, the statement still tells whether the row is there.
  if (changed_.empty()) changed_.push_back(key_.at(0));
  auto& known = by_rowid ? updates_by_rowid_ : updates_by_key_;
  if (const auto found = known.find(changed_); found != known.end()) return found->second;
  if (known.size() == kMaxPartialUpdates) known.clear();
  return known[changed_] = prepare_update(changed_, by_rowid);
}

bool RowStore::update(Row packed) {
  const Cells& row = cells_of(packed);
  const bool is_whole =
      !outside_key_.empty() && std::none_of(row.begin(), row.end(), [](Cell cell) { return cell.is_unchanged(); });
  if (is_whole && !update_) update_ = prepare_update(outside_key_, false);
  Statement& statement = is_whole ? update_ : partial_update(row, outside_key_, false);
  bind(statement, bind(statement, 1, row, is_whole ? outside_key_ : changed_), row, key_);
  return statement.run() > 0;
}

RowStore::Moved RowStore::move(Row before, Row after) {
  const std::optional<int64_t> moved = find(cells_of(before));
  if (!moved) return Moved::NoRow;
  const Cells& row = cells_of(after);
  const std::optional<int64_t> in_the_way = key_.empty() || before == after ? std::nullopt : find(row);
  const bool displaces = in_the_way && in_the_way != moved;
  if (displaces) {
    for (const sql::NamedRow& whole : find_whole(after)) lost_.add_deleted(sql::Loss::KeyChange, whole, after);
    remove_at(*in_the_way);
  }
  update_at(*moved, row);
  return displaces ? Moved::OverARow : Moved::Yes;
}

void RowStore::note_overwrite(sql::Loss reason, Row row) {
  if (!lost_.is_wanted()) return;
  for (const sql::NamedRow& whole : find_whole(row)) lost_.add_overwritten(reason, whole, row);
}

std::vector<sql::NamedRow> RowStore::find_whole(Row packed) {
  const std::vector<size_t>& places = key_.empty() ? all_ : key_;
  if (places.empty()) return {};
  // Preparing that statement builds the index which a table without a key needs.
  if (!find_) find_ = prepare_find();
  if (!find_whole_) {
    const std::string condition =
        key_.empty() ? match(all_) : fmt::format("({}) IS ({})", names(key_), parameters(key_.size()));
    find_whole_ = Statement(database_, fmt::format("SELECT * FROM {} WHERE {}", table_, condition));
  }
  if (!bind_sought(find_whole_, cells_of(packed), places)) return {};
  std::vector<sql::NamedRow> rows;
  while (find_whole_.next()) rows.push_back(read_whole_row(find_whole_, 0, layout_));
  return rows;
}

std::optional<std::string> RowStore::read(Row packed) {
  if (!read_) {
    read_ = Statement(database_, fmt::format("SELECT {} FROM {} WHERE ({}) IS ({})", names(all_), table_, names(key_),
                                             parameters(key_.size())));
  }
  if (!bind_sought(read_, cells_of(packed), key_) || !read_.next()) return std::nullopt;
  std::string row;
  std::string buffer;
  for (const size_t place : all_) {
    put_cell(row, read_cell(layout_.columns[place], read_.value(static_cast<int>(place)), buffer));
  }
  read_.reset();
  return row;
}

void RowStore::update_at(int64_t rowid, const Cells& row) {
  if (all_.empty()) return;
  Statement& statement = partial_update(row, all_, true);
  statement.bind_integer(bind(statement, 1, row, changed_), rowid).run();
}

bool RowStore::remove(Row packed) {
  const Cells& row = cells_of(packed);
  if (key_.empty()) {
    const std::optional<int64_t> rowid = find(row);
    if (rowid) remove_at(*rowid);
    return rowid.has_value();
  }
  // SQLite lets a user put NULL into a key.
  if (std::any_of(key_.begin(), key_.end(), [&](size_t place) { return row[place].is_null(); })) {
    Statement remove(database_,
                     fmt::format("DELETE FROM {} WHERE ({}) IS ({})", table_, names(key_), parameters(key_.size())));
    bind(remove, 1, row, key_);
    return remove.run() > 0;
  }
  if (!remove_) remove_ = Statement(database_, fmt::format("DELETE FROM {} WHERE {}", table_, match(key_)));
  return bind_sought(remove_, row, key_) && remove_.run() > 0;
}

void RowStore::remove_at(int64_t rowid) {
  if (!remove_at_) remove_at_ = Statement(database_, fmt::format("DELETE FROM {} WHERE _rowid_ = ?", table_));
  remove_at_.bind_integer(1, rowid).run();
}

void RowStore::clear() { database_.execute("DELETE FROM " + table_); }

Statement RowStore::prepare_find() {
  std::string source = table_;
  if (key_.empty() && !all_.empty()) {
    ensure_row_index(database_, row_index_, layout_);
    source += " INDEXED BY " + row_index_;
  }
  return {database_, fmt::format("SELECT _rowid_{}{} FROM {} WHERE {}", floats_.empty() ? "" : ", ", names(floats_),
                                 source, match(key_.empty() ? all_ : key_))};
}

// SQLite takes 0, 0.0 and -0.0 as equal, but they are different rows.
bool RowStore::has_same_floats(const Cells& row) const {
  int column = 0;
  return std::all_of(floats_.begin(), floats_.end(), [&](size_t place) {
    std::string buffer;
    const Value stored = find_.value(++column);
    if (is_foreign_value(row[place])) return read_cell(layout_.columns[place], stored, buffer) == row[place];
    return stored.storage != Storage::Integer && std::signbit(stored.real) == row[place].bytes.starts_with('-');
  });
}

std::optional<int64_t> RowStore::find(const Cells& row) {
  if (!find_) find_ = prepare_find();
  if (!bind_sought(find_, row, key_.empty() ? all_ : key_)) return std::nullopt;
  while (find_.next()) {
    if (!has_same_floats(row)) continue;
    const int64_t rowid = find_.integer(0);
    find_.reset();
    return rowid;
  }
  return std::nullopt;
}

void RowStore::trim() {
  for (std::string& buffer : buffers_) std::string().swap(buffer);
}

}  // namespace fanlog::sqlite
