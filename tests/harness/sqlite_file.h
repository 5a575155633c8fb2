#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <utility>

struct sqlite3_stmt;

namespace fanlog::test {

// The address of a SQLite database. Each call opens it anew, as another program would.
class SqliteFile {
 public:
  explicit SqliteFile(std::filesystem::path path) : path_(std::move(path)) {}

  std::string url() const { return "sqlite:" + path_.string(); }
  // Runs the statements and returns their rows as psql prints them. Throws at the first error.
  std::string sql(const std::string& statements) const;
  void for_each_row(const std::string& statements, const std::function<void(sqlite3_stmt*)>& visit) const;

 private:
  std::filesystem::path path_;
};

// The value's bytes, or its text if it is a number. NULL is empty.
std::string bytes_of(sqlite3_stmt* row, int column);

}  // namespace fanlog::test
