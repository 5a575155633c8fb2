#include "sink/sqlite/database.h"

#include <sqlite3.h>

#include <thread>
#include <utility>

#include "sink/sqlite/file_locks.h"
#include "sink/target/observer.h"
#include "support/error.h"

namespace fanlog::sqlite {
namespace {

constexpr std::chrono::seconds kBusyPatience{5};
// The nap is short, to catch the gap between two transactions of another sink.
constexpr std::chrono::microseconds kBusyNap{500};
constexpr std::chrono::milliseconds kBusyNoticeInterval{750};
constexpr int kStepsBetweenInterrupts = 10'000'000;

// SQLite takes a null pointer for NULL, and an empty view may have one.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Statement(Database& database, std::string_view sql) : database_(&database) {
  sqlite3_stmt* prepared = nullptr;
  checked(sqlite3_prepare_v2(database.connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared, nullptr));
  statement_.reset(prepared);
}

Statement& Statement::checked(int code) {
  if (code != SQLITE_OK) database_->fail(code);
  return *this;
}

Statement& Statement::bind(int parameter, const Value& value) {
  switch (value.storage) {
    case Storage::Integer:
      return bind_integer(parameter, value.integer);
    case Storage::Real:
      return checked(sqlite3_bind_double(statement_.get(), parameter, value.real));
    case Storage::Text:
      return bind_text(parameter, value.bytes);
    case Storage::Blob:
      return bind_blob(parameter, value.bytes);
    default:
      return checked(sqlite3_bind_null(statement_.get(), parameter));
  }
}

Statement& Statement::bind_integer(int parameter, int64_t value) {
  return checked(sqlite3_bind_int64(statement_.get(), parameter, value));
}

Statement& Statement::bind_text(int parameter, std::string_view text) {
  return checked(
      sqlite3_bind_text64(statement_.get(), parameter, data_of(text), text.size(), SQLITE_STATIC, SQLITE_UTF8));
}

Statement& Statement::bind_blob(int parameter, std::string_view bytes) {
  return checked(sqlite3_bind_blob64(statement_.get(), parameter, data_of(bytes), bytes.size(), SQLITE_STATIC));
}

bool Statement::next() {
  if (sqlite3_step(statement_.get()) == SQLITE_ROW) return true;
  reset();
  return false;
}

// A reset reports the failure of the last step.
void Statement::reset() { checked(sqlite3_reset(statement_.get())); }

int64_t Statement::run() {
  FANLOG_ASSERT(!next());
  return sqlite3_changes64(database_->connection_.get());
}

int Statement::columns() const { return sqlite3_column_count(statement_.get()); }

std::string Statement::name(int column) const {
  const char* text = sqlite3_column_name(statement_.get(), column);
  if (text == nullptr) database_->fail(SQLITE_NOMEM);
  return text;
}

Value Statement::value(int column) const {
  const int type = sqlite3_column_type(statement_.get(), column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return Value::of_integer(integer(column));
  if (type == SQLITE_FLOAT) return Value::of_real(sqlite3_column_double(statement_.get(), column));
  // A file that another program made may keep its text in UTF-16, which only sqlite3_column_text converts.
  const void* data = type == SQLITE_TEXT ? sqlite3_column_text(statement_.get(), column)
                                         : sqlite3_column_blob(statement_.get(), column);
  const auto size = static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column));
  if (data == nullptr && (type == SQLITE_TEXT || size > 0)) database_->fail(SQLITE_NOMEM);
  return {.storage = type == SQLITE_TEXT ? Storage::Text : Storage::Blob,
          .bytes = {static_cast<const char*>(data), size}};
}

int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string Statement::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_.get(), column));
}

std::string Statement::blob(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return bytes == nullptr ? std::string() : std::string(bytes, sqlite3_column_bytes(statement_.get(), column));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Database::Database(std::string path, Mode mode, std::function<bool()> interrupted, TargetObserver* observer)
    : path_(std::move(path)), interrupted_(std::move(interrupted)), observer_(observer) {
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (mode == Mode::Create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path_.c_str(), &opened, flags, nullptr);
  connection_.reset(opened);
  if (code != SQLITE_OK) fail(code);
  sqlite3_busy_handler(
      opened, [](void* self, int attempts) { return static_cast<Database*>(self)->keep_waiting(attempts) ? 1 : 0; },
      this);
  sqlite3_progress_handler(
      opened, kStepsBetweenInterrupts, [](void* self) { return static_cast<Database*>(self)->interrupted_() ? 1 : 0; },
      this);
  // Triggers and foreign keys are turned off, and so are double-quoted strings (DQS), with which the quoted name of a
  // missing column would be read as a string.
  for (const int feature : {SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_ENABLE_FKEY, SQLITE_DBCONFIG_DQS_DDL,
                            SQLITE_DBCONFIG_DQS_DML}) {
    sqlite3_db_config(opened, feature, 0, nullptr);
  }
}

bool Database::keep_waiting(int attempts) {
  const auto now = std::chrono::steady_clock::now();
  if (attempts == 0) {
    busy_since_ = now;
    next_notice_ = now + kBusyNoticeInterval;
  }
  if (!may_wait_ || now - busy_since_ > kBusyPatience || interrupted_()) return false;
  if (observer_ != nullptr && now >= next_notice_) {
    next_notice_ = now + kBusyNoticeInterval;
    report_wait();
  }
  std::this_thread::sleep_for(kBusyNap);
  return true;
}

void Database::report_wait() const {
  LockWait wait{.lock = "the write lock of " + path_};
  const std::optional<ByteLock> lock = find_byte_lock(path_, kWriteLockByte);
  if (lock && lock->holder) wait.holders.push_back(*lock->holder);
  observer_->on_lock_wait(std::move(wait), "");
}

void Database::execute(const std::string& sql) {
  const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

int64_t Database::integer(const std::string& sql) {
  Statement query(*this, sql);
  return query.next() ? query.integer(0) : 0;
}

std::vector<std::string> Database::texts(const std::string& sql) {
  std::vector<std::string> result;
  for (Statement query(*this, sql); query.next();) result.push_back(query.text(0));
  return result;
}

bool Database::compiles(const std::string& sql, Quoting quoting) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_DQS_DDL, quoting == Quoting::Lenient ? 1 : 0, nullptr);
  sqlite3_stmt* prepared = nullptr;
  const int code = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr);
  sqlite3_finalize(prepared);
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_DQS_DDL, 0, nullptr);
  if (code != SQLITE_OK && code != SQLITE_ERROR) fail(code);
  return code == SQLITE_OK;
}

