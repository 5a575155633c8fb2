#include "origin/postgres/promotion/demote.h"

#include "origin/postgres/continuity.h"
#include "origin/postgres/promotion/read_only.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/stream/checkpoint.h"
#include "support/log.h"
#include "support/pacing.h"
#include "support/postgres/psql_script.h"
#include "support/text.h"

namespace fanlog {
namespace {

using Kind = ControlRequest::Kind;

std::string synchronous_obstacle(pg::Connection& source, const std::string& slot) {
  const bool has_others =
      source.execute("select from pg_stat_replication where sync_priority > 0 and application_name <> $1", {slot})
          .rows() > 0;
  if (has_others || !may_be_synchronous_standby(source, slot)) return "";
  return fmt::format(
      "its server's commits would wait for {} for ever. Run there: ALTER SYSTEM SET synchronous_standby_names = ''; "
      "SELECT pg_reload_conf();",
      slot);
}

std::string list_of(pg::Connection& source, std::string_view names) {
  return source.execute(fmt::format("select string_agg(name, ', ') from ({} limit 10) found(name)", names)).string();
}

// Read-only is only a default, so the slot is asked whether anybody wrote after the stream's end.
bool was_written_after(pg::Connection& source, const std::string& slot, Lsn end) {
  source.execute(
      "select pg_replication_slot_advance(slot_name, $2::pg_lsn) from pg_replication_slots "
      "where slot_name = $1 and confirmed_flush_lsn < $2::pg_lsn",
      {slot, lsn_text(end)});
  // Decoding stops at what is flushed, and the commit of a write flushes all before it.
  source.execute("select pg_logical_emit_message(true, 'fanlog', '')");
  return source
      .execute(R"(select exists (
                    select from pg_logical_slot_peek_binary_changes($1::name, null, null, 'proto_version', '1',
                                                                    'publication_names', $2::text)
                    where chr(get_byte(data, 0)) in ('I', 'U', 'D', 'T')))",
               {slot, slot})
      .boolean();
}

void require_no_later_write(OriginShared& shared, pg::Connection& source, FrameNumber last,
                            const std::stop_token& stop) {
  const std::optional<Frame> frame = shared.queue.read(kLiveLane, last)->next();
  if (!frame) throw Error("its queue lacks the stream's last frame");
  // The walsender lets go of the slot a moment after capture has ended.
  while (source.execute("select from pg_replication_slots where slot_name = $1 and active", {shared.slot}).rows() > 0) {
    if (!rest(stop, std::chrono::milliseconds(5))) throw Unavailable("interrupted");
  }
  source.execute("set synchronous_commit = local");
  if (was_closed(source) && !was_written_after(source, shared.slot, to_lsn(frame->header().source_position))) return;
  throw Error(
      "its source has taken writes since it was made read-only, and a swap would give them up. Stop the clients that "
      "override read-only. `fanlog promote {}` calls the swap off, and loses nothing",
      shared.name);
}

void require_nothing_prepared(pg::Connection& source, std::string_view age) {
  const std::string prepared = list_of(
      source,
      fmt::format(
          "select gid from pg_prepared_xacts where database = current_database() and prepared <= now() - interval '{}'",
          age));
  if (!prepared.empty()) throw Error("prepared transactions could still commit: {}. End them first", prepared);
}

ControlReply examine(OriginShared& shared, const std::stop_token& stop) {
  pg::Connection source = shared.connect(stop);
  if (!pg::is_superuser(source)) throw Error("its role must be a superuser for a swap");
  if (const std::string obstacle = synchronous_obstacle(source, shared.slot); !obstacle.empty()) {
    throw Error("{}", obstacle);
  }
  const std::string triggers = list_of(
      source, "select format('%I on %s', tgname, tgrelid::regclass) from pg_trigger where tgenabled in ('A', 'R')");
  if (!triggers.empty()) {
    throw Error("these triggers would fire on the rows that it gets as a sink: {}. Make them ordinary ones", triggers);
  }
  const std::optional<FrameNumber> last = SourceNotes(shared.folder).last_frame();
  require_nothing_prepared(source, last ? "0" : "5 seconds");
  ControlReply reply{.frame = last.value_or(0)};
  if (last) require_no_later_write(shared, source, *last, stop);
  const std::string writers = list_of(source, R"(
    select setrole::regrole::text from pg_db_role_setting, unnest(setconfig) setting
    where setrole <> 0 and setting ~* '^default_transaction_read_only=(of|f|n|0)'
      and setdatabase in (0, (select oid from pg_database where datname = current_database())))");
  if (!writers.empty()) {
    reply.lines.push_back(
        fmt::format("these roles override default_transaction_read_only, so stop their writes to {} yourself: {}",
                    shared.name, writers));
  }
  return reply;
}

