#include "sink/sqlite/connector.h"

#include "sink/sqlite/rehearsal.h"
#include "sink/sqlite/sqlite_target.h"
#include "sink/sqlite/values.h"
#include "topology/settings/database.h"

namespace fanlog {
namespace {

class SqliteConnector final : public TargetConnector {
 public:
  SqliteConnector()
      : TargetConnector(
            {.name = "SQLite", .example = "sqlite:copy.db", .has_column_forms = true, .is_writable = true}) {}

  bool recognises(std::string_view url) const override { return url.starts_with(kScheme); }

  void check_url(std::string_view url) const override {
    constexpr std::string_view kAdvice =
        R"(an SQLite target names a file. Write "sqlite:copy.db" or "sqlite:/var/lib/copy.db".)";
    check_path_url(url, kScheme, kAdvice, "copy.db");
    if (url.ends_with('/')) throw UsageError("{}", kAdvice);
  }

  std::string resolve_url(std::string url, const std::filesystem::path& folder) const override {
    return resolve_path_url(url, kScheme, folder);
  }

  Opener opener(const TopologyFile& /*file*/, const std::string& /*sink*/) const override { return open_sqlite_target; }

  std::vector<std::string> obstacles(const TopologyFile& file, const std::string& sink) const override {
    return check_sqlite_target(options_of(file, sink));
  }

  Rehearsal rehearse(const TopologyFile& file, const std::string& sink, const ExpectedLoad& load) const override {
    return sqlite::rehearse(path_of(file, sink), sink, load);
  }

  std::optional<Declaration> declare(const TopologyFile& /*file*/, const std::string& /*sink*/,
                                     const TableView& view) const override {
    const sql::Layout layout = sql::declared_layout(sqlite::dialect(), view);
    Declaration declaration{.name = layout.name};
    for (const std::vector<sql::StoredColumn>* columns : {&layout.columns, &layout.generated}) {
      for (const sql::StoredColumn& column : *columns) {
        declaration.columns.push_back({column.id, column.name, sqlite::declared_type(column)});
      }
    }
    return declaration;
  }

  // The exact forms hold every value.
  std::map<ColumnId, size_t> narrow_columns(const TableView& view) const override {
    std::map<ColumnId, size_t> narrow;
    for (const TableView::Kept& cell : view.cells) {
      const ValueKind kind = cell.column->kind;
      const bool is_date = kind == ValueKind::Date || kind == ValueKind::Timestamp || kind == ValueKind::UtcTimestamp;
      if (is_date && cell.column->details.has_extended_values && cell.form != ColumnForm::Exact)
        narrow[cell.column->id] = 0;
    }
    return narrow;
  }

  bool knows(const TopologyFile& file, const std::string& sink) const override {
    return sqlite::knows_sink(path_of(file, sink), sink);
  }

  ConflictPage read_conflicts(const TargetOptions& options, uint64_t after) const override {
    return read_sqlite_conflicts(options, after);
  }

  void tear_down(const TopologyFile& file, const std::string& sink) const override {
    teardown_sqlite_target(options_of(file, sink));
  }

 private:
  static std::string path_of(const TopologyFile& file, const std::string& sink) {
    return file.database_of(sink).substr(kScheme.size());
  }

  static constexpr std::string_view kScheme = "sqlite:";
};

}  // namespace

const TargetConnector& sqlite_target_connector() {
  static const SqliteConnector connector;
  return connector;
}

}  // namespace fanlog
