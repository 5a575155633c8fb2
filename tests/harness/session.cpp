#include "tests/harness/session.h"

#include <libpq-fe.h>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::test {

Session::Session(const Database& database)
    : connection_(PQconnectdb((database.url() + "?client_encoding=UTF8").c_str()), PQfinish) {
  if (PQstatus(connection_.get()) != CONNECTION_OK) throw Error("{}", PQerrorMessage(connection_.get()));
  PQsetNoticeProcessor(
      connection_.get(), [](void*, const char*) {}, nullptr);
  // A test that blocks has to fail, not hang.
  query("SET statement_timeout = '2min'");
}

std::vector<Session::Record> Session::query(const std::string& statements) {
  const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQexec(connection_.get(), statements.c_str()), PQclear);
  const ExecStatusType status = PQresultStatus(result.get());
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) throw Error("{}", PQerrorMessage(connection_.get()));

  std::vector<Record> records(static_cast<size_t>(PQntuples(result.get())));
  int row = 0;
  for (Record& record : records) {
    for (int column = 0; column < PQnfields(result.get()); ++column) {
      record.emplace_back();
      if (PQgetisnull(result.get(), row, column) == 0) record.back() = PQgetvalue(result.get(), row, column);
    }
    ++row;
  }
  return records;
}

std::string Session::sql(const std::string& statements) {
  std::vector<std::string> lines;
  for (const Record& record : query(statements)) {
    std::vector<std::string> values;
    for (const std::optional<std::string>& value : record) values.push_back(value.value_or(""));
    lines.push_back(join(values, "|"));
  }
  return join(lines, "\n");
}

}  // namespace fanlog::test
