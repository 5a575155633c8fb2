#include "origin/postgres/wal/bulk_reader.h"

#include <algorithm>

#include "origin/postgres/setup.h"
#include "origin/postgres/wal/restart_point.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/postgres/wal/temp_file_limit.h"
#include "origin/postgres/wal/unsendable_row.h"
#include "origin/postgres/wal/x.h"
#include "origin/quorum_gate.h"
#include "support/log.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMiB = uint64_t{1} << 20U;
const uint64_t kFirstStretch = x_switch("FIRST", 32) * kMiB;
// The source builds a stretch's whole result in a temporary file.
const uint64_t kLongestStretch = x_switch("LONGEST", 512) * kMiB;
// A transaction that a stretch cuts is decoded again, so a stretch should hold this many.
const uint64_t kTransactionsInStretch = x_switch("TIS", 256);
constexpr uint64_t kLongestRedecoding = 1024 * kMiB;
// A bulk read hands over nothing until its end. So that sinks have work meanwhile, this part of a backlog of large
// transactions is read first, and then once more with the rest.
const uint64_t kHeadsInBacklog = x_switch("HEADS", 3);
// A backlog up to this size is read in halves, and sinks apply the first while the source decodes the second.
const uint64_t kLongestHalvedBacklog = x_switch("HALVED", 256) * kMiB;
constexpr size_t kCopyHeaderBytes = 19;

}  // namespace

std::optional<Backlog> BulkReader::find_backlog(Lsn read, Lsn end) {
  pg::Connection& source = slot_.source();
  if (end < read + x_switch("LEAST", 4) * kMiB || read < resumes_at_) return std::nullopt;
  const std::optional<Slot> found = find_slot(source, slot_.name());
  // Only a walsender releases the commits that wait for a synchronous standby, and reads on beyond what is confirmed.
  if (!found || slot_.output().quorum.needs_others() || may_be_synchronous_standby(source, slot_.name()))
    return std::nullopt;
  if (!has_temp_file_limit(source)) {
    log::info(
        "the origin streams its backlog, which is slower than bulk reads: those need a temp_file_limit for its role");
    resumes_at_ = kNever;
    return std::nullopt;
  }
  const Lsn position = slot_.position();
  const uint64_t redecoding = position - std::min(position, found->restart);
  if (redecoding > kLongestRedecoding || redecoding > 16 * (end - position)) return std::nullopt;
  return Backlog{end, redecoding, (end - std::min(end, found->restart)) / found->transactions};
}

BulkReader::Stretch BulkReader::plan(const Backlog& backlog) {
  const uint64_t bytes = backlog.end - slot_.position();
  const bool is_first = stretch_bytes_ == 0;
  const uint64_t grown = is_first && bytes <= kLongestHalvedBacklog ? bytes / 2 : stretch_bytes_ * x_switch("GROW", 4);
  stretch_bytes_ =
      std::clamp(std::max({grown, backlog.redecoding * 2, backlog.mean_transaction_bytes * kTransactionsInStretch}),
                 kFirstStretch, kLongestStretch);
  // A short remainder is not worth a call of its own, so the last stretch may be up to half as long again.
  if (bytes >= stretch_bytes_ * x_switch("REST", 15) / 10) {
    return {Stretch::Kind::Partial, slot_.position() + stretch_bytes_, backlog.redecoding};
  }
  const bool has_head =
      kHeadsInBacklog != 0 && is_first && bytes > kFirstStretch * 3 / 2 && backlog.redecoding < bytes / 4;
  return {has_head ? Stretch::Kind::WholeWithHeadFirst : Stretch::Kind::Last, backlog.end, backlog.redecoding};
}

void BulkReader::read(const Backlog& backlog) {
  pg::Connection& source = slot_.source();
  Stretch stretch = plan(backlog);
  const bool logs_restart_point = x_switch("POINT", 1) != 0 && stretch.kind != Stretch::Kind::Partial &&
                                  stretch.end - slot_.position() >= kFirstStretch / 2;
  if (logs_restart_point) {
    log_restart_point(source, slot_.name());
    stretch.end = flushed_lsn(source);
  }
  log::debug("reading the log in bulk from {} to {}", lsn_text(slot_.position()), lsn_text(stretch.end));
  const Outcome outcome = fetch_or_give_up(stretch, slot_.begin_read());
  slot_.end_read();
  if (outcome == Outcome::MustBeReadAgain) {
    log::info("the source decoded its log in another way the second time: reading it again");
  }
  log::debug("the read has ended");
  if (outcome != Outcome::Read) return;
  LiveWriter& live = slot_.output().live;
  slot_.pgoutput().advance(stretch.end);
  live.lane().mark();
  advance_slot(source, slot_.name(), to_lsn(live.sync()),
               x_switch("PASS", 1) != 0 && logs_restart_point && !slot_.left_transactions_open());
  log::debug("the slot has been advanced");
  slot_.prove();
}

