#include "origin/postgres/wal/wal_reader.h"

#include <thread>

#include "origin/postgres/setup.h"
#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/wal/read_pace.h"
#include "origin/postgres/wal/restart_point.h"
#include "origin/postgres/wal/row_halt.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/postgres/wal/temp_file_limit.h"
#include "origin/postgres/wal/unsendable_row.h"
#include "support/log.h"
#include "support/pacing.h"
#include "support/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMiB = uint64_t{1} << 20U;
constexpr uint64_t kBacklogForBulk = 4 * kMiB;
// Leaving the walsender costs a second decoding, so it takes more than that to do so.
constexpr uint64_t kBacklogToLeaveStream = 64 * kMiB;
// It also voids the open transactions, which have travelled for nothing.
constexpr uint64_t kBacklogToLeaveOpenTransactions = 512 * kMiB;
constexpr uint64_t kFirstStretch = 32 * kMiB;
// The source builds a stretch's whole result in a temporary file.
constexpr uint64_t kLongestStretch = 512 * kMiB;
// A transaction that a stretch cuts is decoded again.
constexpr uint64_t kTransactionsInStretch = 256;
constexpr uint64_t kLongestRedecoding = 1024 * kMiB;
// A bulk read hands over nothing until its end. So that sinks have work meanwhile, this part of a backlog of large
// transactions is read first, and then once more with the rest.
constexpr uint64_t kHeadsInBacklog = 3;
// Of a backlog up to this size, half is read first, and sinks apply that while the source decodes the rest.
constexpr uint64_t kLongestHalvedBacklog = 256 * kMiB;
constexpr size_t kCopyHeaderBytes = 19;

}  // namespace

WalReader::WalReader(OriginShared& shared, pg::Connection& source, std::stop_token stop)
    : shared_(shared),
      live_(shared.live),
      source_(source),
      stop_(std::move(stop)),
      decoder_(live_, shared.markers, shared.recent_commits, current_snapshot(source).first_unseen,
               {shared.slot, shared.journal, shared.polls, [this]() -> pg::Connection& { return second(); }}) {
  source_.execute("set work_mem = '4MB'");
  shared.recent_commits.start_at(next_transaction(source));
}

void WalReader::run() {
  while (!stop_.stop_requested()) {
    decoder_.resume_at(find_slot(source_, shared_.slot).value_or(Slot()).confirmed);
    const Lsn until = plan_bulk_read(kBacklogForBulk);
    try {
      until != 0 ? read_bulk(until) : stream();
    } catch (const SpoolFull& full) {
      log::warning("{}. Until the origin restarts, transactions travel only after their commit", full.what());
      shared_.takes_open_transactions = false;
      throw;
    } catch (const pg::SqlError& refusal) {
      if (!unsendable_row_at(refusal)) throw;
      meet_unsendable_row(refusal);
    }
  }
}

void WalReader::meet_unsendable_row(const pg::SqlError& refusal) {
  // The source never has to send the row if its transaction is rolled back.
  if (open_ && open_->any() && std::exchange(shared_.takes_open_transactions, false)) {
    throw Unavailable(
        "it cannot send a row of an open transaction. Until the origin restarts, transactions travel "
        "only after their commit");
  }
  end_reading();
  live_.sync();
  shared_.status.set_trouble(OriginStatus::Job::Capture, "the source cannot send a row; looking for its table", false);
  const Lsn end = flushed_lsn(source_);
  const UnsendableRow row = examine_row(refusal, start_walsender(true), end);
  halt_at_row(shared_, source_, row, stop_);
}

