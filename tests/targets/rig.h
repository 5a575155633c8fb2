#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sink/target/database_target.h"
#include "support/postgres/connection.h"
#include "tests/batch/row_model.h"
#include "tests/harness/mysql/mysql_session.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {

enum class Kind { Postgres, Sqlite, Mysql };

// An empty target database, and a source from which the definitions of its tables come.
class Rig {
 public:
  explicit Rig(Kind kind, PostgresServer& server = PostgresServer::shared());

  TargetOptions options(const std::string& sink = "till") const;
  std::unique_ptr<DatabaseTarget> open(const std::string& sink = "till") const;
  // Opened on first use.
  DatabaseTarget& target();
  // Drops the open target with its transaction, as a kill would.
  void close() { target_.reset(); }
  void transaction(const std::function<void(DatabaseTarget&)>& work);

  // Runs `ddl` on the source, and takes the shape that results.
  void define(const std::string& ddl);
  // The same, and then gives the target that shape.
  void create(const std::string& ddl);
  const Shape& shape() const { return shape_; }
  const TableView& view(const std::string& table = "t") const;

  // In a transaction of its own.
  Drift apply(const Script& script, const std::string& table = "t");
  void load_rows(const std::vector<Cells>& rows, const std::string& table = "t");

  // What another user of the target gets from `sql`, sorted.
  std::vector<Cells> query(const std::string& sql);
  std::vector<Cells> rows(const std::string& table = "t") { return query("select * from " + table); }
  // The source's rows as it would send them, sorted.
  std::vector<Cells> source_query(const std::string& sql);
  const Database& database() const { return *database_; }

 private:
  TempDir folder_;
  Database source_database_;
  std::optional<pg::Connection> source_;
  // Only of a PostgreSQL target.
  std::optional<Database> database_;
  std::optional<pg::Connection> reader_;
  // Only of a MySQL target. Its reader takes quotes and backslashes as standard SQL does.
  std::optional<MysqlDatabase> mysql_database_;
  std::optional<MysqlSession> mysql_reader_;
  Shape shape_;
  std::unique_ptr<DatabaseTarget> target_;
};

}  // namespace fanlog::test
