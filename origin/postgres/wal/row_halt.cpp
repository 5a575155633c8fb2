#include "origin/postgres/wal/row_halt.h"

#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/wal/restart_point.h"
#include "support/log.h"
#include "support/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

// Null if the catalog has none.
const Table* table_with_oid(const Catalog& catalog, uint32_t oid) {
  for (const auto& [id, definition] : catalog.tables()) {
    if (definition->table->source_id == oid) return &*definition->table;
  }
  return nullptr;
}

// A message, or a row of a table that the stream does not know, may tell of DDL. Then no table can be trusted.
SchemeChange change_in_place_of(const UnsendableRow& row, const StreamScheme& scheme) {
  if (row.has_messages) return scheme.mark_all_stale();
  SchemeChange reload;
  for (const uint32_t oid : row.changed_tables) {
    const Table* table = table_with_oid(scheme.catalog, oid);
    if (table == nullptr) return scheme.mark_all_stale();
    reload.change.rewritten.push_back(table->id);
  }
  return reload;
}

std::string describe(const OriginShared& shared, const UnsendableRow& row, const Position& position) {
  const StreamScheme& scheme = shared.live.scheme();
  std::string name = row.table == 0 ? "a table" : fmt::format("the table with the oid {}", row.table);
  if (const Table* table = table_with_oid(scheme.catalog, row.table)) name = table->name.text();
  const SchemeChange change = change_in_place_of(row, scheme);
  const std::string way_on =
      row.commit_end == 0
          ? fmt::format("stop the origin, run `fanlog teardown {}` and start it: every sink loads its tables again",
                        shared.name)
          : fmt::format("run `fanlog skip {} {}`: the sinks load {} again", shared.name, to_string(position),
                        change.marks_catalog_stale ? "all tables" : "the tables of its transaction");
  return fmt::format(
      "the source cannot send a row of {} at {} in its log, as {}. Correct or delete the row, and then {}", name,
      lsn_text(row.position), row.reason, way_on);
}

// The id of the order, or nothing on a stop. Other requests wait until capture goes on.
std::optional<uint64_t> await_skip(OriginShared& shared, const Position& position, const std::stop_token& stop) {
  std::optional<uint64_t> order;
  while (!order && rest(stop, 100ms)) {
    for (const ControlRequest& request : shared.requests.take_new()) {
      if (request.kind == ControlRequest::Kind::Skip && request.sink == shared.name && request.position == position)
        order = request.id;
      shared.requests.retry(request.id);
    }
  }
  return order;
}

}  // namespace

void halt_at_row(OriginShared& shared, pg::Connection& source, const UnsendableRow& row, const std::stop_token& stop) {
  LiveWriter& live = shared.live;
  // The lane is past the transaction if the origin was killed in the middle of a skip.
  if (row.commit_end == 0 || row.commit_end > to_lsn(live.lane().source_position())) {
    const Position position{shared.epoch(), live.lane().next_frame()};
    shared.status.set_trouble(OriginStatus::Job::Capture, describe(shared, row, position), true);
    // Trying again could only make the source decode the row again.
    while (row.commit_end == 0 && rest(stop, 1h)) {
    }
    const std::optional<uint64_t> order = await_skip(shared, position, stop);
    if (!order) return;
    const SchemeChange change = change_in_place_of(row, live.scheme());
    const TransactionId transaction = widen_transaction(row.transaction, shared.recent_commits.complete_from());
    shared.recent_commits.add(transaction);
    // A reading of the catalog from before the commit must not end the doubt.
    if (change.marks_catalog_stale) shared.journal.note_event(CatalogJournal::kDoubt, transaction);
    live.lane().begin({.source_position = live.lane().source_position()});
    live.put_event(change);
    live.commit(to_source_position(row.commit_end, row.commit_end));
    live.sync();
    log::warning("passed over the transaction that ends at {}, so {} tables load again", lsn_text(row.commit_end),
                 change.change.rewritten.size());
    shared.requests.answer(*order, {.epoch = position.epoch, .frame = live.lane().next_frame()});
  }
  advance_slot(source, shared.slot, row.commit_end, false);
}

}  // namespace fanlog