Lsn WalReader::plan_bulk_read(uint64_t least_backlog) {
  const Lsn end = flushed_lsn(source_);
  const Lsn read = std::max(position(), decoded_);
  shared_.status.set_progress(read, end);
  if (end < read + least_backlog || !may_read_in_bulk_ || read < streams_until_) return 0;
  const std::optional<Slot> slot = find_slot(source_, shared_.slot);
  // Only a walsender releases the commits that wait for a synchronous standby, and reads on beyond what is confirmed.
  if (!slot || shared_.copies.needs_others() || may_be_synchronous_standby(source_, shared_.slot)) return 0;
  if (!has_temp_file_limit(source_)) {
    log::info(
        "the origin streams its backlog, which is slower than bulk reads: those need a temp_file_limit for its role");
    may_read_in_bulk_ = false;
    return 0;
  }
  const uint64_t redecoding = position() - std::min(position(), slot->restart);
  if (redecoding > kLongestRedecoding || redecoding > 16 * (end - position())) return 0;
  const uint64_t mean_transaction = (end - std::min(end, slot->restart)) / slot->transactions;
  const uint64_t backlog = end - position();
  reads_head_first_ = stretch_ == 0 && backlog > kFirstStretch * 3 / 2 && redecoding < backlog / 4;
  const uint64_t grown = stretch_ == 0 && backlog <= kLongestHalvedBacklog ? backlog / 2 : stretch_ * 4;
  stretch_ = std::clamp(std::max({grown, redecoding * 2, mean_transaction * kTransactionsInStretch}), kFirstStretch,
                        kLongestStretch);
  // A short rest is not worth a call of its own.
  stretch_reaches_end_ = backlog < stretch_ * 3 / 2;
  redecoding_ = redecoding;
  return stretch_reaches_end_ ? end : position() + stretch_;
}

// The source lets an open transaction go when it holds this much, so no more is left at the commit. One that it may not
// let go, it writes to disk and reads back, which triples the cost of decoding.
std::string WalReader::decoding_memory() const {
  if (!shared_.takes_open_transactions) return "reset logical_decoding_work_mem";
  return "select set_config(name, least(reset_val::int, 4096)::text, false) from pg_settings "
         "where name = 'logical_decoding_work_mem'";
}

pg::Connection& WalReader::second() {
  if (!second_) second_ = shared_.connect(stop_);
  return *second_;
}

void WalReader::begin_reading() {
  open_.emplace(decoder_, live_.lane(), shared_.folder,
                [this](const std::vector<TransactionId>& asked) { return aborted_among(second(), asked); });
}

void WalReader::end_reading() {
  left_open_ = open_->any();
  open_.reset();
  live_.abort();
  decoded_ = 0;
}

void WalReader::peek(Lsn until, RepeatedHead& head) {
  source_.begin_copy(fmt::format(
      "copy (select lsn, data from pg_logical_slot_peek_binary_changes({0}, '{1}', null, 'proto_version', '2', "
      "'publication_names', {0}, 'messages', 'true', 'streaming', '{2}')) to stdout (format binary)",
      quote_text(shared_.slot), lsn_text(until), shared_.takes_open_transactions));
  size_t header = kCopyHeaderBytes;
  Every release(100ms);
  for (FrameNumber frame = 0;;) {
    if (const FrameNumber next = live_.lane().next_frame(); next != std::exchange(frame, next)) {
      // The queue deletes only what a sync has released.
      if (release.due()) live_.sync();
      await_room(nullptr);
    }
    if (open_->is_replaying()) {
      open_->replay_one_message();
      continue;
    }
    const std::optional<std::string_view> row = source_.get_copy();
    if (!row) return;
    ByteReader reader(*row);
    reader.take(std::exchange(header, 0));
    if (reader.big_endian<uint16_t>() != 2) continue;
    reader.take(sizeof(uint32_t));
    const auto lsn = reader.big_endian<Lsn>();
    const std::string_view message = reader.take(reader.big_endian<uint32_t>());
    if (head.judge(message) == RepeatedHead::Verdict::New) open_->read(message, lsn);
  }
}

