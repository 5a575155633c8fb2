#include "tests/targets/rig.h"

#include <sqlite3.h>

#include "origin/postgres/catalog/capture.h"
#include "sink/mysql/mysql_target.h"
#include "sink/postgres/postgres_target.h"
#include "sink/sqlite/sqlite_target.h"

namespace fanlog::test {
namespace {

std::vector<Cells> query_postgres(pg::Connection& connection, const std::string& sql) {
  const pg::Result result = connection.execute("set local search_path = public; " + sql);
  std::vector<Cells> rows;
  for (int row = 0; row < result.rows(); ++row) {
    Cells& cells = rows.emplace_back();
    for (int column = 0; column < result.columns(); ++column) {
      cells.push_back(result.is_null(row, column) ? kNull : result.string(row, column));
    }
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

std::vector<Cells> query_sqlite(const std::string& file, const std::string& sql) {
  sqlite3* handle = nullptr;
  sqlite3_open(file.c_str(), &handle);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> closer(handle, sqlite3_close);
  const auto add_row = [](void* out, int count, char** values, char**) {
    Cells& cells = static_cast<std::vector<Cells>*>(out)->emplace_back();
    for (int column = 0; column < count; ++column) cells.push_back(values[column] == nullptr ? kNull : values[column]);
    return 0;
  };
  std::vector<Cells> rows;
  if (sqlite3_exec(handle, sql.c_str(), add_row, &rows, nullptr) != SQLITE_OK) {
    throw Error("{}", sqlite3_errmsg(handle));
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

std::vector<Cells> query_mysql(MysqlSession& session, const std::string& sql) {
  std::vector<Cells> rows;
  for (const MysqlSession::Record& record : session.query(sql)) {
    Cells& cells = rows.emplace_back();
    for (const std::optional<std::string>& value : record) cells.push_back(value.value_or(kNull));
  }
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace

Rig::Rig(Kind kind, PostgresServer& server)
    : source_database_(PostgresServer::shared().create_database()), source_(source_database_.url()) {
  pg_source::catalog::install(*source_);
  if (kind == Kind::Postgres) database_ = server.create_database();
  if (kind != Kind::Mysql) return;
  mysql_database_ = MysqlServer::shared().create_database();
  mysql_reader_.emplace(*mysql_database_).query("set sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,NO_BACKSLASH_ESCAPES'");
}

TargetOptions Rig::options(const std::string& sink) const {
  if (mysql_database_) return {.url = mysql_database_->url(), .sink = sink};
  return {.url = database_ ? database_->url() : "sqlite:" + (folder_.path() / "target.db").string(), .sink = sink};
}

std::unique_ptr<DatabaseTarget> Rig::open(const std::string& sink) const {
  if (mysql_database_) return open_mysql_target(options(sink));
  return database_ ? open_postgres_target(options(sink)) : open_sqlite_target(options(sink));
}

DatabaseTarget& Rig::target() {
  if (!target_) target_ = open();
  return *target_;
}

void Rig::transaction(const std::function<void(DatabaseTarget&)>& work) {
  try {
    target().begin();
    work(target());
    target().commit();
  } catch (...) {
    close();
    throw;
  }
}

void Rig::define(const std::string& ddl) {
  source_query(ddl);
  Catalog catalog = shape_.catalog;
  catalog.apply(catalog.refine(pg_source::catalog::describe(*source_)));
  shape_ = project(catalog, {}, {});
}

void Rig::create(const std::string& ddl) {
  define(ddl);
  transaction([&](DatabaseTarget& target) { target.reshape(shape_, {}); });
}

const TableView& Rig::view(const std::string& table) const {
  for (const auto& [id, view] : shape_.tables) {
    if (view->name.name == table) return *view;
  }
  throw Error("the shape has no table {}", table);
}

Drift Rig::apply(const Script& script, const std::string& table) {
  Drift drift;
  transaction([&](DatabaseTarget& target) { drift = target.apply(view(table), script.changes()); });
  return drift;
}

void Rig::load_rows(const std::vector<Cells>& rows, const std::string& table) {
  Script bytes;
  std::vector<Row> packed;
  packed.reserve(rows.size());
  for (const Cells& row : rows) packed.push_back(bytes.pack(row));
  transaction([&](DatabaseTarget& target) { target.load_rows(view(table), packed); });
}

std::vector<Cells> Rig::query(const std::string& sql) {
  if (mysql_reader_) return query_mysql(*mysql_reader_, sql);
  if (!database_) return query_sqlite(folder_.path() / "target.db", sql);
  if (!reader_) reader_.emplace(database_->url());
  return query_postgres(*reader_, sql);
}

std::vector<Cells> Rig::source_query(const std::string& sql) { return query_postgres(*source_, sql); }

}  // namespace fanlog::test
