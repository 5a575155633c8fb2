#pragma once

#include <map>
#include <string>
#include <vector>

#include "origin/mysql/ddl/schema_edit.h"
#include "origin/mysql/values/charsets.h"
#include "support/mysql/connection.h"
#include "tests/harness/mysql/mysql_server.h"

namespace fanlog::test {

// Runs each statement both on a real server and through the parser, and compares what the two made of it.
class Oracle {
 public:
  enum class Outcome : uint8_t {
    // The parser knows every definition, and every value of every row.
    Followed,
    // It knows the definitions, and has the rows loaded again.
    Rewritten,
    // It has a definition read from the server.
    Doubted,
  };

  Oracle();
  ~Oracle();

  // Runs statements on the server alone, such as INSERT or SET.
  void prepare(const std::string& sql) { session_.execute(sql); }
  // Fails the test if the parser claims anything that the server does not bear out.
  Outcome run(const std::string& sql);

  const mysql::NativeTable& table(const std::string& name) const;

 private:
  // The values of each column, sorted.
  using Values = std::map<std::pair<TableId, ColumnId>, std::vector<std::string>>;

  mysql_source::Statement statement_for(const std::string& sql);
  Values read_values(const mysql_source::Schema& schema);
  void compare_definitions(const mysql_source::SchemaEdit& edit);
  void compare_values(const Values& before, const mysql_source::SchemaEdit& edit);

  MysqlDatabase database_ = MysqlServer::shared().create_database();
  mysql::Connection session_{database_.url()};
  mysql::Connection catalog_{database_.url()};
  mysql::Connection reader_{database_.url()};
  mysql_source::Charsets charsets_;
  mysql_source::ServerFacts server_;
  mysql_source::NameScope scope_{database_.name()};
  mysql_source::Schema schema_;
  uint64_t statements_ = 0;
};

}  // namespace fanlog::test
