#include "origin/postgres/watch/source_watch.h"

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/watch/catalog_watch.h"
#include "origin/postgres/watch/publisher.h"
#include "origin/postgres/watch/silence_watch.h"
#include "origin/postgres/watch/wal_retention.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog::pg_source {
namespace {

constexpr std::chrono::seconds kInspectionInterval{5};

class PostgresWatch final : public SourceWatch {
 public:
  PostgresWatch(const OriginContext& origin, const SourceServer& server, DdlTracking& ddl, std::stop_token stop)
      : origin_(origin),
        server_(server),
        ddl_(ddl),
        stop_(std::move(stop)),
        catalog_(origin, *this, server.slot(), ddl),
        publisher_(origin, *this, server.slot(), ddl) {}

  void write_marker(MarkerId id) override { emit_marker(source(), id); }

  void disconnect() override {
    source_.reset();
    inspect_soon();
    publisher_.try_again();
  }

  void start_over() override {
    republication_ = {};
    catalog_.start_over();
    publisher_.start_over();
  }

  // Whoever waits for a scan must also learn of an altered publication or of missing triggers.
  ScanNumber ask_for_scan() override {
    inspect_soon();
    return catalog_.ask();
  }

  bool has_settled(ScanNumber scan) const override { return catalog_.has_settled(scan); }

  bool follow_catalog() override {
    pg::Connection& connection = source();
    if (inspection_.due()) {
      inspect_publication();
      if (!inspect_triggers()) {
        catalog_.start_over();
        publisher_.start_over();
        return false;
      }
    }
    catalog_.step(connection);
    return true;
  }

  void follow_rules(const std::shared_ptr<const StreamScheme>& scheme) override {
    publisher_.take(catalog_.take_news());
    publisher_.step(source(), scheme);
  }

  bool withholds(const Table& table) const override { return publisher_.withholds(table.source_id); }
  bool is_busy() const override { return catalog_.is_under_way() || publisher_.is_under_way(); }

  std::vector<SequenceValue> read_sequences() override {
    if (!ids_) ids_.emplace(origin_.live.committed_scheme()->source_ids);
    std::vector<SequenceValue> sequences = catalog::read_sequences(source());
    for (SequenceValue& sequence : sequences) sequence.key = ids_->key(sequence.key);
    return sequences;
  }

  SourceHealth inspect() override {
    std::vector<std::string> warnings = publisher_.warnings();
    if (std::string retained = retention_.inspect(source(), server_.slot()); !retained.empty())
      warnings.push_back(retained);
    if (std::string awaited = awaited_standbys(source()); !awaited.empty()) warnings.push_back(awaited);
    if (const std::string locked = catalog_.hindrance(source()); !locked.empty()) {
      warnings.push_back(
          fmt::format("new sinks, orders and `fanlog wait` may be held up until DDL lets go of {}", locked));
    }
    return {std::move(warnings), retention_.retained()};
  }

 private:
  pg::Connection& source() {
    if (!source_) {
      source_ = server_.connect_with_timeouts(stop_);
      watch_for_silence(*source_, SourceConnection::Catalog, origin_, server_, stop_);
    }
    return *source_;
  }

  void inspect_soon() { inspection_ = Every(kInspectionInterval); }

  // The log is decoded with the publication of its time, so one that was altered and put right has still lost changes.
  void inspect_publication() {
    const std::string present = publication_version(source(), server_.slot());
    if (present.empty()) {
      inspect_soon();
      throw altered_publication_error(server_.slot());
    }
    const SourceNotes& notes = server_.notes();
    if (republication_.is_under_way() || notes.publication_version() == present) return;
    republication_ = origin_.markers.order(*this, [&notes, present](LiveWriter& live) {
      log::warning("the publication was altered for a time, so every sink loads its tables again");
      live.announce(live.scheme().mark_all_stale());
      live.sync();
      notes.set_publication_version(present);
    });
  }

  // Returns whether DDL has been followed in one way since the last inspection. If not, some may have been missed.
  bool inspect_triggers() {
    const catalog::Installation found = catalog::find_installation(source());
    const bool should_poll =
        ddl_.setting == DdlCapture::Poll || (ddl_.setting == DdlCapture::Auto && !found.has_triggers);
    bool is_unchanged = false;
    if (!found.has_functions || (!ddl_.polls && !found.has_triggers)) {
      log::warning("Fanlog's event triggers or functions on the source are missing or disabled: installing them");
      ddl_.polls = prepare_capture(source(), origin_.name, ddl_.setting);
    } else if (should_poll != ddl_.polls) {
      ddl_.polls = should_poll;
    } else {
      is_unchanged = polled_before_.value_or(should_poll) == should_poll;
    }
    polled_before_ = ddl_.polls;
    return is_unchanged;
  }

  const OriginContext& origin_;
  const SourceServer& server_;
  DdlTracking& ddl_;
  const std::stop_token stop_;
  std::optional<pg::Connection> source_;
  CatalogWatch catalog_;
  Publisher publisher_;
  WalRetention retention_;
  // The ids stay the same for as long as the origin captures.
  std::optional<catalog::IdMap> ids_;
  Every inspection_{kInspectionInterval};
  // Whether the origin polled at the last inspection.
  std::optional<bool> polled_before_;
  PendingMarker republication_;
};

}  // namespace

std::unique_ptr<SourceWatch> open_source_watch(const OriginContext& origin, const SourceServer& server,
                                               DdlTracking& ddl, const std::stop_token& stop) {
  return std::make_unique<PostgresWatch>(origin, server, ddl, stop);
}

}  // namespace fanlog::pg_source
