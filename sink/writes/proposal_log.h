#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "sink/writes/chunk.h"
#include "sink/writes/journal.h"

namespace fanlog {

// The proposals that have no receipt, in the order of their numbers. They lie in the journal, and only a few
// megabytes also in memory.
class ProposalLog {
 public:
  using Visitor = std::function<void(uint64_t number, const StoredChange&)>;

  explicit ProposalLog(Journal& journal) : journal_(journal) {}

  void read();

  // The newest proposal whose receipt is applied, and the newest of all.
  const ProposalId& settled() const { return settled_; }
  ProposalId newest() const;
  bool empty() const { return entries_.empty(); }
  // Whether `id` is `settled`, or one of the proposals after it.
  bool has(const ProposalId& id) const;
  // When the oldest was committed, in microseconds since 1970. The log must not be empty.
  int64_t oldest_time() const { return entries_.front().time; }

  // Numbers and stores the commits, none of which is empty. Their rows have the cells of `views`.
  void append(const std::vector<LocalCommit>& commits, const TableViews& views);
  // Visits the changes of the proposals up to the number `last`, in order.
  void for_each_change(uint64_t last, const Visitor& visit);
  // Forgets the proposals up to this one.
  void settle(const ProposalId& id);

  // Returns the first chunk after `cursor` that reaches the number `needed`, and moves the cursor to it. It returns
  // null if there is none. A cursor begins empty.
  std::unique_ptr<Chunk> next_chunk(std::string& cursor, uint64_t needed);

 private:
  struct Entry {
    uint64_t chain = 0;
    int64_t time = 0;
  };

  struct StoredChunk {
    std::string key;
    uint64_t first = 0;
    uint64_t last = 0;
    // This is null unless the chunk is cached.
    std::shared_ptr<const std::string> bytes;
  };

  void store(ChunkWriter& writer, uint64_t first, uint64_t last);
  std::unique_ptr<Chunk> open(const StoredChunk& chunk);

  Journal& journal_;
  ProposalId settled_;
  std::deque<Entry> entries_;
  std::deque<StoredChunk> chunks_;
  size_t cached_bytes_ = 0;
  // Counts the chunks that end in one proposal.
  uint32_t part_ = 0;
};

}  // namespace fanlog
