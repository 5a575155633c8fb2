#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "sink/writes/chunk.h"
#include "sink/writes/journal.h"

namespace fanlog {

// The proposals that have no receipt, in the order of their numbers. They lie in the journal, and only a few
// megabytes also in memory.
class ProposalLog {
 public:
  using Visitor = std::function<void(const Proposal& head, const StoredChange&)>;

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

  // Numbers a commit, whose rows have the cells of `views`. Only `newest` may be called before `end_appending`, which
  // needs the last part of each commit.
  void append(const LocalCommit& commit, const TableViews& views);
  void end_appending();
  // Visits the changes of the proposals up to the number `last`, in order.
  void for_each_change(uint64_t last, const Visitor& visit);
  // Forgets the proposals up to this one.
  void settle(const ProposalId& id);

  // Returns the first chunk after `cursor` that reaches the number `needed`, and moves the cursor to it. It returns
  // null if there is none. A cursor begins empty.
  std::unique_ptr<Chunk> next_chunk(std::string& cursor, uint64_t needed);
  // Gives a piece of such a chunk as it is sent.
  Proposal proposal_of(const StoredPiece& piece) const;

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

  void end_piece(const Proposal& head);
  void enter(const Proposal& head, bool has_pieces);
  void store();
  std::unique_ptr<Chunk> open(const StoredChunk& chunk);

  Journal& journal_;
  ProposalId settled_;
  std::deque<Entry> entries_;
  std::deque<StoredChunk> chunks_;
  size_t cached_bytes_ = 0;
  // Counts the chunks that end in one proposal.
  uint32_t part_ = 0;
  // A proposal's chain depends on its last change, which its earlier pieces are stored without knowing. These are the
  // heads of the last pieces of the proposals that have several.
  std::map<uint64_t, Proposal> last_heads_;

  // The commit whose last part is still to come, and whether a piece of it has ended.
  std::optional<Proposal> open_;
  bool open_has_pieces_ = false;
  // The chunk that is being filled, and the numbers of its first and last pieces.
  ChunkWriter writer_;
  uint64_t writer_first_ = 0;
  uint64_t writer_last_ = 0;
};

}  // namespace fanlog
