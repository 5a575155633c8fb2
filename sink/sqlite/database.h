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

namespace fanlog {
class TargetObserver;
}

// The SQLite wrapper. A file that is busy, full or out of reach throws Unavailable; any other failure is an Error.
namespace fanlog::sqlite {

class Database;

enum class Storage { Null, Integer, Real, Text, Blob };

// A value as SQLite stores it. It does not own its bytes.
struct Value {
  Storage storage = Storage::Null;
  int64_t integer = 0;
  double real = 0;
  std::string_view bytes;

  static Value of_integer(int64_t number) { return {.storage = Storage::Integer, .integer = number}; }
  static Value of_real(double number) { return {.storage = Storage::Real, .real = number}; }
  static Value of_text(std::string_view text) { return {.storage = Storage::Text, .bytes = text}; }
  static Value of_blob(std::string_view blob) { return {.storage = Storage::Blob, .bytes = blob}; }
  bool operator==(const Value&) const = default;
};

// A prepared statement. Parameters count from 1 and columns from 0. Bound bytes are not copied, and must last until
// the statement has run.
class Statement {
 public:
  Statement() = default;
  Statement(Database& database, std::string_view sql);

  explicit operator bool() const { return statement_ != nullptr; }

  Statement& bind(int parameter, const Value& value);
  Statement& bind_integer(int parameter, int64_t value);
  Statement& bind_text(int parameter, std::string_view text);
  Statement& bind_blob(int parameter, std::string_view bytes);

  // Moves to the next row. After the last one, the statement can run again.
  bool next();
  // Lets it run again before the last row.
  void reset();
  // Runs an INSERT, UPDATE or DELETE, and returns how many rows it touched.
  int64_t run();

  int columns() const;
  std::string name(int column) const;

  // The result is valid until the statement moves on.
  Value value(int column) const;
  int64_t integer(int column) const;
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

// A connection on which triggers and foreign keys stay quiet. One thread at a time may use it.
class Database {
 public:
  enum class Mode { Create, Existing };
  // Other programs may be lenient, and read a name in double quotes as a string if no column has it.
  enum class Quoting { Strict, Lenient };

  // `interrupted` is asked during long waits and statements. If it says yes, they throw Unavailable. `observer` is told
  // of waits for the write lock.
  Database(std::string path, Mode mode, std::function<bool()> interrupted, TargetObserver* observer = nullptr);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  const std::string& path() const { return path_; }
  bool is_interrupted() const { return interrupted_(); }

  // Runs any number of statements.
  void execute(const std::string& sql);
  // Returns the first column of the first row, or 0 if there is no row.
  int64_t integer(const std::string& sql);
  // Returns the first column of every row.
  std::vector<std::string> texts(const std::string& sql);
  // Whether a statement of DDL is valid for the present schema. It is not run.
  bool compiles(const std::string& sql, Quoting quoting);

  // From then on, SQLite makes no checkpoints by itself. That is left to a Checkpointer.
  void use_write_ahead_log();
  // The size of the WAL's contents after this connection's last commit that wrote.
  uint64_t wal_bytes() const { return static_cast<uint64_t>(wal_frames_) * page_bytes_; }

  struct Checkpoint {
    // Whether a reader or a writer is in the way, so that the WAL cannot start over yet.
    bool is_busy = false;
    int frames = 0;
    int copied = 0;
  };
  // Copies what it can into the main file, between transactions and without waiting, so that the next commit starts the
  // WAL over. A failure is left for the next write to meet.
  Checkpoint restart_wal(bool truncates);
  // How many frames of the WAL the readers of this slot see.
  uint32_t read_mark(int slot) const;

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
  void report_wait() const;
  [[noreturn]] void fail(int code) const;

  std::string path_;
  std::function<bool()> interrupted_;
  TargetObserver* observer_;
  std::chrono::steady_clock::time_point busy_since_;
  std::chrono::steady_clock::time_point next_notice_;
  bool may_wait_ = true;
  int wal_frames_ = 0;
  uint64_t page_bytes_ = 0;
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace fanlog::sqlite
