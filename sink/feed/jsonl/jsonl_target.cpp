// A reader must never see a line that is later taken back or written twice. So a transaction's lines go to the journal
// first, and into the visible file only after their commit is synced there. A start repeats that copy, which puts the
// same bytes in the same places.
#include "sink/feed/jsonl/jsonl_target.h"

#include <unistd.h>

#include <algorithm>

#include "scheme/huge_rows.h"
#include "sink/feed/envelope/json_encoder.h"
#include "sink/feed/jsonl/journal.h"
#include "support/error.h"
#include "support/log.h"

namespace fanlog {
namespace {

namespace fs = std::filesystem;
using jsonl::Journal;

constexpr size_t kBufferBytes = size_t{1} << 20U;
// How far the journal grows between checkpoints.
constexpr uint64_t kJournalBytes = uint64_t{16} << 20U;
const std::string kOwnerRecord = "jsonl/owner";

fs::path folder_of(const TargetOptions& target) { return target.url.substr(target.url.find(':') + 1); }

std::string lines_file_name(uint64_t number) { return fmt::format("{:010}.jsonl", number); }

// Returns an empty name if there is no such file.
std::string newest_lines_file(FileSystem& disk, const fs::path& folder) {
  std::string newest;
  for (const FolderEntry& entry : disk.list(folder)) {
    const bool is_ours = entry.name.size() == lines_file_name(0).size() && entry.name.ends_with(".jsonl") &&
                         entry.name.find_first_not_of("0123456789") == entry.name.find('.');
    if (is_ours) newest = std::max(newest, entry.name);
  }
  return newest;
}

std::unique_ptr<File> lock_lines_folder(FileSystem& disk, const fs::path& folder) {
  disk.make_folder(folder / ".fanlog");
  std::unique_ptr<File> lock = disk.create(folder / ".fanlog/lock");
  if (!lock->try_lock()) throw Unavailable("another sink is writing to {}; stop that one", folder.string());
  return lock;
}

[[noreturn]] void refuse_leftovers(const fs::path& folder) {
  throw Error(Remedy("Move them away, or choose another `target`"),
              "{} holds files of lines that this sink has no record of", folder.string());
}

class LinesOutlet final : public envelope::Outlet {
 public:
  LinesOutlet(const TargetOptions& target, JsonlOptions options)
      : options_(std::move(options)),
        disk_(*options_.disk),
        folder_(folder_of(target)),
        lock_(lock_lines_folder(disk_, folder_)),
        journal_(disk_, folder_ / ".fanlog/journal") {
    journal_.exists() ? recover() : sync_new_folders();
    const std::string newest = newest_lines_file(disk_, folder_);
    if (newest > lines_file_name(number_) || (newest == lines_file_name(number_) && !journal_.exists())) {
      refuse_leftovers(folder_);
    }
    if (const std::string& owner = records_.try_emplace(kOwnerRecord, target.sink).first->second;
        owner != target.sink) {
      throw Error(Remedy("Choose another `target`"), "{} belongs to the sink {}", folder_.string(), owner);
    }
    checkpoint();
  }

  envelope::Records take_records() override { return records_; }
  void begin() override {}
  void await_delivery() override {}

  void commit(const envelope::RecordChanges& changes) override {
    spill();
    const uint64_t start = committed_;
    const bool has_lines = journal_.size() > start;
    const std::unique_ptr<File> file = has_lines ? open_newest() : nullptr;
    journal_.append(Journal::Kind::Commit, commit_entry(changes));
    journal_.sync();
    committed_ = journal_.size();
    envelope::apply_changes(changes, records_);
    if (has_lines) copy_lines(start, committed_, *file);
    if (size_ >= options_.rotate_at || journal_.size() - checkpoint_size_ >= kJournalBytes) checkpoint();
  }

  std::vector<std::string> topics_of(const TableName& table) const override { return jsonl_topics_of(table); }

  // Readers may delete the files that they have read, so an empty folder does not prove that nothing was written.
  bool may_forget_messages() const override { return true; }

  std::unique_ptr<envelope::Channel> open_channel(const envelope::Layout& layout) override {
    return std::make_unique<Lines>(*this, layout);
  }

  void put_scheme_change(TableId /*table*/, std::string_view json) override {
    buffer_ += json;
    end_line();
  }

 private:
  class Lines final : public envelope::Channel {
   public:
    Lines(LinesOutlet& outlet, const envelope::Layout& layout)
        : outlet_(outlet), encoder_(outlet.options_.stream, layout) {}

    void put(const envelope::Message& message) override {
      encoder_.put_value(outlet_.buffer_, message);
      outlet_.end_line();
    }

   private:
    LinesOutlet& outlet_;
    envelope::JsonEncoder encoder_;
  };

  fs::path newest_path() const { return folder_ / lines_file_name(number_); }

  void end_line() {
    buffer_ += '\n';
    if (buffer_.size() >= kBufferBytes) spill();
  }

  void spill() {
    if (!buffer_.empty()) journal_.append(Journal::Kind::Lines, buffer_);
    if (buffer_.size() >= kHugeRowBytes) std::string().swap(buffer_);
    buffer_.clear();
  }

