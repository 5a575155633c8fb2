#include "tests/simulation/fakes/memory_disk.h"

#include <algorithm>
#include <utility>

#include "support/runtime/disk_full.h"

namespace fanlog::test {
namespace {

using Contents = MemoryDisk::Contents;
using Path = FileSystem::Path;

// Small, so that small frames span several.
constexpr size_t kPageBytes = 256;

void touch(Contents& file, size_t from, size_t to) {
  for (size_t page = from / kPageBytes; page * kPageBytes < to; ++page) file.dirty.insert(page);
}

void resize(Contents& file, size_t size) {
  touch(file, std::min(size, file.now.size()), std::max(size, file.now.size()));
  file.now.resize(size);
}

void store(Contents& file, size_t from, size_t to) {
  to = std::min(to, file.now.size());
  if (from >= to) return;
  if (file.stored.size() < to) file.stored.resize(to);
  file.stored.replace(from, to - from, file.now, from, to - from);
}

void store_page(Contents& file, size_t page) { store(file, page * kPageBytes, (page + 1) * kPageBytes); }

void tear_file(Contents& file, std::mt19937& random, unsigned percent_kept) {
  for (const size_t page : file.dirty) {
    if (random() % 100 < percent_kept) {
      store_page(file, page);
    } else if (random() % 2 == 0) {
      const size_t start = page * kPageBytes;
      const size_t tear = start + random() % kPageBytes;
      random() % 2 == 0 ? store(file, start, tear) : store(file, tear, start + kPageBytes);
    }
  }
  if (!file.dirty.empty() && random() % 100 < percent_kept) file.stored.resize(file.now.size());
  file.dirty.clear();
  file.now = file.stored;
}

// A rename within a folder is atomic: it leaves the old name or the new, never both.
void tear_folder(Contents& folder, std::mt19937& random) {
  Contents::Entries& stored = folder.stored_entries;
  for (const auto& entry : folder.entries) {
    if (random() % 2 == 0) continue;
    std::erase_if(stored, [&](const auto& old) { return old.second == entry.second; });
    stored[entry.first] = entry.second;
  }
  std::erase_if(stored, [&](const auto& old) {
    const auto is_it = [&](const auto& entry) { return entry.second == old.second; };
    return std::none_of(folder.entries.begin(), folder.entries.end(), is_it) && random() % 2 == 0 &&
           !old.second->is_replaced;
  });
  folder.entries = stored;
}

// A folder is visited before what it holds.
template <typename Visit>
void walk(Contents& top, const Visit& visit) {
  visit(top);
  for (const auto& [name, entry] : top.entries) walk(*entry, visit);
}

void collect_files(const Contents& top, const Path& path, std::vector<Path>& files) {
  if (!top.is_folder) files.push_back(path);
  for (const auto& [name, entry] : top.entries) collect_files(*entry, path / name, files);
}

using Copies = std::map<const Contents*, std::shared_ptr<Contents>>;

// A file that has one name in the cache and another on the medium stays one file.
std::shared_ptr<Contents> copy_of(const std::shared_ptr<Contents>& original, Copies& copies) {
  std::shared_ptr<Contents>& copy = copies[original.get()];
  if (copy) return copy;
  copy = std::make_shared<Contents>(*original);
  for (auto& [name, entry] : copy->entries) entry = copy_of(entry, copies);
  for (auto& [name, entry] : copy->stored_entries) entry = copy_of(entry, copies);
  return copy;
}

void empty_out(Contents& folder) {
  for (const auto& [name, entry] : folder.entries) empty_out(*entry);
  folder.entries.clear();
}

}  // namespace

class MemoryDisk::Handle final : public File {
 public:
  Handle(MemoryDisk& disk, Path path, std::shared_ptr<Contents> file)
      : disk_(disk), path_(std::move(path)), file_(std::move(file)) {}

  uint64_t size() const override { return file_->now.size(); }

  std::string read(uint64_t offset, size_t count) const override {
    std::string bytes = file_->now.substr(std::min(offset, size()), count);
    disk_.bytes_read += bytes.size();
    return bytes;
  }

  void write(uint64_t offset, std::string_view bytes) override {
    disk_.count_change();
    const uint64_t end = offset + bytes.size();
    const uint64_t fits = end <= size() ? end : size() + std::min(end - size(), room());
    if (fits > size()) resize(*file_, fits);
    if (fits > offset) file_->now.replace(offset, fits - offset, bytes.substr(0, fits - offset));
    touch(*file_, offset, fits);
    if (disk_.clock != nullptr) file_->written_at = disk_.clock->wall_time();
    if (fits < end) throw DiskFull("cannot write {}: No space left on device", path_.native());
  }

  void truncate(uint64_t bytes) override {
    disk_.count_change();
    resize(*file_, bytes);
  }

  void sync() override {
    disk_.count_change();
    if (disk_.skips_sync(path_)) return;
    const std::set<size_t> pages = std::exchange(file_->dirty, {});
    if (disk_.syncs_fail) throw Error("cannot sync {}: Input/output error", path_.native());
    for (const size_t page : pages) store_page(*file_, page);
    file_->stored.resize(size());
    if (const auto meanwhile = std::exchange(disk_.during_sync, nullptr)) meanwhile();
  }

