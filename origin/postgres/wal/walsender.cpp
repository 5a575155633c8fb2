// Confirming a position lets the source forget its log up to there, and releases the commits that wait for a
// synchronous standby. So a position is confirmed only once it is synced here and on as many nodes as `copies` asks
// for. The sync also paces the reading: what arrives during one sync becomes the next frame.

#include "origin/postgres/wal/walsender.h"

#include <algorithm>

#include "origin/postgres/wal/read_pace.h"
#include "origin/postgres/wal/source_poll.h"
#include "origin/postgres/wal/unsendable_row.h"
#include "origin/quorum_gate.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

using namespace std::chrono_literals;

// Leaving the walsender costs a second decoding, so it takes a large backlog to do so.
constexpr uint64_t kBacklogToLeave = uint64_t{64} << 20U;
// Leaving the walsender also voids the pieces of open transactions that were sent early, so with those it takes a
// larger backlog.
constexpr uint64_t kBacklogToLeaveOpenTransactions = uint64_t{512} << 20U;
constexpr size_t kMostMessagesInBurst = size_t{1} << 20U;
// Each confirmation wakes the walsender, so they are rare unless commits may be waiting for them.
constexpr std::chrono::milliseconds kTimeBetweenConfirmations{100};

ReadPace::Time take_time(ByteReader& message) { return ReadPace::Time(message.big_endian<int64_t>()); }

// Only the message that begins a committed transaction has one.
std::optional<ReadPace::Time> commit_time_in(std::string_view message) {
  if (!message.starts_with('B')) return std::nullopt;
  ByteReader reader(message);
  reader.take(1 + sizeof(Lsn));
  return take_time(reader);
}

class Walsender {
 public:
  explicit Walsender(SlotDecoder& slot)
      : slot_(slot),
        live_(slot.output().live),
        quorum_(slot.output().quorum),
        queue_(slot.origin().queue),
        connection_(start_walsender(slot, RowFormat::Text)),
        messages_(slot.begin_read()),
        pace_(connection_.narrow_local_window(ReadPace::kNarrowWindowBytes)),
        poll_(slot) {}

  void follow(const WantsBulkRead& wants_bulk_read) {
    Every idle_progress(5s);
    bool is_far_behind = false;
    while (!slot_.stop().stop_requested() && !(is_far_behind && messages_.is_at_rest())) {
      await_room();
      const FrameNumber frame = live_.lane().next_frame();
      const Burst burst = read_burst();
      const std::optional<Lsn> wal_end = poll_source();
      const bool has_polled = wal_end.has_value();
      const bool is_standby = duty_ == Duty::PossibleStandby;
      // A bundle never gathers while the source's commits may be waiting for it.
      const bool gathers = !is_standby && live_.bundle_wait() > 0ms;
      const bool has_news =
          (live_.lane().has_bundle() && !gathers) || live_.lane().next_frame() != frame || quorum_.has_news();
      if (has_polled || burst.asks_for_reply || is_standby || has_news || (owes_confirmation_ && burst.messages == 0)) {
        const bool moves_when_idle = burst.asks_for_reply || is_standby || (has_polled && idle_progress.due());
        confirm(gathers ? live_.sync_written() : (moves_when_idle ? sync_all_progress() : live_.sync_what_fits()),
                reply_after(burst, has_polled));
      }
      if (has_polled) {
        const uint64_t least = messages_.any() ? kBacklogToLeaveOpenTransactions : kBacklogToLeave;
        is_far_behind = *wal_end >= read_to() + least && wants_bulk_read(read_to(), *wal_end);
      }
      slot_.prove();
      // A new walsender gives back the memory of a huge value.
      if (connection_.is_bloated() && messages_.is_at_rest() && !messages_.any()) break;
      if (burst.end == Burst::End::Drained && burst.messages > 0 && !is_standby) {
        if (const auto nap = pace_.begin_nap(messages_.any()); nap > 0ms) rest(slot_.stop(), nap);
      }
    }
    slot_.end_read();
    confirm(live_.sync(), Reply::Always);
    connection_.end_replication();
    poll_.finish();
  }

