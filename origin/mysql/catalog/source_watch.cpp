#include "origin/mysql/catalog/source_watch.h"

#include <algorithm>

#include "origin/cascade/cascade_state.h"
#include "origin/mysql/catalog/catalog_scan.h"
#include "origin/mysql/source_server.h"
#include "scheme/rules/hidden_source.h"
#include "support/mysql/connection.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_source {
namespace {

using namespace std::chrono_literals;

// Only DDL that was kept out of the log needs a whole scan, and the next row of its table shows that anyway.
constexpr auto kTimeBetweenWholeScans = 60s;
constexpr int kRestsForEachReading = 200;
constexpr auto kPauseBeforeChecks = 200ms;
constexpr auto kLongestSilence = 30s;
constexpr size_t kMostNotices = 4;

// What no copy gets though no rule says so, namely shadows and the columns that may hold hidden values, and the foreign
// keys that cost loads.
std::vector<std::string> notices_of(const StreamScheme& scheme, const std::string& stream) {
  std::vector<std::string> notices;
  for (const std::string& notice : {shadow_notice(scheme.catalog), dormant_key_notice(scheme.catalog)}) {
    if (!notice.empty()) notices.push_back(notice);
  }
  const auto has_sources = [](const Column& column) { return !column.possible_sources.empty(); };
  for (const auto& [id, definition] : scheme.catalog.tables()) {
    const Lineage lineage(scheme.catalog, *definition->table);
    if (std::ranges::none_of(definition->table->columns, has_sources)) continue;
    for (const std::string& sink : scheme.topology.sinks_of(stream)) {
      const Rules& rules = scheme.topology.node(sink).rules;
      if (!lineage.is_kept(scheme.topology.origin_of(stream).rules) || !lineage.is_kept(rules)) continue;
      for (const std::string& sentence : withheld_columns(lineage, rules)) {
        if (notices.size() == kMostNotices) return notices;
        notices.push_back(fmt::format("for {}: {}", sink, sentence));
      }
    }
  }
  return notices;
}

class CatalogWatch final : public SourceWatch {
 public:
  CatalogWatch(const OriginContext& origin, SourceServer& server, DdlJournal& journal, std::stop_token stop)
      : origin_(origin), server_(server), journal_(journal), stop_(std::move(stop)) {}

  void write_marker(MarkerId id) override { server_.write_marker(connection(), id); }
  void disconnect() override { connection_.reset(); }

  void start_over() override {
    scan_.reset();
    stamps_.clear();
    whole_scan_at_ = {};
    ask_for_scan();
  }

  ScanNumber ask_for_scan() override { return asked_ = scans_ + 1; }
  bool has_settled(ScanNumber scan) const override { return settled_ >= scan; }
  bool is_busy() const override { return scan_ || asked_ > settled_ || retries_ > 0; }

  bool follow_catalog() override {
    if (scan_ && !scan_->has_ended()) return true;
    if (scan_) conclude(*std::exchange(scan_, nullptr));
    const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
    if (is_due(*scheme)) begin_scan(*scheme);
    return true;
  }

  bool withholds(const Table& table) const override {
    const std::shared_ptr<const CascadeState> cascades = origin_.live.cascades().state();
    return cascades && cascades->waiting.contains(table.id);
  }

  std::vector<SequenceValue> read_sequences() override {
    mysql::Connection& source = connection();
    const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
    const NameScope scope = name_scope();
    const Schema& schema = schemas_.of(scheme->catalog, scope);
    const auto counts = [](const NativeColumn& column) { return column.default_kind == DefaultKind::AutoIncrement; };
    std::set<std::string> databases;
    for (const auto& [id, table] : schema.by_id) {
      if (std::ranges::any_of(table->columns, counts)) databases.insert(table->name.schema);
    }
    std::vector<SequenceValue> values;
    for (const std::string& database : databases) {
      for (const auto& [name, next] : read_counters(source, database)) {
        const NativeTablePtr table = schema.by_name.get(scope.key({database, name}));
        if (table && table->shadow_of.empty()) values.push_back({table_key(table->id), next, false});
      }
    }
    return values;
  }

  SourceHealth inspect() override {
    SourceHealth health = server_.inspect(connection());
    const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
    if (std::exchange(noticed_, scheme) != scheme) notices_ = notices_of(*scheme, origin_.stream);
    health.warnings.insert(health.warnings.end(), notices_.begin(), notices_.end());
    warn_of_outside_parent(health.warnings);
    const Rules& rules = scheme->topology.origin_of(origin_.stream).rules;
    for (const auto& [name, reason] : refused_) {
      if (!Lineage(scheme->catalog, Table{.name = name}).is_kept(rules)) continue;
      health.warnings.push_back(fmt::format(
          "the origin cannot read the definition of {}: {}. Grant it SELECT on the whole table, or exclude that",
          name.text(), reason));
      break;
    }
    return health;
  }

 private:
  mysql::Connection& connection() {
    if (connection_) return *connection_;
    std::unique_ptr<mysql::Connection> opened = server_.connect(stop_);
    opened->limit_silence(kLongestSilence);
    prepare_for_catalog(*opened);
    facts_ = std::make_shared<const ServerFacts>(read_server_facts(*opened));
    return *(connection_ = std::move(opened));
  }

