#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "origin/postgres/wal/pgoutput.h"
#include "origin/stream/spool.h"

namespace fanlog::pg_source {

// Reads the messages of one walsender or bulk read, among which are blocks of large transactions that are still
// open.
//
// Such a transaction goes into the lane early, and also into a spool. When the early copy cannot stand, as after DDL
// or a rollback to a savepoint, it is voided, and the spool is replayed at the commit like any other transaction. So
// the source never decodes it twice, and sinks never undo a part of one.
class StreamedTransactions {
 public:
  // Gives those of the subtransactions that the source has rolled back.
  using FindAborted = std::function<std::vector<TransactionId>(const std::vector<TransactionId>&)>;

  StreamedTransactions(PgOutput& decoder, LaneWriter& lane, std::filesystem::path folder, FindAborted find_aborted)
      : decoder_(decoder), lane_(lane), folder_(std::move(folder)), find_aborted_(std::move(find_aborted)) {}

  // Turns off the early sending of open transactions. Call it for a read that may end before they do, as their pieces
  // would then be voided.
  void send_none_early() { sends_early_ = false; }
  // It must not be replaying. `lsn` is the position that the source gave with the message.
  void read(std::string_view message, Lsn lsn);
  bool is_replaying() const { return replayed_.has_value(); }
  void replay_one_message();

  bool any() const { return !open_.empty(); }
  // Whether the lane is between transactions and blocks.
  bool is_at_rest() const { return block_ == nullptr && !replayed_ && !decoder_.in_transaction(); }

 private:
  struct Open {
    TransactionId id = 0;
    Spool spool;
    PgOutput::Relations described;
    // The subtransactions that have messages, with repeats, and those that were rolled back.
    std::vector<uint32_t> subtransactions;
    std::vector<uint32_t> aborted;
    bool has_rows_outside_subtransactions = false;
    Lsn first_row = 0;
    std::string commit;

    // These two need `aborted` to be complete and sorted.
    bool was_aborted(uint32_t subtransaction) const;
    bool has_rows() const;
  };

  Open& find(uint32_t transaction);
  void start_block(ByteReader message);
  void continue_block(std::string_view message);
  void end_block();
  void abort(ByteReader message);
  void commit(ByteReader message);
  void find_unreported_aborts(Open& open) const;

  PgOutput& decoder_;
  LaneWriter& lane_;
  std::filesystem::path folder_;
  FindAborted find_aborted_;
  std::map<uint32_t, Open> open_;
  Open* block_ = nullptr;
  bool sends_early_ = true;
  bool block_is_early_ = false;
  std::optional<Open> replayed_;
};

}  // namespace fanlog::pg_source
