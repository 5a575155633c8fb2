#include "tests/simulation/engines/fake_source.h"

#include "origin/stream/live_writer.h"
#include "scheme/rules/shape.h"
#include "tests/simulation/engines/writes/fake_write_session.h"

namespace fanlog::test {
namespace {

// The log has all DDL, so a scan is needed only when the stream says that its catalog is stale.
class FakeWatch final : public SourceWatch {
 public:
  FakeWatch(const SourceAccess& access, const OriginContext& origin, std::stop_token stop)
      : access_(access), origin_(origin), stop_(std::move(stop)) {}

  void write_marker(MarkerId id) override { write_fake_marker(access_, connection(), id); }
  void disconnect() override { connection_.reset(); }
  void start_over() override { scan_ = {}; }
  ScanNumber ask_for_scan() override { return 1; }
  bool has_settled(ScanNumber /*scan*/) const override { return !origin_.live.committed_scheme()->is_catalog_stale; }
  bool is_busy() const override { return scan_.is_under_way(); }

  bool follow_catalog() override {
    connection().check();
    if (has_settled(1) || is_busy()) return true;
    scan_ = origin_.markers.order(*this, [&database = access_.database](LiveWriter& live) {
      CatalogChange read{.whole = true};
      for (const auto& [id, table] : database.tables_at(index_of(live.lane().source_position()))) {
        read.defined.push_back(definition_of(*table->definition));
      }
      live.announce(live.scheme().after_reading(std::move(read), {}, true));
    });
    return true;
  }

  void follow_rules(const std::shared_ptr<const StreamScheme>& scheme) override {
    if (scheme != std::exchange(scheme_, scheme)) find_tables_that_need_old_rows();
    std::erase_if(need_old_rows_, [&](TableId table) { return log_old_rows(table); });
  }

 private:
  const Connection& connection() {
    if (!connection_) connection_.emplace(access_.connect(stop_));
    return *connection_;
  }

  void find_tables_that_need_old_rows() {
    const Topology& topology = scheme_->topology;
    for (const std::string& sink : topology.sinks_of(origin_.stream)) {
      const Rules& rules = topology.node(sink).rules;
      if (rules.table_rules.empty()) continue;
      for (const auto& [id, view] : project(scheme_->catalog, {}, rules).tables) {
        if (view->awaits_old_rows) need_old_rows_.insert(id);
      }
    }
  }

  // False if the application holds a lock on the table.
  bool log_old_rows(TableId id) {
    connection().check();
    SourceDatabase& database = access_.database;
    const auto found = database.visible().find(id);
    if (found == database.visible().end()) return !database.is_locked(id);
    if (found->second->definition->logs_old_rows) return true;
    auto table = std::make_shared<Table>(*found->second->definition);
    table->logs_old_rows = true;
    SourceTransaction& transaction = database.begin();
    const bool is_done = database.write(transaction, {.kind = Write::Kind::Define, .table = table});
    is_done ? database.commit(transaction) : database.abort(transaction);
    return is_done;
  }

  const SourceAccess& access_;
  const OriginContext& origin_;
  const std::stop_token stop_;
  std::optional<Connection> connection_;
  PendingMarker scan_;
  std::shared_ptr<const StreamScheme> scheme_;
  std::set<TableId> need_old_rows_;
};

class FakeSource final : public Source {
 public:
  explicit FakeSource(const SourceAccess& access) : access_(access) {}

  SourceTraits traits() const override {
    return {.dialect = fake_dialect(), .reservation_name = "reservation", .takes_writes = access_.takes_writes};
  }
  std::string position_text(const SourcePosition& position) const override {
    return std::to_string(index_of(position));
  }
  std::string old_rows_action(const Table& table) const override { return "logs the old rows of " + table.name.text(); }
  uint64_t moves() const override { return access_.database.failovers; }

  std::unique_ptr<CaptureSession> connect_for_capture(const OriginContext& origin, std::stop_token stop) override {
    return open_fake_capture(access_, origin, stop);
  }

  std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) override {
    return std::make_unique<FakeWatch>(access_, origin, std::move(stop));
  }

  std::unique_ptr<ReadSession> connect_for_reading(const OriginContext& /*origin*/, ReadPurpose /*purpose*/,
                                                   std::stop_token stop) override {
    return open_fake_reads(access_, stop);
  }

  std::unique_ptr<WriteSession> connect_for_writing(const OriginContext& /*origin*/, std::stop_token stop) override {
    return open_fake_write_session(access_, stop);
  }

 private:
  const SourceAccess& access_;
};

}  // namespace

SourceDialect fake_dialect() { return {.kind = SourceKind{99}}; }

Definition definition_of(const Table& table) {
  return {.key = std::to_string(table.id), .table = table, .dialect = fake_dialect()};
}

std::unique_ptr<Source> open_fake_source(const SourceAccess& access) { return std::make_unique<FakeSource>(access); }

void write_fake_marker(const SourceAccess& access, const Connection& connection, MarkerId id) {
  connection.call();
  SourceTransaction& transaction = access.database.begin();
  transaction.marker = id;
  access.database.commit(transaction);
  if (std::exchange(access.database.loses_an_answer, false)) throw Unavailable("the answer to a marker is lost");
  connection.call();
}

}  // namespace fanlog::test
