// A walsender gives each commit at once, but makes one send a message, which is several times slower than the decoding
// itself. A bulk read is fast, but gives nothing until it ends. So capture goes back and forth between the two: it
// reads a backlog in bulk, and follows a walsender while it is current. Either moves the slot only to what the queue
// has synced.

#include "origin/postgres/wal/wal_reader.h"

#include "origin/postgres/setup.h"
#include "origin/postgres/wal/bulk_reader.h"
#include "origin/postgres/wal/row_halt.h"
#include "origin/postgres/wal/unsendable_row.h"
#include "origin/postgres/wal/walsender.h"
#include "origin/status.h"
#include "origin/stream_end.h"
#include "support/log.h"

namespace fanlog::pg_source {
namespace {

constexpr std::string_view kUndefinedObject = "42704";

// Returns on a stop, or once the row has been skipped.
void meet_unsendable_row(SlotDecoder& slot, const pg::SqlError& refusal) {
  // The source never has to send the row if its transaction is rolled back.
  if (slot.has_open_transactions() && slot.streams_open_transactions()) {
    slot.stop_streaming_open_transactions();
    throw Unavailable(
        "it cannot send a row of an open transaction. Until the origin restarts, transactions travel "
        "only after their commit");
  }
  slot.end_read();
  slot.output().live.sync();
  slot.output().status.set_capture_trouble(Error("the source cannot send a row; looking for its table"), false);
  const Lsn end = flushed_lsn(slot.source());
  const UnsendableRow row = examine_row(refusal, start_walsender(slot, RowFormat::AsStored), end);
  halt_at_row(slot, row);
}

}  // namespace

void read_wal(SlotDecoder& slot) {
  BulkReader bulk(slot);
  while (!slot.stop().stop_requested()) {
    slot.pgoutput().resume_at(find_slot(slot.source(), slot.name()).value_or(Slot()).confirmed);
    const WalSample wal = slot.sample_wal();
    slot.note_progress(slot.position(), wal);
    const std::optional<Backlog> backlog = bulk.find_backlog(slot.position(), wal.flushed);
    try {
      if (backlog) {
        bulk.read(*backlog);
      } else if (slot.source().is_bloated()) {
        // Capture connects anew, which gives the memory back. The new connection must not find the lock still taken.
        slot.source().execute("select pg_advisory_unlock_all()");
        return;
      } else {
        bulk.expect_new_backlog();
        follow_walsender(slot, [&](Lsn read, Lsn end) { return bulk.find_backlog(read, end).has_value(); });
      }
    } catch (const SpoolFull& full) {
      log::warning("{}. Until the origin restarts, transactions travel only after their commit", full.what());
      slot.stop_streaming_open_transactions();
      throw;
    } catch (const pg::SqlError& refusal) {
      if (refusal.sqlstate() == kUndefinedObject) {
        // The WAL is decoded with the catalog of its time, so nothing that is done now brings the object back.
        throw Error(remedy_for_gap(slot.origin().name), "{}", refusal.what());
      }
      if (!unsendable_row_at(refusal)) throw;
      meet_unsendable_row(slot, refusal);
    }
  }
}

}  // namespace fanlog::pg_source
