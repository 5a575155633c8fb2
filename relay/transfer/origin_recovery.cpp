#include "relay/transfer/origin_recovery.h"

#include <algorithm>
#include <tuple>

#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

// This is a file name in the folders of existing nodes. It has to stay, or they would not find the copies they hold.
constexpr const char* kCheckpointCopyNote = "keepsake";
// These two limits, and one more frame, together fit into a message.
constexpr size_t kMostCheckpointCopyBytes = size_t{24} << 20U;
constexpr size_t kBytesAtOnce = size_t{4} << 20U;

// A child that stays silent may have frames that the new epoch then leaves out.
constexpr auto kPatience = 10s;
constexpr auto kPatienceWithGap = 60s;
constexpr auto kAskAgainAfter = 10s;

void read_some(DiskQueue& queue, FrameNumber from, const std::function<bool(const Frame&)>& take) {
  const std::unique_ptr<LaneReader> reader = queue.read(kLiveLane, from);
  try {
    for (size_t bytes = 0; bytes < kBytesAtOnce;) {
      const std::optional<Frame> frame = reader->next();
      if (!frame || !take(*frame)) return;
      bytes += frame->bytes().size();
    }
  } catch (const FrameLost& loss) {
    log::debug("{}", loss.what());
  }
}

Recalled recall(DiskQueue& queue, const Recall& request) {
  const std::optional<LaneSummary> live = queue.lanes().summary(kLiveLane);
  const std::optional<Frame> newest = queue.newest(kLiveLane);
  if (!live || !newest) return {.from = request.from};
  Recalled answer{.from = request.from,
                  .epoch = live->epoch,
                  .first = live->first,
                  .next = live->next,
                  .source_position = newest->header().source_position};
  if (request.from) {
    read_some(queue, *request.from, [&](const Frame& frame) {
      answer.frames.emplace_back(frame.bytes());
      return true;
    });
  } else if (const std::string note = queue.notes().load(kCheckpointCopyNote); !note.empty()) {
    ByteReader reader(note);
    answer.checkpoint_copy.frame = FrameNumber(reader.varint());
    answer.checkpoint_copy.bytes = reader.rest();
  }
  return answer;
}

}  // namespace

OriginRecovery::OriginRecovery(DiskQueue& queue, const Peers& peers, const Cursors& cursors, const Clock& clock,
                               Verify verify, Send send)
    : queue_(queue),
      peers_(peers),
      cursors_(cursors),
      clock_(clock),
      verify_(std::move(verify)),
      send_(std::move(send)) {}

void OriginRecovery::keep(CheckpointCopy checkpoint_copy) {
  if (checkpoint_copy.bytes.size() > kMostCheckpointCopyBytes) {
    return log::warning("the scheme is too large for the children to keep, so a lost origin would start a new stream");
  }
  const std::lock_guard lock(mutex_);
  checkpoint_copy_ = std::move(checkpoint_copy);
  for (auto& [child, has_it] : has_checkpoint_copy_) has_it = false;
}

RecoveryProgress OriginRecovery::recover(const SourcePosition& needed) {
  const std::lock_guard lock(mutex_);
  needed_ = needed;
  if (!recovery_) recovery_.emplace();
  return *recovery_;
}

void OriginRecovery::end() {
  const std::lock_guard lock(mutex_);
  recovery_.reset();
  answers_.clear();
  asked_at_ = {};
}

bool OriginRecovery::is_active() const {
  const std::lock_guard lock(mutex_);
  return recovery_.has_value();
}

void OriginRecovery::on_message(const std::string& child, const Body& body) {
  const std::lock_guard lock(mutex_);
  const bool is_new = has_checkpoint_copy_.try_emplace(child, false).second;
  if (!recovery_ || recovery_->is_done) return;
  if (is_new && recovery_->chosen_child.empty()) ask(child);
  const auto* recalled = std::get_if<Recalled>(&body);
  if (recalled == nullptr) return;
  if (!recalled->from && recovery_->chosen_child.empty()) {
    if (answers_.empty()) first_answer_at_ = clock_.now();
    answers_[child] = *recalled;
    choose_child();
  } else if (child == recovery_->chosen_child && recalled->from == next_) {
    take_frames(*recalled);
  }
}

void OriginRecovery::on_closed(const std::string& child) {
  const std::lock_guard lock(mutex_);
  has_checkpoint_copy_.erase(child);
  if (!recovery_ || recovery_->is_done) return;
  answers_.erase(child);
  if (child == recovery_->chosen_child) begin_anew();
}