  NameScope name_scope() const { return {server_.dialect().default_schema, facts_->lower_case_names}; }

  // The tables that have an index are those whose cascades can reach a sink.
  void warn_of_outside_parent(std::vector<std::string>& warnings) const {
    const std::shared_ptr<const CascadeState> cascades = origin_.live.cascades().state();
    if (!cascades) return;
    for (const auto& [id, index] : cascades->indexes) {
      std::string notice = index.definition ? outside_parent_notice(*index.definition) : "";
      if (!notice.empty()) return warnings.push_back(std::move(notice));
    }
  }

  bool is_due(const StreamScheme& scheme) const {
    const Instant now = steady_now();
    if (asked_ > scans_ || now >= whole_scan_at_) return true;
    const Instant::duration rested = now - scanned_at_;
    if (rested < std::min<Instant::duration>(20ms * retries_, 1s)) return false;
    if (asked_ > settled_ || scheme.is_catalog_stale || !scheme.stale.empty()) return true;
    const DdlJournal::Contents journal = journal_.contents();
    const bool is_urgent = journal.lost_at != 0 || std::ranges::any_of(journal.entries, [](const auto& entry) {
                             return entry.second.is_needed;
                           });
    return is_urgent || (!journal.entries.empty() && rested >= kPauseBeforeChecks);
  }

  void begin_scan(const StreamScheme& scheme) {
    mysql::Connection& source = connection();
    const Instant begun = steady_now();
    // The copy of the cache leaves the capture thread little to decode.
    schemas_.of(scheme.catalog, name_scope());
    auto scan = std::make_shared<CatalogScan>(server_.dialect(), facts_, schemas_, journal_);
    scan->read(source, scheme, begun >= whole_scan_at_ || scheme.is_catalog_stale, stamps_);
    origin_.markers.order(*this, [scan](LiveWriter& live) { scan->place(live); });
    scanned_at_ = steady_now();
    if (scan->is_whole()) {
      whole_scan_at_ = scanned_at_ + std::max<Instant::duration>(kTimeBetweenWholeScans,
                                                                 (scanned_at_ - begun) * kRestsForEachReading);
    }
    scan_ = std::move(scan);
    ++scans_;
  }

  void conclude(const CatalogScan& scan) {
    if (!scan.is_placed()) return start_over();
    for (const auto& [key, stamp] : scan.stamps()) {
      if (stamp == 0) stamps_.erase(key);
      if (stamp != 0) stamps_[key] = stamp;
    }
    if (scan.is_whole()) refused_ = scan.refused();
    // A scan has settled once the names that it left have been read. A mere check gets one more try, so that a table
    // under constant DDL does not hold up `fanlog wait`.
    std::map<std::string, ScanNumber> owed;
    ScanNumber settled = scan.is_incomplete() ? 0 : scans_;
    for (const auto& [key, entry] : scan.unsettled()) {
      const auto earlier = owed_.find(key);
      const ScanNumber since = owed[key] = earlier != owed_.end() ? earlier->second : scans_;
      if (entry.is_needed || since == scans_) settled = std::min(settled, since - 1);
    }
    owed_ = std::move(owed);
    settled_ = std::max(settled_, settled);
    retries_ = settled == scans_ ? 0 : retries_ + 1;
  }

  // A counter that cannot be read now is read the next time.
  static std::vector<std::pair<std::string, int64_t>> read_counters(mysql::Connection& source,
                                                                    const std::string& database) {
    std::vector<std::pair<std::string, int64_t>> counters;
    try {
      const mysql::Result result =
          source.execute(fmt::format("SELECT table_name, LEAST(auto_increment, {}) FROM information_schema.tables "
                                     "WHERE table_schema = {} AND auto_increment IS NOT NULL",
                                     INT64_MAX, mysql::quote_text(database)));
      for (int row = 0; row < result.rows(); ++row)
        counters.emplace_back(result.string(row, 0), result.integer(row, 1));
    } catch (const mysql::SqlError& error) {
      if (!error.is_about_lock()) throw;
    }
    return counters;
  }

  const OriginContext& origin_;
  SourceServer& server_;
  DdlJournal& journal_;
  const std::stop_token stop_;
  std::unique_ptr<mysql::Connection> connection_;
  std::shared_ptr<const ServerFacts> facts_;
  SchemaCache schemas_;

  // The scan that is on its way to the stream.
  std::shared_ptr<CatalogScan> scan_;
  ScanNumber scans_ = 0;
  ScanNumber asked_ = 1;
  ScanNumber settled_ = 0;
  // The first scan that left each name unread.
  std::map<std::string, ScanNumber> owed_;
  int retries_ = 0;
  Instant scanned_at_;
  Instant whole_scan_at_;
  CatalogScan::Stamps stamps_;
  std::vector<std::pair<TableName, std::string>> refused_;
  std::shared_ptr<const StreamScheme> noticed_;
  std::vector<std::string> notices_;
};

}  // namespace

std::unique_ptr<SourceWatch> make_source_watch(const OriginContext& origin, SourceServer& server, DdlJournal& journal,
                                               std::stop_token stop) {
  return std::make_unique<CatalogWatch>(origin, server, journal, std::move(stop));
}

}  // namespace fanlog::mysql_source