 private:
  // Whether the source's commits may be waiting for this origin.
  enum class Duty : uint8_t {
    Follower,
    // synchronous_standby_names lists it, so commits may be waiting, and every read is confirmed at once.
    PossibleStandby,
  };

  // A reply with nothing new would only make the walsender ask again, while other nodes' copies are awaited.
  // One that is `Asking` has the walsender answer, which shows that an idle one is alive.
  enum class Reply : uint8_t { IfNew, Always, Asking };

  // The messages that are read between two syncs.
  struct Burst {
    enum class End : uint8_t { Drained, Full };

    size_t messages = 0;
    End end = End::Full;
    bool asks_for_reply = false;
  };

  static Reply reply_after(const Burst& burst, bool has_polled) {
    if (has_polled && burst.messages == 0) return Reply::Asking;
    return has_polled || burst.asks_for_reply ? Reply::Always : Reply::IfNew;
  }

  Lsn read_to() const { return std::max(slot_.position(), decoded_); }

  // Returns how far the source has flushed its log, if an answer has come.
  std::optional<Lsn> poll_source() {
    const std::optional<SourcePoll::Answer> answer = poll_.step();
    if (!answer) return std::nullopt;
    duty_ = answer->may_be_standby ? Duty::PossibleStandby : Duty::Follower;
    quorum_.set_holds_commits(answer->holds_commits);
    slot_.note_progress(read_to(), answer->wal);
    return answer->wal.flushed;
  }

  // Reads until the walsender has no more for now, or a frame is full.
  Burst read_burst() {
    const FrameNumber frame = live_.lane().next_frame();
    FrameNumber looked_for_room_at = frame;
    Burst burst;
    while (burst.messages < kMostMessagesInBurst) {
      if (messages_.is_replaying()) {
        messages_.replay_one_message();
      } else if (const auto message = connection_.poll_copy(patience_within(burst))) {
        read_message(*message, burst);
      } else {
        burst.end = Burst::End::Drained;
        break;
      }
      const FrameNumber next = live_.lane().next_frame();
      if (++burst.messages % 1024 == 0 && next > frame + 1) break;
      if (std::exchange(looked_for_room_at, next) != next && !queue_.has_room(kLiveLane)) break;
    }
    return burst;
  }

  // A message is either data ('w') or a keepalive ('k').
  void read_message(std::string_view message, Burst& burst) {
    ByteReader reader(message);
    const uint8_t kind = reader.byte();
    if (kind != 'w' && kind != 'k') throw Error("the source sent a replication message of the unknown kind {}", kind);
    const auto sent = reader.big_endian<Lsn>();
    if (kind == 'w') {
      reader.take(sizeof(Lsn));
      const ReadPace::Time sent_at = take_time(reader);
      pace_.note_data(sent_at, commit_time_in(reader.rest()));
      messages_.read(reader.rest(), sent);
      if (messages_.any()) decoded_ = std::max(decoded_, sent);
      return;
    }
    if (messages_.is_at_rest()) slot_.pgoutput().advance(sent);
    pace_.note_keepalive(take_time(reader));
    burst.asks_for_reply |= reader.byte() != 0;
  }

  // The first message is waited for, and so are those that have queued up behind a full window during a nap.
  std::chrono::milliseconds patience_within(const Burst& burst) {
    if (burst.messages > 0) return pace_.is_catching_up() ? 1ms : 0ms;
    const std::chrono::milliseconds patience = await_copies();
    return poll_.is_under_way() ? std::min(patience, 10ms) : patience;
  }

