#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/proposals/run.h"
#include "relay/queue/stream_signals.h"

// A sink sends its unsettled proposals as a *run*: a series of envelopes, which all but the two ends treat as plain
// bytes. Every node on the way holds them until the source has decided them, so a lost node is filled again by its
// child. Whoever cannot go on with a run voids it by counting its id up. That travels down to the sink, which begins a
// later run with its oldest unsettled proposal.
namespace fanlog {

struct RunState {
  // 0 if the node knows of no run.
  uint64_t run = 0;
  // The node holds the bytes from `first` to `next`, and its children need not hold those before `released`.
  uint64_t first = 0;
  uint64_t released = 0;
  uint64_t next = 0;
  bool has_room = true;

  bool operator==(const RunState&) const = default;
};

// The runs of all sinks of one stream that pass through a node. Any thread may use it, and no call throws for the disk.
class ProposalSpool {
 public:
  // `wake_links` is called when the links have something to do. It must not block. The references must outlive this.
  ProposalSpool(FileSystem& disk, const FileSystem::Path& stream_folder, StreamSignals& signals,
                std::function<void()> wake_links);

  // Drops the runs of other sinks, and sizes the spool by the node's `max_queue`. `own` is this node's name.
  void configure(const std::string& own, const std::set<std::string>& sinks, uint64_t max_queue);

  RunState state(const std::string& sink) const;
  // The sinks of which it holds bytes.
  std::vector<std::string> holders() const;
  // The sinks whose state has changed since the last call.
  std::set<std::string> take_changed();
  // Counts the arrivals of bytes. Read it before looking at the runs.
  uint64_t arrivals() const;
  void await_arrival(uint64_t seen, Instant::duration patience);

  // Takes what is new of a child's bytes, unless there is no room or bytes before them are missing.
  void receive(const std::string& sink, uint64_t run, uint64_t first, uint64_t offset, std::string_view bytes);
  // These two are for the node's own proposals. Appending needs no room, and does nothing to a run that is void.
  uint64_t begin_run(const std::string& sink, uint64_t at_least);
  void append(const std::string& sink, uint64_t run, std::string_view bytes);

  // Nothing if the bytes are not here. If the disk has lost them, that also voids the run.
  std::optional<std::string> read(const std::string& sink, uint64_t run, uint64_t offset, size_t count);
  // Drops the bytes before `offset`. A later `run` than the present one replaces it.
  void release(const std::string& sink, uint64_t run, uint64_t offset);
  void void_run(const std::string& sink, uint64_t run) { release(sink, run + 1, 0); }
  // An origin calls this while it holds only part of a proposal, which may be larger than any spool. It makes room for
  // more, and lets the children drop the bytes before `offset`.
  void extend(const std::string& sink, uint64_t run, uint64_t offset);

  // Writes what is only in memory. Call it a few times a second, and last.
  void write();

 private:
  struct Entry {
    ProposalRun run;
    uint64_t released = 0;
    uint64_t extended_to = 0;
    // Why the disk has refused its bytes.
    std::string failure;
  };

  Entry& entry_of(const std::string& sink);
  bool has_room(const Entry& entry) const;
  void move_to(const std::string& sink, Entry& entry, uint64_t run, uint64_t offset);
  void add(const std::string& sink, Entry& entry, std::string_view bytes);
  static void write(Entry& entry);
  void measure_disk();
  void note_trouble();

  FileSystem& disk_;
  const FileSystem::Path stream_folder_;
  const FileSystem::Path folder_;
  StreamSignals& signals_;
  const std::function<void()> wake_links_;

  mutable std::mutex mutex_;
  Condition arrived_;
  uint64_t arrivals_ = 0;
  std::string own_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> changed_;
  uint64_t total_ = 0;
  uint64_t limit_ = 0;
  // How large `total_` may grow before the disk has only its reserve left.
  uint64_t disk_limit_ = UINT64_MAX;
  bool is_in_trouble_ = false;
};

}  // namespace fanlog
