#include "sink/sqlite/checkpointer.h"

#include <atomic>
#include <catch2/catch.hpp>
#include <future>
#include <thread>

#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

constexpr uint64_t kSmallWalBytes = uint64_t{1} << 20U;

struct SmallWal {
  SmallWal() {
    writer.use_write_ahead_log();
    writer.execute("CREATE TABLE t (v BLOB); INSERT INTO t VALUES (NULL)");
  }

  std::unique_ptr<sqlite::Database> begin_read() const {
    auto reader = std::make_unique<sqlite::Database>(path, sqlite::Database::Mode::Existing, [] { return false; });
    reader->execute("BEGIN; SELECT length(v) FROM t");
    return reader;
  }

  // Writes a tenth of a full WAL.
  void commit() {
    writer.execute("UPDATE t SET v = randomblob(100000)");
    if (checkpointer.is_due()) checkpointer.checkpoint();
  }

  uint64_t file_bytes() const { return std::filesystem::file_size(path + "-wal"); }

  TempDir folder;
  std::string path = folder.path() / "small.db";
  sqlite::Database writer{path, sqlite::Database::Mode::Create, [] { return false; }};
  sqlite::Checkpointer checkpointer{writer, kSmallWalBytes};
};

TEST_CASE_METHOD(SmallWal, "the WAL stays bounded though some short read is always open") {
  std::atomic<bool> is_done = false;
  // Each read begins before the last has ended.
  auto readers = std::async(std::launch::async, [&, open = begin_read()]() mutable {
    for (; !is_done; std::this_thread::sleep_for(std::chrono::milliseconds(20))) open = begin_read();
  });
  for (int i = 0; i < 200; ++i) commit();
  is_done = true;
  readers.get();
  CHECK(file_bytes() < 2 * kSmallWalBytes);
}

TEST_CASE_METHOD(SmallWal, "a long reader is named, does not stop the writer, and its WAL is given back") {
  commit();
  std::unique_ptr<sqlite::Database> reader = begin_read();
  CHECK_FALSE(checkpointer.warning());
  for (int i = 0; i < 200; ++i) commit();
  CHECK(file_bytes() > 10 * kSmallWalBytes);
  CHECK_THAT(checkpointer.warning().value_or(""),
             Catch::Contains("small.db-wal has grown to") && Catch::Contains("an audit"));
  reader.reset();
  CHECK_FALSE(checkpointer.warning());
  commit();
  CHECK(file_bytes() < kSmallWalBytes);
}

}  // namespace
}  // namespace fanlog::test