void OriginRecovery::tick() {
  const std::lock_guard lock(mutex_);
  for (const auto& [child, has_it] : has_checkpoint_copy_) {
    if (!has_it) give_checkpoint_copy(child);
  }
  if (!recovery_ || recovery_->is_done) return;
  if (recovery_->chosen_child.empty()) choose_child();
  if (recovery_->is_done || (asked_at_ != Instant{} && clock_.now() < asked_at_ + kAskAgainAfter)) return;
  asked_at_ = clock_.now();
  if (!recovery_->chosen_child.empty()) return ask(recovery_->chosen_child);
  for (const auto& entry : has_checkpoint_copy_) ask(entry.first);
}

// A checkpoint describes the stream before some frame, so it is of use only to a child that has come that far.
void OriginRecovery::give_checkpoint_copy(const std::string& child) {
  const auto cursor = cursors_.all().find(child);
  if (!checkpoint_copy_ || cursor == cursors_.all().end() || cursor->second.live < checkpoint_copy_->frame) return;
  has_checkpoint_copy_[child] = true;
  send_(child, *checkpoint_copy_);
}

void OriginRecovery::ask(const std::string& child) {
  send_(child, recovery_->chosen_child.empty() ? Recall{} : Recall{next_});
}

void OriginRecovery::choose_child() {
  std::vector<std::string> silent;
  const std::pair<const std::string, Recalled>* best = nullptr;
  const auto rank = [this](const std::pair<const std::string, Recalled>& answer) {
    const auto& [child, held] = answer;
    // A filtered child may be further on, but its frames lack the rows of the others.
    const bool is_whole = peers_.keepers.contains(child) && held.source_position >= needed_;
    return std::tuple(held.epoch - stream_part(held.epoch), is_whole, held.source_position, held.next,
                      peers_.children.at(child).sinks.size(), held.checkpoint_copy.frame);
  };
  for (const auto& [name, child] : peers_.children) {
    const auto answer = answers_.find(name);
    if (answer == answers_.end() && !child.former) silent.push_back(name);
    if (answer == answers_.end() || answer->second.epoch == 0) continue;
    if (best == nullptr || rank(*answer) > rank(*best)) best = &*answer;
  }
  if (!silent.empty()) {
    recovery_->hindrance = "an answer from " + join(silent, ", ");
    if (best == nullptr) return;
    if (clock_.now() < first_answer_at_ + (best->second.source_position >= needed_ ? kPatience : kPatienceWithGap))
      return;
    log::warning("going on without {}", recovery_->hindrance);
  }
  recovery_->is_done = best == nullptr;
  if (best == nullptr) return;

  const Recalled& held = best->second;
  next_ = silent.empty() ? std::min(held.checkpoint_copy.frame, held.next - 1) : FrameNumber();
  for (const auto& [child, answer] : answers_) {
    if (answer.epoch != 0) next_ = std::min(next_, answer.next);
  }
  next_ = std::max(next_, held.first);
  recovery_ = {.hindrance = "the frames of " + best->first,
               .chosen_child = best->first,
               .checkpoint_copy = held.checkpoint_copy.bytes};
  asked_at_ = clock_.now();
  ask(best->first);
}

void OriginRecovery::take_frames(const Recalled& recalled) {
  try {
    if (recalled.frames.empty()) throw Error("it no longer has frame {}", next_);
    for (const std::string& bytes : recalled.frames) {
      const Frame frame = Frame::parse(bytes);
      const bool fits = frame.header().lane == kLiveLane && frame.header().number == next_ && verify_(frame);
      if (!fits || queue_.receive(frame, queue_.signals().intake().generation) != DiskQueue::Receipt::Taken) {
        throw Error("its frame {} is not of this stream", next_);
      }
      ++next_;
    }
  } catch (const Error& flaw) {
    log::warning("cannot recover the stream from {}: {}", recovery_->chosen_child, flaw.what());
    answers_.erase(recovery_->chosen_child);
    return begin_anew();
  }
  recovery_->is_done = next_ >= recalled.next;
  asked_at_ = clock_.now();
  if (!recovery_->is_done) ask(recovery_->chosen_child);
}

void OriginRecovery::begin_anew() {
  queue_.start_over();
  recovery_.emplace();
}

void help_origin(DiskQueue& queue, const Body& body, const std::function<void(Body)>& send) {
  if (const auto* request = std::get_if<Recall>(&body)) send(recall(queue, *request));
  if (const auto* checkpoint_copy = std::get_if<CheckpointCopy>(&body)) {
    std::string note;
    put_varint(note, checkpoint_copy->frame);
    queue.notes().store(kCheckpointCopyNote, note.append(checkpoint_copy->bytes));
  }
}

FrameNumber end_of_cover(DiskQueue& queue, FrameNumber from, const Audience& sinks) {
  FrameNumber end = from;
  read_some(queue, from, [&](const Frame& frame) {
    const bool covers = frame.covers(sinks);
    if (covers) ++end;
    return covers;
  });
  return end;
}

}  // namespace fanlog::link
