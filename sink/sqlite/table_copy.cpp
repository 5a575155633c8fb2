#include "sink/sqlite/table_copy.h"

#include <algorithm>

#include "sink/sqlite/unfit_value.h"
#include "sink/sqlite/values.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// A primary key in SQLite takes NULL, and one that is the rowid makes up a number for it and fails on all else.
std::string fits_key_sql(const Layout& from, const Layout& to) {
  std::vector<std::string> terms;
  for (const ColumnId id : to.key) {
    const bool is_integer = declared_type(*to.column(id)) == "INTEGER";
    terms.push_back(fmt::format("typeof({}) {}", from.names({id}), is_integer ? "= 'integer'" : "<> 'null'"));
  }
  return join(terms, " AND ");
}

// Converts the values of one column. A value that is not the source's stays as it is, for an audit to find.
class Conversion {
 public:
  Conversion(const StoredColumn& from, const StoredColumn& to, sql::Rows rows) : from_(from), to_(to), rows_(rows) {}

  bool changes_values() const { return !has_same_form(from_, to_); }

  // The result is valid until the next call.
  Value convert(const Value& old) {
    if (!changes_values()) return old;
    // An adopted table may have the new form already.
    if (from_.form == ColumnForm::Exact && !is_foreign_value(read_cell(to_, old, text_))) return old;
    const Cell cell = read_cell(from_, old, text_);
    try {
      return stored_value(to_, cell, buffer_);
    } catch (const Error&) {
      if (rows_ == sql::Rows::Current) throw;
      // No affinity rounds a blob.
      return to_.kind == ValueKind::Decimal ? Value::of_blob(cell.bytes) : old;
    }
  }

 private:
  const StoredColumn& from_;
  const StoredColumn& to_;
  sql::Rows rows_;
  std::string text_;
  std::string buffer_;
};

std::string describe_selected_row(const Statement& select, const Layout& from, const Layout& to) {
  std::vector<std::string> buffers(to.columns.size());
  std::vector<Cell> cells;
  for (size_t place = 0; place < to.columns.size(); ++place) {
    const StoredColumn& column = *from.column(to.columns[place].id);
    cells.push_back(read_cell(column, select.value(static_cast<int>(place)), buffers[place]));
  }
  return describe_row(to, cells);
}

int64_t copy_row_by_row(const TableCopy& copy, std::vector<Conversion>& conversions, Statement select,
                        Statement insert) {
  int64_t copied = 0;
  while (select.next()) {
    try {
      for (int column = 0; column < select.columns(); ++column) {
        const Value old = select.value(column);
        insert.bind(column + 1, column < std::ssize(conversions) ? conversions[column].convert(old) : old);
      }
      copied += insert.run();
    } catch (Error& error) {
      if (error.kind() == ErrorKind::Failure) error.add_context(describe_selected_row(select, copy.from, copy.to));
      throw;
    }
  }
  return copied;
}

}  // namespace

int64_t TableCopy::run(Database& database) const {
  std::vector<std::string> targets = further;
  std::vector<std::string> sources = further;
  targets.insert(targets.begin(), to.columns.empty() ? std::string(kPlaceholder) : to.names(to.ids()));
  sources.insert(sources.begin(), to.columns.empty() ? "NULL" : from.names(to.ids()));
  const std::string insert = fmt::format("INSERT OR {} INTO {} ({}) ", skips_misfits ? "IGNORE" : "ABORT",
                                         quote_name(to.name), join(targets, ", "));
  const std::string select = fmt::format("SELECT {} FROM {}{}", join(sources, ", "), quote_name(from.name),
                                         skips_misfits ? " WHERE " + fits_key_sql(from, to) : "");
  std::vector<Conversion> conversions;
  conversions.reserve(to.columns.size());
  for (const StoredColumn& column : to.columns) conversions.emplace_back(*from.column(column.id), column, rows);
  // A generated column may refuse a row, which the message then has to name.
  if (to.generated.empty() && std::ranges::none_of(conversions, &Conversion::changes_values)) {
    return Statement(database, insert + select).run();
  }
  const std::string values = join(std::vector<std::string>(to.columns.size() + further.size(), "?"), ", ");
  if (rows == sql::Rows::Unproven) database.execute("PRAGMA ignore_check_constraints = ON");
  const int64_t copied =
      copy_row_by_row(*this, conversions, {database, select}, {database, fmt::format("{}VALUES ({})", insert, values)});
  if (rows == sql::Rows::Unproven) database.execute("PRAGMA ignore_check_constraints = OFF");
  return copied;
}

}  // namespace fanlog::sqlite
