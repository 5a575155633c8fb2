#include "relay/transfer/origin_recovery.h"

#include <algorithm>
#include <tuple>

#include "relay/queue/record.h"
#include "scheme/frames/epoch.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

namespace fanlog::link {
namespace {

using namespace std::chrono_literals;

constexpr const char* kNote = "keepsake";
// Both, and one more frame, fit into a message.
constexpr size_t kMostKeepsakeBytes = size_t{24} << 20U;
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
  const std::optional<LaneSummary> live = queue.summary(kLiveLane);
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
  } else if (const std::string note = queue.load_note(kNote); !note.empty()) {
    ByteReader reader(note);
    answer.keepsake.frame = reader.varint();
    answer.keepsake.bytes = reader.rest();
  }
  return answer;
}

}  // namespace

Salvager::Salvager(DiskQueue& queue, const Family& family, const Cursors& cursors, const Clock& clock, Verify verify,
                   Send send)
    : queue_(queue),
      family_(family),
      cursors_(cursors),
      clock_(clock),
      verify_(std::move(verify)),
      send_(std::move(send)) {}

void Salvager::keep(Keepsake keepsake) {
  if (keepsake.bytes.size() > kMostKeepsakeBytes) {
    return log::warning("the scheme is too large for the children to keep, so a lost origin would start a new stream");
  }
  const std::lock_guard lock(mutex_);
  keepsake_ = std::move(keepsake);
  for (auto& [child, has_it] : has_keepsake_) has_it = false;
}

Salvage Salvager::salvage(const std::string& needed) {
  const std::lock_guard lock(mutex_);
  needed_ = needed;
  if (!salvage_) salvage_.emplace();
  return *salvage_;
}

void Salvager::end() {
  const std::lock_guard lock(mutex_);
  salvage_.reset();
  answers_.clear();
  asked_at_ = {};
}

bool Salvager::is_active() const {
  const std::lock_guard lock(mutex_);
  return salvage_.has_value();
}

void Salvager::on_message(const std::string& child, const Body& body) {
  const std::lock_guard lock(mutex_);
  const bool is_new = has_keepsake_.try_emplace(child, false).second;
  if (!salvage_ || salvage_->is_done) return;
  if (is_new && salvage_->donor.empty()) ask(child);
  const auto* recalled = std::get_if<Recalled>(&body);
  if (recalled == nullptr) return;
  if (!recalled->from && salvage_->donor.empty()) {
    if (answers_.empty()) first_answer_at_ = clock_.now();
    answers_[child] = *recalled;
    choose_donor();
  } else if (child == salvage_->donor && recalled->from == next_) {
    take_frames(*recalled);
  }
}

void Salvager::on_closed(const std::string& child) {
  const std::lock_guard lock(mutex_);
  has_keepsake_.erase(child);
  if (!salvage_ || salvage_->is_done) return;
  answers_.erase(child);
  if (child == salvage_->donor) begin_anew();
}

void Salvager::tick() {
  const std::lock_guard lock(mutex_);
  for (const auto& [child, has_it] : has_keepsake_) {
    if (!has_it) give_keepsake(child);
  }
  if (!salvage_ || salvage_->is_done) return;
  if (salvage_->donor.empty()) choose_donor();
  if (salvage_->is_done || (asked_at_ != Instant{} && clock_.now() < asked_at_ + kAskAgainAfter)) return;
  asked_at_ = clock_.now();
  if (!salvage_->donor.empty()) return ask(salvage_->donor);
  for (const auto& entry : has_keepsake_) ask(entry.first);
}

// It describes the stream before some frame, so it is of use only to a child that has come so far.
void Salvager::give_keepsake(const std::string& child) {
  const auto cursor = cursors_.all().find(child);
  if (!keepsake_ || cursor == cursors_.all().end() || cursor->second.live < keepsake_->frame) return;
  has_keepsake_[child] = true;
  send_(child, *keepsake_);
}

void Salvager::ask(const std::string& child) { send_(child, salvage_->donor.empty() ? Recall{} : Recall{next_}); }

void Salvager::choose_donor() {
  std::vector<std::string> silent;
  const std::pair<const std::string, Recalled>* best = nullptr;
  const auto rank = [this](const std::pair<const std::string, Recalled>& answer) {
    const auto& [child, held] = answer;
    // A filtered child may be further on, but its frames lack the rows of the others.
    const bool is_whole = family_.keepers.contains(child) && held.source_position >= needed_;
    return std::tuple(held.epoch - stream_part(held.epoch), is_whole, held.source_position, held.next,
                      family_.children.at(child).sinks.size(), held.keepsake.frame);
  };
  for (const auto& [name, child] : family_.children) {
    const auto answer = answers_.find(name);
    if (answer == answers_.end() && !child.former) silent.push_back(name);
    if (answer == answers_.end() || answer->second.epoch == 0) continue;
    if (best == nullptr || rank(*answer) > rank(*best)) best = &*answer;
  }
  if (!silent.empty()) {
    salvage_->hindrance = "an answer from " + join(silent, ", ");
    if (best == nullptr) return;
    if (clock_.now() < first_answer_at_ + (best->second.source_position >= needed_ ? kPatience : kPatienceWithGap))
      return;
    log::warning("going on without {}", salvage_->hindrance);
  }
  salvage_->is_done = best == nullptr;
  if (best == nullptr) return;

  const Recalled& held = best->second;
  next_ = silent.empty() ? std::min(held.keepsake.frame, held.next - 1) : 0;
  for (const auto& [child, answer] : answers_) {
    if (answer.epoch != 0) next_ = std::min(next_, answer.next);
  }
  next_ = std::max(next_, held.first);
  salvage_ = {.hindrance = "the frames of " + best->first, .donor = best->first, .keepsake = held.keepsake.bytes};
  asked_at_ = clock_.now();
  ask(best->first);
}

void Salvager::take_frames(const Recalled& recalled) {
  try {
    if (recalled.frames.empty()) throw Error("it no longer has frame {}", next_);
    for (const std::string& bytes : recalled.frames) {
      const Frame frame = Frame::parse(bytes);
      const bool fits = frame.header().lane == kLiveLane && frame.header().number == next_ && verify_(frame);
      if (!fits || queue_.receive(frame, queue_.intake().generation) != DiskQueue::Receipt::Taken) {
        throw Error("its frame {} is not of this stream", next_);
      }
      ++next_;
    }
  } catch (const Error& flaw) {
    log::warning("cannot recover the stream from {}: {}", salvage_->donor, flaw.what());
    answers_.erase(salvage_->donor);
    return begin_anew();
  }
  salvage_->is_done = next_ >= recalled.next;
  asked_at_ = clock_.now();
  if (!salvage_->is_done) ask(salvage_->donor);
}

void Salvager::begin_anew() {
  queue_.start_over();
  salvage_.emplace();
}

void help_origin(DiskQueue& queue, const Body& body, const std::function<void(Body)>& send) {
  if (const auto* request = std::get_if<Recall>(&body)) send(recall(queue, *request));
  if (const auto* keepsake = std::get_if<Keepsake>(&body)) {
    std::string note;
    put_varint(note, keepsake->frame);
    queue.store_note(kNote, note.append(keepsake->bytes));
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
