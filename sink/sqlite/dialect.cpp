#include "sink/sqlite/dialect.h"

#include "sink/sqlite/values.h"
#include "support/text/ascii.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

class SqliteDialect final : public sql::Dialect {
 public:
  std::string_view product() const override { return "SQLite"; }
  std::string_view database_noun() const override { return "file"; }

  std::string fold(std::string_view name) const override { return ascii::lower(name); }
  bool reserves_table_name(std::string_view folded) const override { return folded.starts_with("sqlite_"); }
  // A table without a key needs one name for its rowid that no column hides.
  bool reserves_column_name(std::string_view folded) const override { return folded == "_rowid_"; }

  std::string_view column_type(ValueKind kind) const override { return declared_type(kind); }
  // This is SQLite's default limit, which every reader of the file has to meet.
  size_t most_union_terms() const override { return 500; }
};

}  // namespace

const sql::Dialect& dialect() {
  static const SqliteDialect instance;
  return instance;
}

std::string definition_of(const StoredColumn& column) {
  const std::string_view type = declared_type(column.kind);
  return quote_name(column.name) + (type.empty() ? "" : " ") + std::string(type);
}

}  // namespace fanlog::sqlite
