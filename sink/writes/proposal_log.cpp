#include "sink/writes/proposal_log.h"

#include <algorithm>
#include <utility>

namespace fanlog {
namespace {

constexpr size_t kMostCachedChunkBytes = size_t{4} << 20U;

uint64_t stamp_of(const LocalChange& change) {
  std::string bytes;
  put_big_endian(bytes, static_cast<uint64_t>(change.time));
  put_big_endian(bytes, change.id);
  const Hash hash = hash_of(bytes);
  return ByteReader(view(hash)).big_endian<uint64_t>();
}

}  // namespace

void ProposalLog::read() {
  journal_.for_each(JournalPart::Settled, [&](JournalEntry& entry) {
    ByteReader in(*entry.value);
    settled_ = {in.big_endian<uint64_t>(), in.big_endian<uint64_t>()};
  });
  bool has_pieces = false;
  journal_.for_each(JournalPart::Chunk, [&](JournalEntry& entry) {
    const Chunk chunk(std::make_shared<const std::string>(std::move(*entry.value)));
    chunks_.push_back({entry.key, chunk.pieces().at(0).head.id.number, chunk.pieces().back().head.id.number});
    for (const StoredPiece& piece : chunk.pieces()) {
      const Proposal& head = piece.head;
      if (head.id.number <= newest().number) continue;
      if (head.previous() != newest()) {
        throw Error(Remedy("Restore the target from a backup"), "the target has lost its write number {}",
                    newest().number + 1);
      }
      if (!head.is_continued) enter(head, has_pieces);
      has_pieces = head.is_continued;
    }
  });
}

ProposalId ProposalLog::newest() const {
  return empty() ? settled_ : ProposalId{settled_.number + entries_.size(), entries_.back().chain};
}

bool ProposalLog::has(const ProposalId& id) const {
  if (id.number <= settled_.number) return id == settled_;
  return id.number <= newest().number && entries_[id.number - settled_.number - 1].chain == id.chain;
}

void ProposalLog::append(const LocalCommit& commit, const TableViews& views) {
  if (!open_) {
    if (commit.changes.empty()) return;
    const LocalChange& first = commit.changes.front();
    open_ = Proposal{.id = {newest().number + 1},
                     .previous_chain = newest().chain,
                     .stamp = stamp_of(first),
                     .time = first.time,
                     .is_continued = true};
    open_has_pieces_ = false;
  }
  for (const LocalChange& change : commit.changes) {
    if (writer_.piece_bytes() >= kProposalPieceBytes) {
      end_piece(*open_);
      open_has_pieces_ = true;
    }
    writer_.add_change(change, views.get(change.table).get());
  }
  if (!commit.changes.empty()) open_->last_stamp = stamp_of(commit.changes.back());
  if (commit.is_continued) return;
  Proposal head = *std::exchange(open_, std::nullopt);
  head.id = next_id(newest(), head.stamp, head.last_stamp);
  head.is_joined = !commit.is_one_transaction;
  head.is_continued = false;
  end_piece(head);
  enter(head, open_has_pieces_);
}

void ProposalLog::end_appending() {
  FANLOG_ASSERT(!open_);
  if (writer_.bytes() > 0) store();
}

void ProposalLog::end_piece(const Proposal& head) {
  if (writer_.bytes() == 0) writer_first_ = head.id.number;
  writer_last_ = head.id.number;
  writer_.end_piece(head);
  if (writer_.bytes() >= kProposalPieceBytes) store();
}

void ProposalLog::enter(const Proposal& head, bool has_pieces) {
  entries_.push_back({head.id.chain, head.time});
  if (has_pieces) last_heads_.emplace(head.id.number, head);
}

void ProposalLog::store() {
  part_ = !chunks_.empty() && chunks_.back().last == writer_last_ ? part_ + 1 : 0;
  StoredChunk& chunk =
      chunks_.emplace_back(StoredChunk{Journal::key_of(JournalPart::Chunk), writer_first_, writer_last_});
  put_big_endian(chunk.key, writer_last_);
  put_big_endian(chunk.key, part_);
  std::string bytes = writer_.take();
  if (cached_bytes_ + bytes.size() <= kMostCachedChunkBytes) {
    cached_bytes_ += bytes.size();
    chunk.bytes = std::make_shared<const std::string>(bytes);
  }
  journal_.put(chunk.key, std::move(bytes));
}

std::unique_ptr<Chunk> ProposalLog::open(const StoredChunk& chunk) {
  return std::make_unique<Chunk>(chunk.bytes ? chunk.bytes
                                             : std::make_shared<const std::string>(journal_.read(chunk.key)));
}

void ProposalLog::for_each_change(uint64_t last, const Visitor& visit) {
  for (const StoredChunk& stored : chunks_) {
    if (stored.first > last) return;
    const std::unique_ptr<Chunk> chunk = open(stored);
    for (const StoredPiece& piece : chunk->pieces()) {
      const uint64_t number = piece.head.id.number;
      if (number <= settled_.number || number > last) continue;
      for (const StoredChange& change : piece.changes) visit(piece.head, change);
    }
  }
}

void ProposalLog::settle(const ProposalId& id) {
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<ptrdiff_t>(id.number - settled_.number));
  settled_ = id;
  last_heads_.erase(last_heads_.begin(), last_heads_.upper_bound(id.number));
  for (; !chunks_.empty() && chunks_.front().last <= id.number; chunks_.pop_front()) {
    if (chunks_.front().bytes) cached_bytes_ -= chunks_.front().bytes->size();
    journal_.put(chunks_.front().key, std::nullopt);
  }
  std::string bytes;
  put_big_endian(bytes, id.number);
  put_big_endian(bytes, id.chain);
  journal_.put(Journal::key_of(JournalPart::Settled), std::move(bytes));
}

std::unique_ptr<Chunk> ProposalLog::next_chunk(std::string& cursor, uint64_t needed) {
  const auto next = std::partition_point(chunks_.begin(), chunks_.end(), [&](const StoredChunk& chunk) {
    return chunk.key <= cursor || chunk.last < needed;
  });
  if (next == chunks_.end()) return nullptr;
  cursor = next->key;
  return open(*next);
}

Proposal ProposalLog::proposal_of(const StoredPiece& piece) const {
  Proposal proposal = piece.to_proposal();
  if (!proposal.is_continued) return proposal;
  const Proposal& last = last_heads_.at(proposal.id.number);
  proposal.id = last.id;
  proposal.last_stamp = last.last_stamp;
  proposal.is_joined = last.is_joined;
  return proposal;
}

}  // namespace fanlog
