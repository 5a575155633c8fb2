#include "relay/transfer/checkpoint_copies.h"

#include <utility>

#include "support/bytes.h"
#include "support/crypto.h"

namespace fanlog::link {
namespace {

// This is a file name in the folders of existing nodes. It has to stay, or they would not find the copies they hold.
constexpr const char* kCheckpointCopyNote = "keepsake";
// A child ignores a piece while its topology names another origin.
constexpr std::chrono::seconds kSendPieceAgainAfter{60};

uint64_t digest_of(const CheckpointCopy& copy) {
  const Hash hash = hash_of(copy.bytes);
  return ByteReader(view(hash)).big_endian<uint64_t>() ^ copy.frame.value();
}

}  // namespace

void CheckpointSender::set_newest(CheckpointCopy copy) {
  copy.digest = digest_of(copy);
  newest_ = std::make_shared<const CheckpointCopy>(std::move(copy));
}

void CheckpointSender::give(const std::string& child, FrameNumber synced, bool takes_pieces) {
  Transfer& transfer = transfers_[child];
  if (transfer.copy) {
    if (clock_.now() >= transfer.sent_at + kSendPieceAgainAfter) send_piece(child, transfer);
    return;
  }
  if (!newest_ || transfer.given == newest_->digest || synced < newest_->frame) return;
  if (!takes_pieces || newest_->bytes.size() <= transfer.piece.bytes()) {
    transfer.given = newest_->digest;
    return send_(child, *newest_);
  }
  transfer.copy = newest_;
  transfer.offset = 0;
  send_piece(child, transfer);
}

void CheckpointSender::on_held(const std::string& child, const CheckpointHeld& held) {
  Transfer& transfer = transfers_[child];
  if (!transfer.copy || transfer.copy->digest != held.digest || held.bytes == transfer.offset) return;
  transfer.piece.on_answer_after(clock_.now() - transfer.sent_at);
  transfer.offset = held.bytes;
  if (held.bytes < transfer.copy->bytes.size()) return send_piece(child, transfer);
  transfer.given = held.digest;
  transfer.copy.reset();
}

void CheckpointSender::send_piece(const std::string& child, Transfer& transfer) {
  const CheckpointCopy& copy = *transfer.copy;
  transfer.sent_at = clock_.now();
  send_(child, CheckpointCopy{copy.frame, copy.bytes.substr(transfer.offset, transfer.piece.bytes()), copy.digest,
                              copy.bytes.size(), transfer.offset});
}

std::optional<CheckpointHeld> CheckpointKeeper::take(const CheckpointCopy& piece) {
  if (piece.size == 0) {
    store(piece.frame, piece.bytes);
    return std::nullopt;
  }
  if (begun_digest_ != piece.digest) {
    if (digest_of(stored()) == piece.digest) return CheckpointHeld{piece.digest, piece.size};
    begun_digest_ = piece.digest;
    begun_.clear();
  }
  if (piece.offset == begun_.size()) begun_ += piece.bytes;
  const CheckpointHeld held{piece.digest, begun_.size()};
  if (held.bytes >= piece.size) {
    begun_digest_.reset();
    store(piece.frame, std::exchange(begun_, {}));
  }
  return held;
}

void CheckpointKeeper::store(FrameNumber frame, const std::string& bytes) {
  std::string note;
  put_varint(note, frame);
  notes_.store(kCheckpointCopyNote, note.append(bytes));
}

CheckpointCopy CheckpointKeeper::stored() const {
  const std::string note = notes_.load(kCheckpointCopyNote);
  if (note.empty()) return {};
  ByteReader reader(note);
  const FrameNumber frame(reader.varint());
  return {frame, std::string(reader.rest())};
}

}  // namespace fanlog::link