  // Returns how long to wait for the walsender's next message. The socket and the queue cannot be waited for together,
  // so they take turns while a confirmation is under way.
  std::chrono::milliseconds await_copies() {
    const uint64_t activity = queue_.signals().activity();
    const auto waited = quorum_.wait();
    if (quorum_.has_news()) return 0ms;
    if (waited == 0s) return live_.lane().has_bundle() ? std::min(live_.bundle_wait(), 200ms) : 200ms;
    if (waited > 1s || duty_ == Duty::Follower || !messages_.is_at_rest()) return 10ms;
    queue_.signals().await_activity(activity, 1ms);
    return 0ms;
  }

  // The slot never passes the newest frame, so that a slot which has done so is known to have been read by someone
  // else. To move on through log that holds no change for the stream, the origin writes an empty frame.
  SourcePosition sync_all_progress() {
    SourcePosition synced = live_.sync_what_fits();
    if (to_lsn(synced) >= slot_.position() || !messages_.is_at_rest()) return synced;
    live_.lane().mark();
    return live_.sync();
  }

  void confirm(const SourcePosition& synced, Reply reply) {
    const SourcePosition copied = quorum_.pass(live_.lane().next_frame(), synced);
    // Nothing is confirmed until the source has been shown to have the same history. That check needs the log from the
    // slot's present position.
    const Lsn confirmed = slot_.pgoutput().is_checking_history() || copied.empty() ? Lsn() : to_lsn(copied);
    const bool needs_others = quorum_.needs_others();
    if (reply == Reply::IfNew) {
      if (confirmed == confirmed_ && needs_others) return;
      owes_confirmation_ = duty_ == Duty::Follower && !confirmation_.due();
      if (owes_confirmation_) return;
    }
    owes_confirmation_ = false;
    confirmed_ = confirmed;
    std::string status = "r";
    // The three positions are written, flushed and applied. The written one releases commits under synchronous_commit =
    // remote_write, so it too must wait for the other nodes' copies, and for a full disk that keeps frames in memory.
    const bool is_written = !needs_others && queue_.has_room(kLiveLane);
    for (const Lsn lsn : {is_written ? slot_.position() : confirmed, confirmed, confirmed}) put_big_endian(status, lsn);
    put_big_endian(status, static_cast<uint64_t>(microseconds_since_1970() - kMicrosecondsFrom1970To2000));
    status += reply == Reply::Asking ? '\1' : '\0';
    connection_.put_copy(status);
  }

  // Leaves the log on the source while the queue is full.
  void await_room() {
    while (!slot_.stop().stop_requested() && !queue_.has_room(kLiveLane)) {
      // Children and the queue's own deletion can only go on with what is synced.
      confirm(live_.sync_what_fits(), Reply::Always);
      poll_source();
      slot_.prove();
      queue_.signals().await_activity(queue_.signals().activity(), 50ms);
    }
  }

  SlotDecoder& slot_;
  LiveWriter& live_;
  QuorumGate& quorum_;
  StreamQueue& queue_;
  pg::Connection connection_;
  StreamedTransactions& messages_;
  ReadPace pace_;
  SourcePoll poll_;
  Duty duty_ = Duty::Follower;
  // How far the log is read within open transactions, which do not move the lane's position.
  Lsn decoded_ = 0;
  Lsn confirmed_ = 0;
  Every confirmation_{kTimeBetweenConfirmations};
  bool owes_confirmation_ = false;
};

}  // namespace

pg::Connection start_walsender(SlotDecoder& slot, RowFormat format) {
  const bool as_stored = format == RowFormat::AsStored;
  pg::Connection walsender = slot.connect_walsender();
  walsender.execute(as_stored ? kSendAsStored : slot.decoding_memory_statement());
  walsender.begin_copy(fmt::format(
      "START_REPLICATION SLOT {} LOGICAL 0/0 (proto_version '2', publication_names {}, messages 'true', "
      "streaming '{}', binary '{}')",
      quote_name(slot.name()), quote_text(slot.name()), slot.streams_open_transactions() && !as_stored, as_stored));
  return walsender;
}

void follow_walsender(SlotDecoder& slot, const WantsBulkRead& wants_bulk_read) {
  Walsender(slot).follow(wants_bulk_read);
}

}  // namespace fanlog::pg_source
