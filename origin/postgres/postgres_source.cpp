#include "origin/postgres/postgres_source.h"

#include "origin/postgres/capture_session.h"
#include "origin/postgres/catalog/change_text.h"
#include "origin/postgres/catalog/masked_table.h"
#include "origin/postgres/ddl_capture.h"
#include "origin/postgres/promotion/demotion_session.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/snapshot/read_session.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/postgres/watch/source_watch.h"
#include "origin/postgres/writes/postgres_write_session.h"
#include "origin/postgres/writes/write_objects.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {
namespace {

class PostgresSource final : public Source {
 public:
  explicit PostgresSource(const SourceOptions& options)
      : name_(options.name),
        server_(options.url, slot_name(options.name), options.folder),
        ddl_{ddl_capture_of(options)} {}

  SourceTraits traits() const override {
    return {.dialect = {.kind = SourceKind::Postgres, .default_schema = "public"},
            .reservation_name = "slot",
            .change_text = catalog::change_text,
            .mask_native = catalog::mask_native,
            .takes_writes = true};
  }
  std::string position_text(const SourcePosition& position) const override { return lsn_text(to_lsn(position)); }
  std::string old_rows_action(const Table& table) const override {
    return fmt::format("sets the replica identity of {} to FULL", table.name.text());
  }

  std::unique_ptr<CaptureSession> connect_for_capture(const OriginContext& origin, std::stop_token stop) override {
    return open_capture_session(origin, server_, ddl_, open_transactions_, stop);
  }
  std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) override {
    return open_source_watch(origin, server_, ddl_, stop);
  }
  std::unique_ptr<ReadSession> connect_for_reading(const OriginContext& origin, ReadPurpose purpose,
                                                   std::stop_token stop) override {
    return open_read_session(origin, server_, ddl_, purpose, stop);
  }
  std::unique_ptr<DemotionSession> connect_for_demotion(std::stop_token stop) override {
    return open_demotion_session(name_, server_, stop);
  }
  std::unique_ptr<WriteSession> connect_for_writing(const OriginContext& origin, std::stop_token stop) override {
    return open_write_session(server_.connect_with_timeouts(stop), name_,
                              [&origin] { return origin.live.committed_scheme()->source_ids; });
  }

  uint64_t moves() const override { return server_.moves(); }
  std::string recovery_note() const override { return server_.notes().publication_version(); }

 private:
  const std::string name_;
  SourceServer server_;
  DdlTracking ddl_;
  // Only the capture thread uses it, but it outlasts that thread's sessions.
  OpenTransactions open_transactions_ = OpenTransactions::Streamed;
};

}  // namespace

std::unique_ptr<Source> open_source(const SourceOptions& options) { return std::make_unique<PostgresSource>(options); }

void tear_down(const SourceOptions& options) {
  const std::string slot = slot_name(options.name);
  pg::Connection source(options.url, {.application_name = slot});
  // The server takes a moment to notice an origin that has just stopped.
  for (int tries = 0; !try_lock_origin(source, slot); ++tries) {
    if (tries == 20) throw Error("{} is running: stop it first", options.name);
    sleep_for(std::chrono::milliseconds(100));
  }
  source.execute("set synchronous_commit = local");
  if (may_be_synchronous_standby(source, slot)) {
    log::warning(
        "the source's commits may wait for {} until it runs again or is taken out of synchronous_standby_names", slot);
  }
  put_ledger_away(source, options);
  tear_down_source(source, slot);
  if (std::filesystem::exists(options.folder)) OriginNotes(options.folder).set_torn_down();
}

std::string last_commit_text(const SourcePosition& position) { return lsn_text(last_commit_of(position)); }

}  // namespace fanlog::pg_source
