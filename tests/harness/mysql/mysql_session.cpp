#include "tests/harness/mysql/mysql_session.h"

#include <mysql.h>

#include "support/error.h"

namespace fanlog::test {
namespace {

MYSQL* new_handle() {
  // The library's own initialisation on first use is not safe between threads.
  [[maybe_unused]] static const int initialised = mysql_library_init(0, nullptr, nullptr);
  return mysql_init(nullptr);
}

[[noreturn]] void throw_failure(MYSQL* mysql) { throw Error("ERROR {}: {}", mysql_errno(mysql), mysql_error(mysql)); }

}  // namespace

MysqlSession::MysqlSession(const MysqlDatabase& database) : connection_(new_handle(), mysql_close) {
  mysql_optionsv(connection_.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
  if (mysql_real_connect(connection_.get(), "127.0.0.1", "root", nullptr, database.name().c_str(), database.port(),
                         nullptr, CLIENT_MULTI_STATEMENTS) == nullptr) {
    throw_failure(connection_.get());
  }
}

std::vector<MysqlSession::Record> MysqlSession::query(const std::string& statements) {
  MYSQL* mysql = connection_.get();
  if (mysql_real_query(mysql, statements.data(), statements.size()) != 0) throw_failure(mysql);
  std::vector<Record> records;
  while (true) {
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> rows(mysql_store_result(mysql), mysql_free_result);
    if (!rows && mysql_field_count(mysql) != 0) throw_failure(mysql);
    if (rows) records.clear();
    while (MYSQL_ROW row = rows ? mysql_fetch_row(rows.get()) : nullptr) {
      const unsigned long* lengths = mysql_fetch_lengths(rows.get());
      Record& record = records.emplace_back(mysql_num_fields(rows.get()));
      for (size_t i = 0; i < record.size(); ++i) {
        if (row[i] != nullptr) record[i].emplace(row[i], lengths[i]);
      }
    }
    if (mysql_more_results(mysql) == 0) return records;
    if (mysql_next_result(mysql) != 0) throw_failure(mysql);
  }
}

std::string MysqlSession::sql(const std::string& statements) {
  std::string text;
  for (const Record& record : query(statements)) {
    for (const std::optional<std::string>& value : record) text += value.value_or("") + '|';
    text.back() = '\n';
  }
  if (!text.empty()) text.pop_back();
  return text;
}

std::string backquoted(std::string_view name) {
  std::string quoted = "`";
  for (const char letter : name) quoted.append(letter == '`' ? 2 : 1, letter);
  return quoted + '`';
}

}  // namespace fanlog::test