void WalReader::read_bulk(Lsn until) {
  const bool ends_backlog = stretch_reaches_end_ && until - position() >= kFirstStretch / 2;
  if (ends_backlog) {
    log_restart_point(source_, shared_.slot);
    until = flushed_lsn(source_);
  }
  log::debug("reading the log in bulk from {} to {}", lsn_text(position()), lsn_text(until));
  begin_reading();
  const bool sends_early = !left_open_ && stretch_reaches_end_;
  if (!sends_early) open_->send_none_early();
  RepeatedHead head;
  try {
    source_.execute(decoding_memory());
    limit_temp_files(source_, until - position() + redecoding_);
    // The sample decodes from the slot's restart position too.
    if (redecoding_ <= std::max(kBacklogForBulk, (until - position()) / 16) &&
        sample_outgrows_its_log(source_, shared_.slot, position(), redecoding_)) {
      log::info("the backlog begins with values that are far larger than their log, so the origin streams it");
      streams_until_ = flushed_lsn(source_);
      return end_reading();
    }
    if (sends_early && reads_head_first_ && shared_.takes_open_transactions) {
      log::debug("reading the head of the backlog first");
      peek(position() + (until - position()) / kHeadsInBacklog, head);
      live_.sync();
      head.begin_second_read();
    }
    peek(until, head);
  } catch (const pg::SqlError& refusal) {
    const bool lacks_room = refusal.sqlstate().starts_with("53") || refusal.sqlstate().starts_with("54");
    if ((!lacks_room && !unsendable_row_at(refusal)) || !is_at_rest()) throw;
    if (met_temp_file_limit(refusal)) {
      log::info("the backlog is too large for a bulk read's temporary file, so the origin streams it");
      streams_until_ = flushed_lsn(source_);
    } else {
      log::warning("a bulk read failed, so the origin streams instead: {}", refusal.what());
      may_read_in_bulk_ = false;
    }
    return end_reading();
  }
  end_reading();
  if (!head.agrees()) return log::info("the source decoded its log in another way the second time: reading it again");
  decoder_.advance(until);
  live_.lane().mark();
  advance_slot(source_, shared_.slot, to_lsn(live_.sync()), ends_backlog && !left_open_);
}

void WalReader::read_stream_message(std::string_view message) {
  ByteReader reader(message);
  const uint8_t kind = reader.byte();
  if (kind != 'w' && kind != 'k') throw Error("the source sent a replication message of the unknown kind {}", kind);
  const auto sent = reader.big_endian<Lsn>();
  if (kind == 'w') {
    reader.take(2 * sizeof(uint64_t));
    open_->read(reader.rest(), sent);
    if (open_->any()) decoded_ = std::max(decoded_, sent);
    return;
  }
  if (is_at_rest()) decoder_.advance(sent);
  reader.take(sizeof(uint64_t));
  answer_due_ |= reader.byte() != 0;
}

// The socket and the queue cannot be waited for together, so they take turns while a confirmation is under way.
std::chrono::milliseconds WalReader::await_copies() {
  const uint64_t activity = shared_.queue.activity();
  const auto waited = shared_.copies.wait();
  if (shared_.copies.has_news()) return 0ms;
  if (waited == 0s) return 200ms;
  if (waited > 1s || !synchronous_ || !is_at_rest()) return 10ms;
  shared_.queue.await_activity(activity, 1ms);
  return 0ms;
}

size_t WalReader::read_messages(pg::Connection& walsender) {
  const FrameNumber frame = live_.lane().next_frame();
  size_t messages = 0;
  drained_ = false;
  while (messages < size_t{1} << 20U) {
    if (open_->is_replaying()) {
      open_->replay_one_message();
    } else if (const auto message = walsender.poll_copy(messages == 0 ? await_copies() : 0ms)) {
      read_stream_message(*message);
    } else {
      drained_ = true;
      break;
    }
    if (++messages % 1024 == 0 && live_.lane().next_frame() > frame + 1) break;
  }
  return messages;
}

