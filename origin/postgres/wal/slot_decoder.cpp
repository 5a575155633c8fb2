#include "origin/postgres/wal/slot_decoder.h"

#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/watch/silence_watch.h"
#include "origin/status.h"
#include "origin/writes/receipt_note.h"

namespace fanlog::pg_source {

SlotDecoder::SlotDecoder(const OriginContext& origin, const CaptureOutput& output, const SourceServer& server,
                         pg::Connection& source, DdlTracking& ddl, OpenTransactions& open_transactions,
                         std::stop_token stop)
    : origin_(origin),
      output_(output),
      server_(server),
      source_(source),
      journal_(ddl.journal),
      open_transactions_(open_transactions),
      stop_(std::move(stop)),
      pgoutput_(output.live, origin.markers, output.recent_commits, current_snapshot(source).first_unseen,
                {server.slot(), ddl.journal, ddl.polls, [this]() -> pg::Connection& { return second(); },
                 [this](std::string_view note) { put_receipts(origin_, output_.live, note); }}) {
  source_.execute("set work_mem = '4MB'");
  output.recent_commits.start_at(next_transaction(source));
}

pg::Connection SlotDecoder::connect_walsender() const {
  pg::Connection walsender = server_.connect_walsender(stop_);
  watch_for_silence(walsender, SourceConnection::Walsender, origin_, server_, stop_);
  return walsender;
}

void SlotDecoder::note_progress(Lsn read, const WalSample& sample) {
  prover_.note_log_end(sample.moment, to_source_position(sample.goal));
  output_.status.set_progress(read, sample.flushed);
}

// The lane's position says nothing about this server's log until the two are known to have the same history.
void SlotDecoder::prove() {
  if (!pgoutput_.is_checking_history()) prover_.prove();
}

StreamedTransactions& SlotDecoder::begin_read() {
  return read_.emplace(pgoutput_, output_.live.lane(), origin_.folder,
                       [this](const std::vector<TransactionId>& asked) { return aborted_among(second(), asked); });
}

void SlotDecoder::end_read() {
  left_transactions_open_ = has_open_transactions();
  read_.reset();
  output_.live.abort();
}

// The source streams an open transaction whenever it holds this much of it, so no more than that is left to send at the
// commit. If streaming is off, it spills the transaction to disk instead and reads it back, which triples the cost of
// decoding.
std::string SlotDecoder::decoding_memory_statement() const {
  if (!streams_open_transactions()) return "reset logical_decoding_work_mem";
  return "select set_config(name, least(reset_val::int, 4096)::text, false) from pg_settings "
         "where name = 'logical_decoding_work_mem'";
}

pg::Connection& SlotDecoder::second() {
  if (!second_) {
    second_ = server_.connect(stop_);
    watch_for_silence(*second_, SourceConnection::Inquiry, origin_, server_, stop_);
  }
  return *second_;
}

}  // namespace fanlog::pg_source
