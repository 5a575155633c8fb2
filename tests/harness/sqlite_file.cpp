#include "tests/harness/sqlite_file.h"

#include <sqlite3.h>

#include <memory>
#include <vector>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::test {

std::string bytes_of(sqlite3_stmt* row, int column) {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row, column));
  return bytes == nullptr ? "" : std::string(bytes, static_cast<size_t>(sqlite3_column_bytes(row, column)));
}

std::string SqliteFile::sql(const std::string& statements) const {
  std::vector<std::string> lines;
  for_each_row(statements, [&](sqlite3_stmt* row) {
    std::vector<std::string> values;
    for (int column = 0; column < sqlite3_column_count(row); ++column) values.push_back(bytes_of(row, column));
    lines.push_back(join(values, "|"));
  });
  return join(lines, "\n");
}

void SqliteFile::for_each_row(const std::string& statements, const std::function<void(sqlite3_stmt*)>& visit) const {
  constexpr int kBusyMilliseconds = 10'000;
  sqlite3* opened = nullptr;
  const int opening = sqlite3_open(path_.c_str(), &opened);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> database(opened, sqlite3_close);
  const auto require = [&](bool good) {
    if (!good) throw Error("{}: {}", path_.filename().string(), sqlite3_errmsg(opened));
  };
  require(opening == SQLITE_OK);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);

  for (const char* rest = statements.c_str(); *rest != '\0';) {
    sqlite3_stmt* prepared = nullptr;
    require(sqlite3_prepare_v2(opened, rest, -1, &prepared, &rest) == SQLITE_OK);
    if (prepared == nullptr) continue;
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
    int stepped = sqlite3_step(prepared);
    for (; stepped == SQLITE_ROW; stepped = sqlite3_step(prepared)) visit(prepared);
    require(stepped == SQLITE_DONE);
  }
}

}  // namespace fanlog::test