BulkReader::Outcome BulkReader::fetch_or_give_up(const Stretch& stretch, StreamedTransactions& messages) {
  try {
    return fetch(stretch, messages);
  } catch (const pg::SqlError& refusal) {
    const bool lacks_room = refusal.sqlstate().starts_with("53") || refusal.sqlstate().starts_with("54");
    if ((!lacks_room && !unsendable_row_at(refusal)) || !messages.is_at_rest()) throw;
    if (met_temp_file_limit(refusal)) {
      log::info("the backlog is too large for a bulk read's temporary file, so the origin streams it");
      resumes_at_ = flushed_lsn(slot_.source());
    } else {
      log::warning("a bulk read failed, so the origin streams instead: {}", refusal.what());
      resumes_at_ = kNever;
    }
    return Outcome::LeftToWalsender;
  }
}

BulkReader::Outcome BulkReader::fetch(const Stretch& stretch, StreamedTransactions& messages) {
  pg::Connection& source = slot_.source();
  const Lsn start = slot_.position();
  const uint64_t bytes = stretch.end - start;
  const bool sends_early = stretch.kind != Stretch::Kind::Partial && !slot_.left_transactions_open();
  if (!sends_early) messages.send_none_early();
  source.execute(slot_.decoding_memory_statement());
  limit_temp_files(source, bytes + stretch.redecoding);
  // The sample decodes from the slot's restart position too.
  if (stretch.redecoding <= std::max(kLeastBacklog, bytes / 16) &&
      sample_outgrows_its_log(source, slot_.name(), start, stretch.redecoding)) {
    log::info("the backlog begins with values that are far larger than their log, so the origin streams it");
    resumes_at_ = flushed_lsn(source);
    return Outcome::LeftToWalsender;
  }
  RepeatedHead head;
  if (sends_early && stretch.kind == Stretch::Kind::WholeWithHeadFirst && slot_.streams_open_transactions()) {
    log::debug("reading the head of the backlog first");
    peek(start + bytes / kHeadsInBacklog, head, messages);
    slot_.output().live.sync();
    head.begin_second_read();
  }
  peek(stretch.end, head, messages);
  return head.agrees() ? Outcome::Read : Outcome::MustBeReadAgain;
}

void BulkReader::peek(Lsn until, RepeatedHead& head, StreamedTransactions& messages) {
  pg::Connection& source = slot_.source();
  LiveWriter& live = slot_.output().live;
  source.begin_copy(fmt::format(
      "copy (select lsn, data from pg_logical_slot_peek_binary_changes({0}, '{1}', null, 'proto_version', '2', "
      "'publication_names', {0}, 'messages', 'true', 'streaming', '{2}')) to stdout (format binary)",
      quote_text(slot_.name()), lsn_text(until), slot_.streams_open_transactions()));
  size_t header = kCopyHeaderBytes;
  Every release(100ms);
  for (FrameNumber frame = 0;;) {
    if (const FrameNumber next = live.lane().next_frame(); next != std::exchange(frame, next)) {
      // The lane is synced from time to time, because the queue can delete only frames that a sync has released.
      if (release.due()) {
        live.sync();
        slot_.prove();
      }
      await_room();
    }
    if (messages.is_replaying()) {
      messages.replay_one_message();
      continue;
    }
    const std::optional<std::string_view> row = source.get_copy();
    if (!row) return;
    ByteReader reader(*row);
    reader.take(std::exchange(header, 0));
    // A row has two fields, each after its size. The trailer has -1.
    if (reader.big_endian<uint16_t>() != 2) continue;
    reader.take(sizeof(uint32_t));
    const auto lsn = reader.big_endian<Lsn>();
    const std::string_view message = reader.take(reader.big_endian<uint32_t>());
    if (head.judge(message) == RepeatedHead::Verdict::New) messages.read(message, lsn);
  }
}

void BulkReader::await_room() {
  StreamQueue& queue = slot_.origin().queue;
  while (!slot_.stop().stop_requested() && !queue.has_room(kLiveLane)) {
    // Children and the queue's own deletion can only go on with what is synced.
    slot_.output().live.sync();
    queue.signals().await_activity(queue.signals().activity(), 50ms);
  }
  if (slot_.stop().stop_requested()) throw Unavailable("interrupted");
}

}  // namespace fanlog::pg_source
