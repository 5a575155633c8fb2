#include "relay/proposals/spool.h"

#include <algorithm>
#include <utility>

#include "relay/queue/disk_reserve.h"
#include "support/log.h"
#include "support/text/units.h"

namespace fanlog {
namespace {

constexpr const char* kSpoolFolder = "proposals";
// No node's name has a space, so this subject is never a sink's.
constexpr const char* kSpoolSubject = "the spool";
constexpr uint64_t kLargestSpoolBytes = uint64_t{256} << 20U;
constexpr uint64_t kSpoolShareOfQueue = 4;
// A sink may always have this much here, so that its siblings and a full disk slow it down but never stop it.
constexpr uint64_t kLeastShareBytes = uint64_t{4} << 10U;
constexpr size_t kMostUnwrittenBytes = size_t{16} << 10U;
constexpr uint64_t kExtensionBytes = uint64_t{8} << 20U;
constexpr std::chrono::seconds kPatienceWithDisk{3};

}  // namespace

ProposalSpool::ProposalSpool(FileSystem& disk, const FileSystem::Path& stream_folder, StreamSignals& signals,
                             std::function<void()> wake_links)
    : disk_(disk),
      stream_folder_(stream_folder),
      folder_(stream_folder / kSpoolFolder),
      signals_(signals),
      wake_links_(std::move(wake_links)) {
  const auto is_spool = [](const FolderEntry& entry) { return entry.name == kSpoolFolder; };
  if (std::ranges::none_of(disk.list(stream_folder), is_spool)) return;
  try {
    for (auto& [sink, run] : ProposalRun::recover(disk, folder_)) {
      total_ += run.size();
      changed_.insert(sink);
      entries_.emplace(sink, Entry{std::move(run)});
    }
  } catch (const Error& failure) {
    log::warning("the queued proposals cannot be read, and their sinks will send them again: {}", failure.what());
  }
}

void ProposalSpool::configure(const std::string& own, const std::set<std::string>& sinks, uint64_t max_queue) {
  const std::lock_guard lock(mutex_);
  own_ = own;
  limit_ = max_queue == 0 ? kLargestSpoolBytes : std::min(max_queue / kSpoolShareOfQueue, kLargestSpoolBytes);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (sinks.contains(entry->first)) {
      ++entry;
      continue;
    }
    move_to(entry->first, entry->second, 0, 0);
    entry = entries_.erase(entry);
  }
}

ProposalSpool::Entry& ProposalSpool::entry_of(const std::string& sink) {
  const auto found = entries_.find(sink);
  return found != entries_.end() ? found->second : entries_.emplace(sink, Entry{{disk_, folder_, sink}}).first->second;
}

// A sink may hold as much as is still free. So one sink gets half of the spool, and many get equal shares of it.
bool ProposalSpool::has_room(const Entry& entry) const {
  if (!entry.failure.empty() && entry.run.unwritten_bytes() >= kLeastShareBytes) return false;
  if (entry.run.size() < kLeastShareBytes) return true;
  // The queue needs the other half of the disk, not least for the very commit when it comes back from the source.
  if (entry.run.next() < entry.extended_to) return total_ < disk_limit_ / 2;
  return entry.run.size() + total_ < std::min(limit_, disk_limit_ / 2);
}

RunState ProposalSpool::state(const std::string& sink) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(sink);
  if (found == entries_.end()) return {};
  const Entry& entry = found->second;
  const ProposalRun& run = entry.run;
  return {run.id(), run.first(), std::max(run.first(), entry.released), run.next(), has_room(entry)};
}

std::vector<std::string> ProposalSpool::holders() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> sinks;
  for (const auto& [sink, entry] : entries_) {
    if (entry.run.size() != 0) sinks.push_back(sink);
  }
  return sinks;
}

std::set<std::string> ProposalSpool::take_changed() {
  const std::lock_guard lock(mutex_);
  return std::exchange(changed_, {});
}

uint64_t ProposalSpool::arrivals() const {
  const std::lock_guard lock(mutex_);
  return arrivals_;
}

void ProposalSpool::await_arrival(uint64_t seen, Instant::duration patience) {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, patience, [&] { return arrivals_ != seen; });
}

void ProposalSpool::move_to(const std::string& sink, Entry& entry, uint64_t run, uint64_t offset) {
  total_ -= entry.run.size();
  if (run == entry.run.id()) {
    entry.run.release(offset);
  } else {
    entry.run.reset(run, offset);
    entry.released = entry.extended_to = 0;
  }
  total_ += entry.run.size();
  changed_.insert(sink);
}