  bool try_lock() override { return true; }

 private:
  uint64_t room() const { return disk_.capacity - std::min(disk_.capacity, disk_.used_bytes()); }

  MemoryDisk& disk_;
  const Path path_;
  const std::shared_ptr<Contents> file_;
};

std::shared_ptr<Contents> MemoryDisk::find(const Path& path) const {
  const std::shared_ptr<Contents>* found = &root_;
  for (const Path& name : path) {
    if (name.native() == "/") continue;
    const auto entry = (*found)->entries.find(name.native());
    if (entry == (*found)->entries.end()) return nullptr;
    found = &entry->second;
  }
  return *found;
}

Contents& MemoryDisk::folder_at(const Path& path) const {
  const std::shared_ptr<Contents> found = find(path);
  if (!found || !found->is_folder) throw Error("there is no folder {}", path.native());
  return *found;
}

Contents& MemoryDisk::contents(const Path& path) { return *folder_at(path.parent_path()).entries.at(path.filename()); }

void MemoryDisk::count_change() {
  if (!root_aside_ && --changes_until_crash == 0) crash();
}

void MemoryDisk::set_aside() {
  Copies copies;
  root_aside_ = copy_of(root_, copies);
}

void MemoryDisk::bring_back() { root_ = std::exchange(root_aside_, nullptr); }

std::unique_ptr<File> MemoryDisk::open(const Path& path) {
  std::shared_ptr<Contents> file = find(path);
  return file ? std::make_unique<Handle>(*this, path, std::move(file)) : nullptr;
}

std::unique_ptr<File> MemoryDisk::create(const Path& path) {
  count_change();
  std::shared_ptr<Contents>& file = folder_at(path.parent_path()).entries[path.filename()];
  if (!file) file = std::make_shared<Contents>();
  resize(*file, 0);
  return std::make_unique<Handle>(*this, path, file);
}

void MemoryDisk::rename(const Path& from, const Path& to) {
  count_change();
  Contents& destination = folder_at(to.parent_path());
  const auto moved = folder_at(from.parent_path()).entries.extract(from.filename());
  if (!moved) throw Error("cannot rename {}: it is not there", from.native());
  const std::shared_ptr<Contents> replaced = std::exchange(destination.entries[to.filename()], moved.mapped());
  if (replaced) replaced->is_replaced = true;
}

void MemoryDisk::remove(const Path& path) {
  count_change();
  const std::shared_ptr<Contents> removed = find(path);
  if (!removed) return;
  empty_out(*removed);
  folder_at(path.parent_path()).entries.erase(path.filename());
}

void MemoryDisk::make_folder(const Path& path) {
  if (find(path)) return;
  make_folder(path.parent_path());
  count_change();
  Contents& parent = folder_at(path.parent_path());
  parent.stored_entries[path.filename()] = parent.entries[path.filename()] =
      std::make_shared<Contents>(Contents{.is_folder = true});
}

std::vector<FolderEntry> MemoryDisk::list(const Path& folder) {
  std::vector<FolderEntry> entries;
  for (const auto& [name, entry] : folder_at(folder).entries) {
    entries.push_back({name, entry->now.size(), entry->written_at});
  }
  return entries;
}

void MemoryDisk::sync_folder(const Path& folder) {
  count_change();
  if (skips_sync(folder)) return;
  if (syncs_fail) throw Error("cannot sync {}: Input/output error", folder.native());
  Contents& synced = folder_at(folder);
  synced.stored_entries = synced.entries;
}

std::optional<DiskSpace> MemoryDisk::space(const Path& /*folder*/) {
  if (capacity == UINT64_MAX) return std::nullopt;
  return DiskSpace{capacity, capacity - std::min(capacity, used_bytes())};
}

void MemoryDisk::write_back(std::mt19937& random) {
  walk(*root_, [&](Contents& file) {
    for (const size_t page : file.dirty) {
      if (random() % 2 == 0) store_page(file, page);
    }
  });
}

void MemoryDisk::lose_power(std::mt19937& random) {
  const auto percent_kept = static_cast<unsigned>(random() % 5 * 24);
  walk(*root_,
       [&](Contents& each) { each.is_folder ? tear_folder(each, random) : tear_file(each, random, percent_kept); });
}

void MemoryDisk::destroy(const Path& path) {
  Contents& folder = folder_at(path.parent_path());
  folder.entries.erase(path.filename());
  folder.stored_entries.erase(path.filename());
}

std::vector<Path> MemoryDisk::files() const {
  std::vector<Path> files;
  collect_files(*root_, "/", files);
  return files;
}

uint64_t MemoryDisk::used_bytes() const {
  uint64_t bytes = 0;
  walk(*root_, [&](const Contents& file) { bytes += file.now.size(); });
  return bytes;
}

}  // namespace fanlog::test