  // Says where the commit's lines go.
  std::string commit_entry(const envelope::RecordChanges& changes) const {
    std::string entry;
    put_varint(entry, number_);
    put_varint(entry, size_);
    return entry + envelope::encode_changes(changes);
  }

  // The file is opened by name each time, so that no line goes into a file that a reader has taken away.
  std::unique_ptr<File> open_newest() {
    std::unique_ptr<File> file = disk_.open(newest_path());
    if (file) require_size(*file);
    if (file) return file;
    if (size_ > 0) rotate();
    return create_newest();
  }

  std::unique_ptr<File> create_newest() {
    std::unique_ptr<File> file = disk_.create(newest_path());
    // Whoever may read the folder may read its files.
    std::error_code ignored;
    fs::permissions(newest_path(), fs::status(folder_, ignored).permissions() & fs::perms{0644}, ignored);
    disk_.sync_folder(folder_);
    return file;
  }

  void require_size(const File& file) const {
    if (file.size() == size_) return;
    throw Error(Remedy("If someone changed the file, move it away"), "{} has {} bytes, but the sink has committed {}",
                newest_path().string(), file.size(), size_);
  }

  void copy_lines(uint64_t offset, uint64_t end, File& file) {
    while (offset < end) {
      const std::optional<Journal::Entry> entry = journal_.read(offset);
      if (!entry) throw Error(Remedy("Check the disk"), "the journal in {} does not read back", folder_.string());
      if (entry->kind != Journal::Kind::Lines) continue;
      file.write(size_, entry->body);
      size_ += entry->body.size();
    }
  }

  // An earlier start may have made the folders, and crashed before it synced their names.
  void sync_new_folders() {
    disk_.sync_folder(folder_);
    const fs::path parent = (folder_ / "..").lexically_normal();
    if (::access(parent.c_str(), R_OK) == 0) disk_.sync_folder(parent);
  }

  void recover() {
    journal_.sync();
    uint64_t start = 0;
    uint64_t offset = 0;
    bool has_lines = false;
    while (const std::optional<Journal::Entry> entry = journal_.read(offset)) {
      has_lines |= entry->kind == Journal::Kind::Lines;
      if (entry->kind != Journal::Kind::Commit) continue;
      ByteReader in(entry->body);
      number_ = in.varint();
      size_ = in.varint();
      envelope::apply_changes(envelope::decode_changes(in.rest()), records_);
      if (std::exchange(has_lines, false)) repeat_copy(start, offset);
      start = offset;
    }
    if (start == 0) {
      throw Error(Remedy("Run `fanlog teardown` for this sink"), "the journal in {} is damaged", folder_.string());
    }
    if (const std::unique_ptr<File> file = disk_.open(newest_path())) require_size(*file);
  }

  // A file's name is synced before its first commit, so one that is missing was taken away by its reader.
  void repeat_copy(uint64_t start, uint64_t end) {
    if (const std::unique_ptr<File> file = disk_.open(newest_path())) return copy_lines(start, end, *file);
    log::warning("{} is gone, so the sink cannot make sure that it was complete", newest_path().string());
    rotate();
  }

  void rotate() {
    ++number_;
    size_ = 0;
  }

  void checkpoint() {
    if (const std::unique_ptr<File> file = disk_.open(newest_path())) file->sync();
    if (size_ >= options_.rotate_at) rotate();
    journal_.restart(commit_entry({records_.begin(), records_.end()}));
    committed_ = checkpoint_size_ = journal_.size();
  }

  JsonlOptions options_;
  FileSystem& disk_;
  fs::path folder_;
  std::unique_ptr<File> lock_;
  Journal journal_;
  envelope::Records records_;
  std::string buffer_;
  // The newest file, and its committed bytes.
  uint64_t number_ = 1;
  uint64_t size_ = 0;
  // Offsets in the journal.
  uint64_t committed_ = 0;
  uint64_t checkpoint_size_ = 0;
};

}  // namespace

std::unique_ptr<envelope::Outlet> open_jsonl_outlet(const TargetOptions& target, const JsonlOptions& options) {
  return std::make_unique<LinesOutlet>(target, options);
}

std::vector<std::string> jsonl_topics_of(const TableName& table) {
  return {envelope::topic_name_part(table.schema) + '.' + envelope::topic_name_part(table.name)};
}

std::vector<std::string> check_jsonl_target(const TargetOptions& target) {
  const fs::path folder = folder_of(target);
  std::error_code ignored;
  fs::path nearest = folder;
  while (!fs::exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest, ignored))
    return {fmt::format("{} is no folder; choose another `target`", nearest.string())};
  if (::access(nearest.c_str(), W_OK | X_OK) != 0) return {fmt::format("let this user write in {}", nearest.string())};
  if (nearest == folder && !fs::exists(folder / ".fanlog/journal", ignored) &&
      !newest_lines_file(real_file_system(), folder).empty()) {
    refuse_leftovers(folder);
  }
  return {};
}

void teardown_jsonl_target(const TargetOptions& target) {
  const fs::path folder = folder_of(target);
  if (!fs::exists(folder / ".fanlog")) return;
  const std::unique_ptr<File> lock = lock_lines_folder(real_file_system(), folder);
  real_file_system().remove(folder / ".fanlog");
}

}  // namespace fanlog
