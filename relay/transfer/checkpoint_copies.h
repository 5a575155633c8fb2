#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "relay/net/message.h"
#include "relay/queue/note_store.h"
#include "support/runtime/clock.h"

// An origin's checkpoint may have megabytes. It goes to a child piece by piece, so that changes pass between the
// pieces, and a link that is cut loses only one.
namespace fanlog::link {

// The size of the next piece of a transfer that waits for an answer to each. It grows as long as the answers come
// hardly later than the quickest.
class PieceSize {
 public:
  static constexpr uint64_t kLargest = uint64_t{4} << 20U;

  explicit PieceSize(uint64_t least) : least_(least), bytes_(least) {}

  uint64_t bytes() const { return bytes_; }
  void on_answer_after(Instant::duration time) {
    quickest_ = std::min(quickest_, time);
    const bool is_prompt = time < quickest_ + quickest_ / 4 + std::chrono::milliseconds(500);
    bytes_ = std::clamp(is_prompt ? bytes_ * 2 : bytes_ / 2, least_, kLargest);
  }

 private:
  uint64_t least_;
  uint64_t bytes_;
  Instant::duration quickest_ = Instant::duration::max();
};

// The origin's side.
class CheckpointSender {
 public:
  CheckpointSender(const Clock& clock, Send send) : clock_(clock), send_(std::move(send)) {}

  // A child that is amid an earlier copy gets the rest of that first, or a slow one might never have any.
  void set_newest(CheckpointCopy copy);
  // Sends the newest copy to a child that lacks it, if the child has `synced` the frames that it describes.
  void give(const std::string& child, FrameNumber synced, bool takes_pieces);
  void on_held(const std::string& child, const CheckpointHeld& held);
  void on_closed(const std::string& child) { transfers_.erase(child); }

 private:
  struct Transfer {
    // Null unless it is under way.
    std::shared_ptr<const CheckpointCopy> copy;
    // The digest of the last copy that the child has got whole.
    std::optional<uint64_t> given;
    uint64_t offset = 0;
    PieceSize piece{uint64_t{4} << 10U};
    Instant sent_at;
  };

  void send_piece(const std::string& child, Transfer& transfer);

  const Clock& clock_;
  const Send send_;
  std::shared_ptr<const CheckpointCopy> newest_;
  std::map<std::string, Transfer> transfers_;
};

// The child's side.
class CheckpointKeeper {
 public:
  explicit CheckpointKeeper(NoteStore& notes) : notes_(notes) {}

  // Takes a copy or a piece of one, and stores what is whole. Gives the answer to a piece.
  std::optional<CheckpointHeld> take(const CheckpointCopy& piece);
  // Its bytes are empty if there is none.
  CheckpointCopy stored() const;

 private:
  void store(FrameNumber frame, const std::string& bytes);

  NoteStore& notes_;
  std::optional<uint64_t> begun_digest_;
  std::string begun_;
};

}  // namespace fanlog::link