ControlReply close(OriginShared& shared, const std::stop_token& stop) {
  pg::Connection source = shared.connect(stop);
  SourceNotes(shared.folder).set_closed(true);
  close_to_writes(source, stop);
  log::info("the source is read-only for a role swap");
  require_nothing_prepared(source, "0");
  return {};
}

ControlReply reopen(OriginShared& shared, const std::stop_token& stop) {
  const SourceNotes notes(shared.folder);
  if (!notes.is_closed()) return {};
  pg::Connection source = shared.connect(stop);
  const std::lock_guard no_handover(shared.handover_mutex);
  notes.set_last_frame(std::nullopt);
  open_to_writes(source, stop);
  notes.set_closed(false);
  log::info("the role swap is called off, and the source takes writes again");
  return {.lines = {fmt::format("The swap is called off, and the source of {} takes writes again.", shared.name)}};
}

std::optional<HandoverState> handover_state_in(const std::filesystem::path& folder, StreamQueue& queue) {
  const std::optional<FrameNumber> last = SourceNotes(folder).last_frame();
  if (!last) return std::nullopt;
  try {
    const std::optional<Checkpoint> checkpoint = load_checkpoint(checkpoint_in(folder));
    const std::optional<Frame> frame = queue.read(kLiveLane, *last)->next();
    if (!checkpoint || !frame || checkpoint->position != Position{frame->header().epoch, *last + 1})
      return std::nullopt;
    return HandoverState{checkpoint->scheme.catalog.restate(), checkpoint->scheme.document, header_after(*frame)};
  } catch (const Error& damage) {
    log::warning("{}", damage.what());
    return std::nullopt;
  }
}

}  // namespace

ControlReply answer_swap_request(OriginShared& shared, SlowRequests& slow, const ControlRequest& request) {
  if (shared.live.committed_scheme()->document.empty()) {
    return request.kind == Kind::Reopen ? ControlReply() : ControlReply{.error = "it has not begun to capture"};
  }
  if (request.kind == Kind::Close) {
    if (const auto last = SourceNotes(shared.folder).last_frame()) return {.epoch = shared.epoch(), .frame = *last};
  }
  const auto work = request.kind == Kind::Examine ? examine : (request.kind == Kind::Close ? close : reopen);
  ControlReply reply = slow.answer(request.id, [&shared, work](const auto& stop) { return work(shared, stop); });
  if (request.kind != Kind::Close || reply.pending || !reply.error.empty()) return reply;
  shared.queue.wake();
  return shared.requests.ask(request);
}

void hand_over(OriginShared& shared, const ControlRequest& request) {
  const SourceNotes notes(shared.folder);
  const std::lock_guard no_reopening(shared.handover_mutex);
  if (!notes.is_closed()) return;
  if (shared.live.scheme().is_catalog_stale) return shared.requests.retry(request.id);
  shared.live.abort();
  const FrameNumber last = shared.live.lane().mark();
  shared.live.save();
  notes.set_last_frame(last);
  require_no_handover(shared);
}

void require_no_handover(const OriginShared& shared) {
  if (!SourceNotes(shared.folder).last_frame()) return;
  throw Halt(
      "the source is read-only, and capture has ended for a role swap. If `fanlog promote` was interrupted, run it "
      "again; or call the swap off with `fanlog promote {}`",
      shared.name);
}

// The publication goes last, so a start that is cut short does all of this again.
void step_down(pg::Connection& database, const std::string& name, const std::filesystem::path& folder,
               StreamQueue& queue, const std::stop_token& stop, const std::function<void(const HandoverState&)>& join) {
  const std::string slot = slot_name(name);
  if (database.execute("select from pg_publication where pubname = $1", {slot}).rows() == 0) return;
  database.execute("set synchronous_commit = local");
  if (!was_closed(database)) close_to_writes(database, stop);
  if (!try_lock_origin(database, slot)) throw Unavailable("another process is still reading it as {}", name);

  const SourceNotes notes(folder);
  std::optional<HandoverState> handover_state = handover_state_in(folder, queue);
  if (const std::optional<Slot> found = find_slot(database, slot)) {
    if (handover_state &&
        (found->is_lost || was_written_after(database, slot, to_lsn(handover_state->next.source_position)))) {
      log::error("the database was written after it had stopped being the source, and the stream lacks those changes");
      handover_state.reset();
    }
    if (!handover_state) notes.set_last_frame(std::nullopt);
    database.execute("select pg_drop_replication_slot($1)", {slot});
  }
  if (const std::string obstacle = synchronous_obstacle(database, slot); !obstacle.empty()) throw Error("{}", obstacle);
  if (handover_state) join(*handover_state);
  notes.set_last_frame(std::nullopt);
  notes.set_closed(false);
  tear_down_source(database, slot);
  log::info("this database is no longer a source, and stays read-only for applications");
}

}  // namespace fanlog
