#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "origin/context.h"
#include "origin/freshness_prover.h"
#include "origin/postgres/source_server.h"
#include "origin/postgres/wal/open_transactions.h"
#include "origin/postgres/wal/pgoutput.h"
#include "origin/postgres/wal/streamed_transactions.h"
#include "origin/postgres/wal/wal_sampler.h"
#include "origin/postgres/watch/ddl_tracking.h"

namespace fanlog::pg_source {

// Takes the slot's messages into the live lane, whether a walsender or a bulk read has fetched them, and keeps what
// must last from one such read to the next. It belongs to the capture thread.
class SlotDecoder {
 public:
  // `source` holds the origin's lock.
  SlotDecoder(const OriginContext& origin, const CaptureOutput& output, const SourceServer& server,
              pg::Connection& source, DdlTracking& ddl, OpenTransactions& open_transactions, std::stop_token stop);

  const OriginContext& origin() const { return origin_; }
  const CaptureOutput& output() const { return output_; }
  const std::string& name() const { return server_.slot(); }
  const std::stop_token& stop() const { return stop_; }
  pg::Connection& source() { return source_; }
  pg::Connection connect_walsender() const;
  CatalogJournal& journal() { return journal_; }
  PgOutput& pgoutput() { return pgoutput_; }
  // How far the live lane has the source's log.
  Lsn position() const { return to_lsn(output_.live.lane().source_position()); }

  // Another thread may call this, while the capture thread leaves `source()` alone.
  WalSample sample_wal() { return sampler_.sample(source_); }
  // Notes what capture must read to be current as of the sample, and tells status how far behind `read` is.
  void note_progress(Lsn read, const WalSample& sample);
  // Proves the lane current as of the newest sample that it has passed. Call it after a sync.
  void prove();

  // Each read sends the open transactions from their start, so it begins with none. The result lives until `end_read`.
  StreamedTransactions& begin_read();
  // Voids what the lane has of the transactions that are still open.
  void end_read();
  bool has_open_transactions() const { return read_ && read_->any(); }
  // Whether the last read ended while a transaction was open.
  bool left_transactions_open() const { return left_transactions_open_; }

  bool streams_open_transactions() const { return open_transactions_ == OpenTransactions::Streamed; }
  void stop_streaming_open_transactions() { open_transactions_ = OpenTransactions::HeldUntilCommit; }
  // The statement that gives a connection the right logical_decoding_work_mem.
  std::string decoding_memory_statement() const;

 private:
  pg::Connection& second();

  const OriginContext& origin_;
  const CaptureOutput& output_;
  const SourceServer& server_;
  pg::Connection& source_;
  CatalogJournal& journal_;
  OpenTransactions& open_transactions_;
  const std::stop_token stop_;
  PgOutput pgoutput_;
  FreshnessProver prover_{origin_, output_.live};
  WalSampler sampler_;
  // It takes questions while the first connection is busy with a bulk read.
  std::optional<pg::Connection> second_;
  std::optional<StreamedTransactions> read_;
  bool left_transactions_open_ = false;
};

}  // namespace fanlog::pg_source
