#include "origin/postgres/promotion/demotion_session.h"

#include "origin/postgres/promotion/inventory.h"
#include "origin/postgres/promotion/read_only.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/postgres/writes/write_tables.h"
#include "support/log.h"
#include "support/postgres/psql_script.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {
namespace {

class PostgresDemotionSession final : public DemotionSession {
 public:
  PostgresDemotionSession(std::string origin, const SourceServer& server, const std::stop_token& stop)
      : origin_(std::move(origin)), slot_(server.slot()), stop_(stop), source_(server.connect(stop)) {}

  std::vector<std::string> examine(const std::optional<SourcePosition>& stream_end) override {
    if (!pg::is_superuser(source_)) throw Error("its role must be a superuser for a swap");
    require_commits_not_to_wait(source_, slot_);
    const std::string triggers =
        list_of("select format('%I on %s', tgname, tgrelid::regclass) from pg_trigger where tgenabled in ('A', 'R')");
    if (!triggers.empty()) {
      throw Error(Remedy("Make them ordinary ones"), "these triggers would fire on the rows that it gets as a sink: {}",
                  triggers);
    }
    require_nothing_prepared(stream_end ? "0" : "5 seconds");
    if (stream_end) require_no_write_after(to_lsn(*stream_end));
    const std::string writers = list_of(R"(
      select setrole::regrole::text from pg_db_role_setting, unnest(setconfig) setting
      where setrole <> 0 and setting ~* '^default_transaction_read_only=(of|f|n|0)'
        and setdatabase in (0, (select oid from pg_database where datname = current_database())))");
    std::vector<std::string> warnings;
    if (!writers.empty()) {
      warnings.push_back(
          fmt::format("these roles override default_transaction_read_only, so stop their writes to {} yourself: {}",
                      origin_, writers));
    }
    if (const uint64_t refused = WriteTables(source_, slot_).total_refused(); refused > 0) {
      warnings.push_back(
          fmt::format("{} refused writes stay in the database of {}, where no command reaches them after "
                      "the swap. Save `fanlog conflicts --json` first",
                      refused, origin_));
    }
    return warnings;
  }

  std::string inventory(const Catalog& catalog) override {
    return take_inventory(source_, list_left_behind(source_, catalog));
  }

  void close_to_writes() override {
    pg_source::close_to_writes(source_, stop_);
    log::info("the source is read-only for a role swap");
    require_nothing_prepared("0");
  }

  void open_to_writes() override { pg_source::open_to_writes(source_, stop_); }

 private:
  std::string list_of(std::string_view names) {
    return source_.execute(fmt::format("select string_agg(name, ', ') from ({} limit 10) found(name)", names)).string();
  }

  void require_nothing_prepared(std::string_view age) {
    const std::string prepared = list_of(fmt::format(
        "select gid from pg_prepared_xacts where database = current_database() and prepared <= now() - interval '{}'",
        age));
    if (!prepared.empty())
      throw Error(Remedy("End them first"), "prepared transactions could still commit: {}", prepared);
  }

  void require_no_write_after(Lsn end) {
    // The walsender lets go of the slot a moment after capture has ended.
    while (source_.execute("select from pg_replication_slots where slot_name = $1 and active", {slot_}).rows() > 0) {
      if (!rest(stop_, std::chrono::milliseconds(5))) throw Unavailable("interrupted");
    }
    if (was_closed(source_) && !slot_has_changes_after(source_, slot_, end)) return;
    throw Error(
        Remedy("Stop the clients that override read-only. `fanlog promote {}` calls the swap off, and loses nothing",
               origin_),
        "its source has taken writes since it was made read-only, and a swap would give them up");
  }

  const std::string origin_;
  const std::string slot_;
  const std::stop_token stop_;
  pg::Connection source_;
};

}  // namespace

std::unique_ptr<DemotionSession> open_demotion_session(const std::string& origin, const SourceServer& server,
                                                       const std::stop_token& stop) {
  return std::make_unique<PostgresDemotionSession>(origin, server, stop);
}

bool slot_has_changes_after(pg::Connection& source, const std::string& slot, Lsn end) {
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

void require_commits_not_to_wait(pg::Connection& source, const std::string& slot) {
  const bool has_others =
      source.execute("select from pg_stat_replication where sync_priority > 0 and application_name <> $1", {slot})
          .rows() > 0;
  if (has_others || !may_be_synchronous_standby(source, slot)) return;
  throw Error(Remedy("Run there: ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf();"),
              "its server's commits would wait for {} for ever", slot);
}

}  // namespace fanlog::pg_source
