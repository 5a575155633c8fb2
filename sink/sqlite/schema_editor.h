#pragma once

#include "sink/sql/ddl/schema_editor.h"
#include "sink/sqlite/database.h"
#include "sink/sqlite/dialect.h"

namespace fanlog::sqlite {

// SQLite's DDL.
//
// ALTER TABLE cannot change a type or a key, so such a table is copied into a successor, which then takes its name. The
// hazard is to lose on the way what users added. Their columns are declared again from the text of the old table, and
// their indexes and triggers are created again from theirs.
class SchemaEditor final : public sql::SchemaEditor {
 public:
  explicit SchemaEditor(Database& database) : database_(database) {}

  const sql::Dialect& dialect() const override { return sqlite::dialect(); }
  const std::string& place() const override { return database_.path(); }

  std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) override;
  bool has_rows(const std::string& table) override;
  std::set<ColumnId> find_nulls(const Layout& table, const std::vector<ColumnId>& columns) override;
  std::vector<std::string> column_names(const std::string& table) override;
  std::vector<std::string> added_column_names(const Layout& table) override;
  bool is_declared_as(const Layout& table) override;
  std::vector<std::string> find_indexes(const Layout& table, const std::vector<ColumnId>& columns) override;

  void create_table(const Layout& table) override;
  void create_index(const std::string& name, const Layout& table, const std::vector<ColumnId>& columns) override;
  void create_view(const std::string& name, const std::string& query) override;
  void drop_table(const std::string& name) override;
  void drop_index(const std::string& name, const std::string& table) override;
  void drop_view(const std::string& name) override;

  void rename_table(const std::string& from, const std::string& to) override;
  void rename_column(const std::string& table, const std::string& from, const std::string& to) override;
  StoredColumn add_column(const std::string& table, const StoredColumn& column, const std::optional<std::string>& value,
                          sql::Rows rows) override;

  bool rebuild(const Layout& table, const Layout& wanted, sql::Rows rows) override;
  void take_rows(const Layout& table, const Layout& staging, const Layout& result) override;

 private:
  void replace_table(const std::string& table, const std::string& successor);

  Database& database_;
};

}  // namespace fanlog::sqlite
