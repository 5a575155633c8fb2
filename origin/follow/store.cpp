#include "origin/follow/store.h"

#include <leveldb/cache.h>
#include <leveldb/db.h>
#include <leveldb/filter_policy.h>
#include <leveldb/write_batch.h>

#include "origin/follow/leveldb_env.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

// The store's memory is two write buffers, the cache, and the index and filter of each open file.
constexpr size_t kMemoryTableBytes = size_t{16} << 20U;
constexpr size_t kCacheBytes = size_t{32} << 20U;
constexpr size_t kFileBytes = size_t{8} << 20U;
constexpr int kMostOpenFiles = 112;
// A look-up reads, checks and unpacks one block.
constexpr size_t kBlockBytes = 2048;
constexpr int kFilterBitsPerKey = 8;

constexpr size_t kMostEntriesTaken = 1024;
constexpr size_t kMostBytesTaken = size_t{256} << 10U;
// LevelDB's files count only through this one.
constexpr const char* kRootFile = "CURRENT";

leveldb::Slice slice(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

leveldb::ReadOptions reading(const leveldb::Snapshot* snapshot) {
  leveldb::ReadOptions options;
  options.verify_checksums = true;
  options.snapshot = snapshot;
  return options;
}

}  // namespace

void StoreChanges::set(std::string_view key, StoredValue value) {
  entries_.insert_or_assign(keep(key), value ? StoredValue(keep(*value)) : std::nullopt);
}

void StoreChanges::clear() {
  entries_.clear();
  memory_.release();
}

std::string_view StoreChanges::keep(std::string_view bytes) {
  if (bytes.empty()) return "";
  char* const copy = static_cast<char*>(memory_.allocate(bytes.size(), 1));
  return {copy, bytes.copy(copy, bytes.size())};
}

struct Store::Database {
  void require(const leveldb::Status& status) const {
    if (status.ok()) return;
    if (status.IsCorruption()) log::or_die([&] { disk.remove(folder / kRootFile); });
    const std::string reason =
        fmt::format("cannot use the rows that the origin keeps in {}: {}. {}", folder.string(), status.ToString(),
                    status.IsCorruption() ? "Start the origin again, and it reads them anew from the source"
                                          : "Mend the disk, and start the origin again");
    log::die(reason);
    throw Error("{}", reason);
  }

  bool get(std::string_view key, std::string& value, const leveldb::Snapshot* snapshot) const {
    const leveldb::Status status = db->Get(reading(snapshot), slice(key), &value);
    if (!status.IsNotFound()) require(status);
    return status.ok();
  }

  std::vector<StoreEntry> take(KeyRange& range, const leveldb::Snapshot* snapshot) const {
    std::vector<StoreEntry> entries;
    if (range.first >= range.end) return entries;
    leveldb::ReadOptions options = reading(snapshot);
    // A snapshot is read from end to end, which would push all else out of the cache.
    options.fill_cache = snapshot == nullptr;
    const std::unique_ptr<leveldb::Iterator> cursor(db->NewIterator(options));
    size_t bytes = 0;
    cursor->Seek(range.first);
    range.first = range.end;
    for (; cursor->Valid() && cursor->key().compare(range.end) < 0; cursor->Next()) {
      if (entries.size() == kMostEntriesTaken || bytes >= kMostBytesTaken) {
        range.first = cursor->key().ToString();
        break;
      }
      bytes += cursor->key().size() + cursor->value().size();
      entries.push_back({cursor->key().ToString(), cursor->value().ToString()});
    }
    require(cursor->status());
    return entries;
  }

  FileSystem& disk;
  const std::filesystem::path folder;
  const std::unique_ptr<leveldb::Env> env;
  const std::unique_ptr<leveldb::Cache> cache{leveldb::NewLRUCache(kCacheBytes)};
  const std::unique_ptr<const leveldb::FilterPolicy> filter{leveldb::NewBloomFilterPolicy(kFilterBitsPerKey)};
  std::unique_ptr<leveldb::DB> db;
};

class Store::Frozen final : public StoreReader {
 public:
  explicit Frozen(std::shared_ptr<Store> store)
      : store_(std::move(store)), snapshot_(store_->database_->db->GetSnapshot()) {}
  Frozen(const Frozen&) = delete;
  Frozen& operator=(const Frozen&) = delete;
  ~Frozen() override { store_->database_->db->ReleaseSnapshot(snapshot_); }

  bool get(std::string_view key, std::string& value) override { return store_->database_->get(key, value, snapshot_); }
  std::vector<StoreEntry> take(KeyRange& range) override { return store_->database_->take(range, snapshot_); }

 private:
  const std::shared_ptr<Store> store_;
  const leveldb::Snapshot* const snapshot_;
};

Store::Store(FileSystem& disk, std::filesystem::path folder, std::function<bool()> await_room)
    : database_(new Database{disk, std::move(folder), make_leveldb_env(disk, std::move(await_room))}) {
  leveldb::Options options;
  options.create_if_missing = !exists(disk, database_->folder);
  // LevelDB would take the logs of a store that has lost its root for its own.
  if (options.create_if_missing) remove(disk, database_->folder);
  // Otherwise it would pass over a damaged part of its log in silence.
  options.paranoid_checks = true;
  options.env = database_->env.get();
  options.write_buffer_size = kMemoryTableBytes;
  options.block_cache = database_->cache.get();
  options.block_size = kBlockBytes;
  options.max_file_size = kFileBytes;
  options.max_open_files = kMostOpenFiles;
  options.filter_policy = database_->filter.get();
  leveldb::DB* db = nullptr;
  const leveldb::Status status = leveldb::DB::Open(options, database_->folder, &db);
  database_->db.reset(db);
  if (!status.ok()) throw Error("{}", status.ToString());
}

Store::~Store() = default;

bool Store::exists(FileSystem& disk, const std::filesystem::path& folder) {
  return disk.open(folder / kRootFile) != nullptr;
}

void Store::remove(FileSystem& disk, const std::filesystem::path& folder) {
  if (exists(disk, folder)) {
    disk.remove(folder / kRootFile);
    disk.sync_folder(folder);
  }
  disk.remove(folder);
}

bool Store::get(std::string_view key, std::string& value) { return database_->get(key, value, nullptr); }

std::vector<StoreEntry> Store::take(KeyRange& range) { return database_->take(range, nullptr); }

void Store::write(const StoreChanges& changes, Sync sync) {
  leveldb::WriteBatch batch;
  for (const auto& [key, value] : changes.entries())
    value ? batch.Put(slice(key), slice(*value)) : batch.Delete(slice(key));
  leveldb::WriteOptions options;
  options.sync = sync == Sync::Yes;
  database_->require(database_->db->Write(options, &batch));
}

bool Store::erase(KeyRange range, const std::stop_token& stop) {
  const KeyRange whole = range;
  size_t rounds = 0;
  for (; range.first < range.end; ++rounds) {
    if (stop.stop_requested()) return false;
    leveldb::WriteBatch batch;
    for (const StoreEntry& entry : take(range)) batch.Delete(entry.key);
    database_->require(database_->db->Write({}, &batch));
  }
  // A few entries are not worth rewriting files for.
  if (rounds > 1) {
    const leveldb::Slice first = whole.first;
    const leveldb::Slice end = whole.end;
    database_->db->CompactRange(&first, &end);
  }
  return true;
}

std::unique_ptr<StoreReader> Store::snapshot() { return std::make_unique<Frozen>(shared_from_this()); }

}  // namespace fanlog
