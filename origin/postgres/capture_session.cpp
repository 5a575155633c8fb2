#include "origin/postgres/capture_session.h"

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/promotion/promote.h"
#include "origin/postgres/promotion/read_only.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/wal/wal_reader.h"
#include "origin/postgres/watch/silence_watch.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

// A walsender holds the slot for a moment after its origin has gone. The error that the slot is in use is therefore
// temporary.
template <typename Work>
auto unless_slot_is_in_use(const Work& work) {
  try {
    return work();
  } catch (const pg::SqlError& refusal) {
    if (refusal.sqlstate() != "55006") throw;
    throw Unavailable("{}", refusal.what());
  }
}

// Names the source's backend that has the origin's lock, which may also be a frozen one of an origin that has gone.
std::string lock_holder(pg::Connection& source, const std::string& slot) {
  const pg::Result holder = source.execute(R"(
    select pid from pg_locks join pg_stat_activity using (pid)
    where locktype = 'advisory' and granted and application_name = $1 and datname = current_database()
    order by backend_start)",
                                           {slot});
  return holder.rows() == 0 ? "" : fmt::format(", through the source's backend with pid {}", holder.text());
}

class PostgresCaptureSession final : public CaptureSession, public PromotionSession {
 public:
  PostgresCaptureSession(const OriginContext& origin, SourceServer& server, DdlTracking& ddl,
                         OpenTransactions& open_transactions, const std::stop_token& stop)
      : origin_(origin),
        server_(server),
        slot_(server.slot()),
        ddl_(ddl),
        open_transactions_(open_transactions),
        stop_(stop),
        source_(server.connect(stop)) {
    watch_for_silence(source_, SourceConnection::Capture, origin, server, stop);
    if (const auto found = obstacles(source_, slot_, origin.name); !found.empty()) throw Error("{}", join(found, "; "));
    if (!try_lock_origin(source_, slot_)) {
      throw Unavailable("another process is reading it as {}{}", origin.name, lock_holder(source_, slot_));
    }
    end_former_walsender(source_, slot_, stop);
    // This comes before the check of the database's identity, which fails after pg_upgrade. The upgrade can leave a
    // publication that refuses the application's updates, and that must be mended without waiting for the operator.
    if (const catalog::Publication publication(slot_); publication.exists(source_)) {
      install_functions();
      publication.publish_generated_columns(source_);
    }
  }

  std::string identity() override { return source_identity(source_); }

  std::optional<LogReservation> find_reservation() override {
    const std::optional<Slot> slot = find_slot(source_, slot_);
    if (!slot) return std::nullopt;
    return LogReservation{to_source_position(slot->confirmed), publication_version(source_, slot_)};
  }

  SourcePosition set_up(const Rules& rules, const Wait& wait) override {
    install_functions();
    unless_slot_is_in_use([&] { set_up_source(source_, slot_, rules, ddl_.polls, wait); });
    server_.notes().set_publication_version(publication_version(source_, slot_));
    server_.forget_history();
    return to_source_position(find_slot(source_, slot_).value_or(Slot()).confirmed);
  }

  void restore(const std::string& recovery_note) override { server_.notes().set_publication_version(recovery_note); }

  std::string find_gap(const SourcePosition& position) override {
    return unless_slot_is_in_use([&] { return server_.follow(source_, to_lsn(position), stop_); });
  }

  void capture(const CaptureOutput& output) override {
    try {
      SlotDecoder slot(origin_, output, server_, source_, ddl_, open_transactions_, stop_);
      unless_slot_is_in_use([&] { read_wal(slot); });
    } catch (const ForkedLog& fork) {
      server_.notes().set_fork(fork.what());
      throw;
    }
  }

  PromotionSession* promotion() override { return this; }

  void prepare(const Catalog& catalog, bool is_forced) override {
    bar_sessions(source_, stop_);
    if (find_slot(source_, slot_)) {
      unless_slot_is_in_use([&] { source_.execute("select pg_drop_replication_slot($1)", {slot_}); });
    }
    prepare_capture(source_, origin_.name, ddl_.setting);
    log_old_rows_as_before(source_, slot_, catalog);
    if (is_forced) move_sequences_on(source_);
  }

  Succession succeed(const Catalog& catalog, uint64_t promotions) override {
    catalog::Succession paired = succession_of(source_, catalog, promotions);
    return {std::move(paired.catalog), std::move(paired.source_ids)};
  }

  void open_to_writes() override { pg_source::open_to_writes(source_, stop_); }

 private:
  void install_functions() {
    const bool polls = prepare_capture(source_, origin_.name, ddl_.setting);
    if (ddl_.polls.exchange(polls) != polls && polls) log::info("following DDL by polling the source's catalog");
  }

  const OriginContext& origin_;
  SourceServer& server_;
  const std::string& slot_;
  DdlTracking& ddl_;
  OpenTransactions& open_transactions_;
  const std::stop_token stop_;
  // It holds the origin's lock.
  pg::Connection source_;
};

}  // namespace

std::unique_ptr<CaptureSession> open_capture_session(const OriginContext& origin, SourceServer& server,
                                                     DdlTracking& ddl, OpenTransactions& open_transactions,
                                                     const std::stop_token& stop) {
  server.choose(stop);
  return std::make_unique<PostgresCaptureSession>(origin, server, ddl, open_transactions, stop);
}

}  // namespace fanlog::pg_source
