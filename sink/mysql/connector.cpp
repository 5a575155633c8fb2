#include "sink/mysql/connector.h"

#include "sink/mysql/ddl/declaration.h"
#include "sink/mysql/mysql_target.h"
#include "sink/mysql/preflight.h"
#include "sink/sql/ddl/layout.h"
#include "support/mysql/url.h"

namespace fanlog {
namespace {

// `fanlog plan` does not touch the target, so it takes that to be of the source's vendor.
mysql_sink::TableSpec declare_unseen(const TableView& view) {
  return mysql_sink::declare_table(view, {.is_mariadb = view.definition->dialect.kind == SourceKind::MariaDb});
}

class MysqlTargetConnector final : public TargetConnector {
 public:
  MysqlTargetConnector() : TargetConnector({.name = "MySQL", .example = "mysql://user@host/database"}) {}

  bool recognises(std::string_view url) const override { return mysql::is_url(url); }

  void check_url(std::string_view url) const override {
    mysql::check_url(url);
    if (url.find("${") != std::string_view::npos) return;
    const mysql::Url parsed = mysql::parse_url(url);
    if (parsed.database.empty() || parsed.hosts.size() > 1) {
      throw UsageError(R"(a MySQL target names one host and a database. Write "mysql://user@host/database".)");
    }
  }

  Opener opener(const TopologyFile& /*file*/, const std::string& /*sink*/) const override { return open_mysql_target; }

  std::vector<std::string> obstacles(const TopologyFile& file, const std::string& sink) const override {
    return mysql_sink::find_obstacles(options_of(file, sink));
  }

  std::vector<std::string> advice(const TopologyFile& file, const std::string& sink) const override {
    return mysql_sink::give_advice(options_of(file, sink));
  }

  Rehearsal rehearse(const TopologyFile& file, const std::string& sink, const ExpectedLoad& load) const override {
    return mysql_sink::rehearse(options_of(file, sink), load);
  }

  std::map<ColumnId, size_t> narrow_columns(const TableView& view) const override {
    std::map<ColumnId, size_t> narrow;
    for (const mysql_sink::ColumnSpec& column : declare_unseen(view).columns) {
      if (column.refuses_unfit || column.longest != 0) narrow[column.id] = column.longest;
    }
    return narrow;
  }

  std::optional<std::string> setup_script(const TopologyFile& file, const std::string& sink) const override {
    return mysql_sink::setup_script(options_of(file, sink));
  }

  std::optional<Declaration> declare(const TopologyFile& /*file*/, const std::string& /*sink*/,
                                     const TableView& view) const override {
    const bool is_of_its_family = is_mysql_family(view.definition->dialect.kind);
    Declaration declaration{.name = sql::table_name(view)};
    for (const mysql_sink::ColumnSpec& column : declare_unseen(view).columns) {
      // The bytewise collation's name depends on the server.
      const std::string type = is_of_its_family ? column.type : column.type.substr(0, column.type.find(" COLLATE "));
      if (column.id != 0) declaration.columns.push_back({column.id, column.name, type});
    }
    return declaration;
  }

  ConflictPage read_conflicts(const TargetOptions& options, uint64_t after) const override {
    return read_mysql_conflicts(options, after);
  }

  bool knows(const TopologyFile& file, const std::string& sink) const override {
    return mysql_target_knows_sink(options_of(file, sink));
  }

  void tear_down(const TopologyFile& file, const std::string& sink) const override {
    teardown_mysql_target(options_of(file, sink));
  }
};

}  // namespace

const TargetConnector& mysql_target_connector() {
  static const MysqlTargetConnector connector;
  return connector;
}

}  // namespace fanlog