void WalReader::sync_and_confirm(pg::Connection& walsender, bool with_idle_progress, bool due) {
  SourcePosition synced = live_.sync();
  if (with_idle_progress && to_lsn(synced) < position() && is_at_rest()) {
    // The slot never passes the newest frame, so a slot that has done so has been read by someone else.
    live_.lane().mark();
    synced = live_.sync();
  }
  const SourcePosition copied = shared_.copies.pass(live_.lane().next_frame(), synced);
  // Until the history is known to be the same, the slot stays where it can show that.
  const Lsn confirmed = decoder_.is_checking_history() || copied.empty() ? Lsn() : to_lsn(copied);
  const bool needs_others = shared_.copies.needs_others();
  if (confirmed == std::exchange(confirmed_, confirmed) && needs_others && !due) return;
  std::string answer = "r";
  // The first is what releases a commit under synchronous_commit = remote_write.
  for (const Lsn lsn : {needs_others ? confirmed : position(), confirmed, confirmed}) put_big_endian(answer, lsn);
  put_big_endian(answer, static_cast<uint64_t>(microseconds_since_1970() - kMicrosecondsFrom1970To2000));
  answer += '\0';
  walsender.put_copy(answer);
}

void WalReader::await_room(pg::Connection* walsender) {
  Every look_up(500ms);
  while (!stop_.stop_requested() && !shared_.queue.has_room(kLiveLane)) {
    // Children and the queue's own deletion can only go on with what is synced.
    walsender != nullptr ? sync_and_confirm(*walsender, false) : static_cast<void>(live_.sync());
    if (walsender != nullptr && look_up.due()) shared_.status.set_progress(position(), flushed_lsn(source_));
    shared_.queue.await_activity(shared_.queue.activity(), 50ms);
  }
  if (walsender == nullptr && stop_.stop_requested()) throw Unavailable("interrupted");
}

pg::Connection WalReader::start_walsender(bool as_stored) {
  pg::Connection walsender = shared_.connect(stop_, true);
  walsender.execute(as_stored ? kSendAsStored : decoding_memory());
  walsender.begin_copy(fmt::format(
      "START_REPLICATION SLOT {} LOGICAL 0/0 (proto_version '2', publication_names {}, messages 'true', "
      "streaming '{}', binary '{}')",
      quote_name(shared_.slot), quote_text(shared_.slot), shared_.takes_open_transactions && !as_stored, as_stored));
  return walsender;
}

void WalReader::stream() {
  pg::Connection walsender = start_walsender();
  begin_reading();
  ReadPace pace(walsender.narrow_local_window(ReadPace::kNarrowWindowBytes));
  stretch_ = 0;
  Every look_up(500ms);
  Every idle_progress(5s);
  bool behind = false;
  while (!stop_.stop_requested() && !(behind && is_at_rest())) {
    await_room(&walsender);
    const FrameNumber frame = live_.lane().next_frame();
    const size_t messages = read_messages(walsender);
    pace.count(messages, std::chrono::steady_clock::now());
    const bool asked = std::exchange(answer_due_, false);
    const bool looks_up = look_up.due();
    if (looks_up) {
      synchronous_ = may_be_synchronous_standby(source_, shared_.slot);
      shared_.copies.set_holds_commits(synchronous_ && is_synchronous_standby(source_, shared_.slot));
    }
    const bool has_news =
        live_.lane().bundled_changes() > 0 || live_.lane().next_frame() != frame || shared_.copies.has_news();
    // The sync is the clock: what arrives during one is the next frame.
    if (looks_up || asked || synchronous_ || has_news) {
      sync_and_confirm(walsender, asked || synchronous_ || (looks_up && idle_progress.due()), looks_up || asked);
    }
    if (looks_up) behind = plan_bulk_read(open_->any() ? kBacklogToLeaveOpenTransactions : kBacklogToLeaveStream) != 0;
    if (drained_ && !synchronous_) std::this_thread::sleep_for(pace.nap(open_->any()));
  }
  end_reading();
  sync_and_confirm(walsender, false);
  stretch_ = 0;
  walsender.end_replication();
}

}  // namespace fanlog
