#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

// The SQLite wrapper. A file that is busy, full or out of reach throws Unavailable; any other failure is an Error.
namespace fanlog::sqlite {

class Database;

// A prepared statement. Parameters count from 1 and columns from 0. Bound bytes are not copied, and must last until
// the statement has run.
class Statement {
 public:
  Statement() = default;
  Statement(Database& database, std::string_view sql);

  explicit operator bool() const { return statement_ != nullptr; }

  Statement& bind_null(int parameter);
  Statement& bind_integer(int parameter, int64_t value);
  Statement& bind_real(int parameter, double value);
  Statement& bind_text(int parameter, std::string_view text);
  Statement& bind_blob(int parameter, std::string_view bytes);

  // Moves to the next row. After the last one, the statement can run again.
  bool next();
  // Lets it run again before the last row.
  void reset();
  // Runs an INSERT, UPDATE or DELETE, and returns how many rows it touched.
  int64_t run();

  enum class Storage { Null, Integer, Real, Text, Blob };
  Storage storage(int column) const;
  int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;
  std::string blob(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  Statement& checked(int code);

  Database* database_ = nullptr;
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

// A connection on which triggers and foreign keys stay quiet. For one thread at a time.
class Database {
 public:
  enum class Mode { Create, Existing };

  // `interrupted` is asked during long waits and statements. True throws Unavailable.
  Database(std::string path, Mode mode, std::function<bool()> interrupted);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const std::string& path() const { return path_; }

  // Any number of statements.
  void execute(const std::string& sql);
  // The first column of the first row; 0 if there is none.
  int64_t integer(const std::string& sql);
  // The first column of every row.
  std::vector<std::string> texts(const std::string& sql);

  void use_write_ahead_log();
  // Takes the write lock.
  void begin();
  // Makes every commit durable, whatever readers there are.
  void sync();

 private:
  friend class Statement;
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  bool keep_waiting(int attempts);
  [[noreturn]] void fail(int code) const;

  std::string path_;
  std::function<bool()> interrupted_;
  std::chrono::steady_clock::time_point busy_since_;
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace fanlog::sqlite
