#include "sink/sqlite/dialect.h"

#include "sink/sqlite/native_declarations.h"
#include "sink/sqlite/values.h"
#include "support/text/ascii.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

// These types part their elements by another character than the comma, which the stream does not tell.
bool is_parted_by_commas(const Column& array) {
  const std::string_view type = std::string_view(array.type).substr(0, array.type.find_first_of("(["));
  return type != "box" && !type.ends_with("geometry") && !type.ends_with("geography");
}

std::string name_and_type(const StoredColumn& column) {
  const std::string type = declared_type(column);
  return quote_name(column.name) + (type.empty() ? "" : " ") + type;
}

class SqliteDialect final : public sql::Dialect {
 public:
  std::string_view product() const override { return "SQLite"; }
  std::string_view database_noun() const override { return "file"; }

  std::string fold(std::string_view name) const override { return ascii::lower(name); }
  bool reserves_table_name(std::string_view folded) const override { return folded.starts_with("sqlite_"); }
  // A table without a key needs one name for its rowid that no column hides.
  bool reserves_column_name(std::string_view folded) const override { return folded == "_rowid_"; }

  std::string column_type(const StoredColumn& column) const override { return declared_type(column); }

  ColumnForm column_form(const Column& column, ColumnForm chosen) const override {
    if (chosen == ColumnForm::Exact || chosen == ColumnForm::Real) return chosen;
    switch (column.kind) {
      case ValueKind::Time:
      case ValueKind::Timestamp:
      case ValueKind::UtcTimestamp:
        return chosen;
      case ValueKind::Boolean:
      case ValueKind::Decimal:
      case ValueKind::Date:
      case ValueKind::Uuid:
        return ColumnForm::Native;
      default:
        return column.details.is_array && is_parted_by_commas(column) ? ColumnForm::Native : ColumnForm::Exact;
    }
  }

  void add_declarations(const TableView& view, Layout& layout) const override { add_native_declarations(view, layout); }

  // This is SQLite's default limit, which every reader of the file has to meet.
  size_t most_union_terms() const override { return 500; }
};

}  // namespace

const sql::Dialect& dialect() {
  static const SqliteDialect instance;
  return instance;
}

std::string definition_of(const StoredColumn& column) {
  return name_and_type(column) + (column.not_null ? " NOT NULL" : "") + (column.expression.empty() ? "" : " DEFAULT ") +
         column.expression;
}

std::string definition_of_generated(const StoredColumn& column) {
  return name_and_type(column) + ' ' + column.expression;
}

}  // namespace fanlog::sqlite