void ProposalSpool::add(const std::string& sink, Entry& entry, std::string_view bytes) {
  entry.run.append(bytes);
  total_ += bytes.size();
  if (entry.run.unwritten_bytes() >= kMostUnwrittenBytes) write(entry);
  changed_.insert(sink);
  ++arrivals_;
}

void ProposalSpool::receive(const std::string& sink, uint64_t run, uint64_t first, uint64_t offset,
                            std::string_view bytes) {
  {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_of(sink);
    if (run < entry.run.id()) return;
    if (run > entry.run.id() || first > entry.run.next()) move_to(sink, entry, run, first);
    const uint64_t next = entry.run.next();
    if (offset > next || next - offset >= bytes.size() || !has_room(entry)) return;
    add(sink, entry, bytes.substr(next - offset));
  }
  arrived_.notify_all();
}

uint64_t ProposalSpool::begin_run(const std::string& sink, uint64_t at_least) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entry_of(sink);
  move_to(sink, entry, std::max(at_least, entry.run.id() + 1), 0);
  return entry.run.id();
}

void ProposalSpool::append(const std::string& sink, uint64_t run, std::string_view bytes) {
  {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_of(sink);
    if (entry.run.id() == run) add(sink, entry, bytes);
  }
  wake_links_();
}

std::optional<std::string> ProposalSpool::read(const std::string& sink, uint64_t run, uint64_t offset, size_t count) {
  try {
    const std::lock_guard lock(mutex_);
    const ProposalRun& held = entry_of(sink).run;
    if (held.id() != run || offset < held.first() || offset + count > held.next()) return std::nullopt;
    return held.read(offset, count);
  } catch (const Error& failure) {
    log::warning("{} must send its proposals again, as {}", sink, failure.what());
  }
  void_run(sink, run);
  return std::nullopt;
}

void ProposalSpool::release(const std::string& sink, uint64_t run, uint64_t offset) {
  bool wakes_role = false;
  {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_of(sink);
    if (run < entry.run.id() || (run == entry.run.id() && offset <= entry.run.first())) return;
    wakes_role = sink == own_ && (run != entry.run.id() || !has_room(entry));
    move_to(sink, entry, run, offset);
  }
  if (wakes_role) signals_.wake();
  wake_links_();
}

void ProposalSpool::extend(const std::string& sink, uint64_t run, uint64_t offset) {
  {
    const std::lock_guard lock(mutex_);
    Entry& entry = entry_of(sink);
    if (entry.run.id() != run) return;
    entry.released = std::max(entry.released, offset);
    entry.extended_to = entry.run.next() + kExtensionBytes;
    changed_.insert(sink);
  }
  wake_links_();
}

void ProposalSpool::write(Entry& entry) {
  try {
    entry.run.write();
    entry.failure.clear();
  } catch (const Error& refusal) {
    entry.failure = refusal.what();
  }
}

void ProposalSpool::write() {
  const std::lock_guard lock(mutex_);
  if (total_ == 0 && !is_in_trouble_) return;
  for (auto& [sink, entry] : entries_) write(entry);
  measure_disk();
  note_trouble();
}

void ProposalSpool::measure_disk() {
  const std::optional<DiskSpace> space = disk_.space(stream_folder_);
  disk_limit_ = space ? total_ + space->free - std::min(space->free, disk_reserve(*space)) : UINT64_MAX;
}

// Without a disk, proposals pass through in memory. Only one that an origin must hold whole can be stopped by that.
void ProposalSpool::note_trouble() {
  const auto stuck = std::find_if(entries_.begin(), entries_.end(), [this](const auto& entry) {
    return entry.second.run.next() < entry.second.extended_to && !has_room(entry.second);
  });
  is_in_trouble_ = stuck != entries_.end();
  if (!is_in_trouble_) return signals_.troubles().cure(Activity::Writes, kSpoolSubject);
  const Entry& entry = stuck->second;
  signals_.troubles().raise(
      {Activity::Writes, kSpoolSubject, Severity::Error,
       fmt::format("a commit of {} is larger than {}, and {} has no room for the rest{}", stuck->first,
                   format_size(entry.run.size()), folder_.native(), entry.failure.empty() ? "" : ": " + entry.failure),
       "Free the disk"},
      kPatienceWithDisk);
}

}  // namespace fanlog