void Database::use_write_ahead_log() {
  // Changing the mode does not wait for a lock by itself, and sinks that share a new file start together.
  const std::string sql = "PRAGMA journal_mode = WAL";
  const auto deadline = std::chrono::steady_clock::now() + kBusyPatience;
  int code = SQLITE_OK;
  while ((code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr)) != SQLITE_OK) {
    if (code != SQLITE_BUSY || std::chrono::steady_clock::now() > deadline || !keep_waiting(0)) fail(code);
  }
  if (texts(sql).at(0) != "wal")
    throw Error(Remedy("Put it on a local disk"), "{} cannot use a write-ahead log", path_);
  // The cache has 64 MiB. The WAL's file is cut back to 320 MiB, a little more than it holds when it is full.
  execute(
      "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -65536;"
      "PRAGMA journal_size_limit = 335544320");
  page_bytes_ = static_cast<uint64_t>(integer("PRAGMA page_size"));
  sqlite3_wal_hook(
      connection_.get(),
      [](void* self, sqlite3* /*connection*/, const char* /*schema*/, int frames) {
        static_cast<Database*>(self)->wal_frames_ = frames;
        return SQLITE_OK;
      },
      this);
}

// SQLite's own wait is for one slot at a time, which new readers can take over and keep busy for ever.
Database::Checkpoint Database::restart_wal(bool truncates) {
  Checkpoint state;
  may_wait_ = false;
  const int code = sqlite3_wal_checkpoint_v2(connection_.get(), "main",
                                             truncates ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_RESTART,
                                             &state.frames, &state.copied);
  may_wait_ = true;
  state.is_busy = code == SQLITE_BUSY;
  if (code == SQLITE_OK) wal_frames_ = 0;
  return state;
}

// The marks are 32-bit integers from byte 100 of the -shm file, whose first 32 KiB SQLite has mapped.
uint32_t Database::read_mark(int slot) const {
  constexpr int kRegionBytes = 32768;
  constexpr int kFirstMark = 25;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  volatile void* region = nullptr;
  if (file->pMethods->xShmMap(file, 0, kRegionBytes, 0, &region) != SQLITE_OK || region == nullptr) return UINT32_MAX;
  return static_cast<volatile uint32_t*>(region)[kFirstMark + slot];
}

void Database::begin() {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved != 0) throw Unavailable("{} was moved or deleted while it was open", path_);
  execute("BEGIN IMMEDIATE");
}

// A checkpoint would sync too, but a reader can keep it from doing anything. The main file is synced in case another
// program has checkpointed without that. SQLite's own handles are used, as closing another would drop its locks.
void Database::sync() {
  for (const int pointer : {SQLITE_FCNTL_JOURNAL_POINTER, SQLITE_FCNTL_FILE_POINTER}) {
    sqlite3_file* file = nullptr;
    sqlite3_file_control(connection_.get(), "main", pointer, static_cast<void*>(&file));
    FANLOG_ASSERT(file != nullptr && file->pMethods != nullptr);
    if (file->pMethods->xSync(file, SQLITE_SYNC_FULL) != SQLITE_OK) {
      throw Unavailable(Remedy("Check its disk"), "cannot sync {}", path_);
    }
  }
}

void Database::fail(int code) const {
  const std::string reason =
      sqlite3_errcode(connection_.get()) == code ? sqlite3_errmsg(connection_.get()) : sqlite3_errstr(code);
  switch (code) {
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
      throw LockBusy(Remedy("End its transaction"), "{} is locked by another program", path_);
    case SQLITE_INTERRUPT:
      throw Unavailable("work on {} was interrupted", path_);
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      throw Unavailable(Remedy("Check its disk, folder and permissions"), "{}: {}", path_, reason);
    case SQLITE_NOTADB:
    case SQLITE_CORRUPT:
      throw Error(Remedy("Move it away, or choose another `target`"), "{}: {}", path_, reason);
    case SQLITE_ERROR:
      // The sink's statements are well formed, so this is a table or a column that is missing or in the way.
      throw Mismatch("{}", reason);
    default:
      throw Error("{}", reason);
  }
}

}  // namespace fanlog::sqlite
