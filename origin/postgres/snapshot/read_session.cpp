// A load is only right if the stream has every change of the table after the load's snapshot, and describes the table
// as that snapshot has it. So a table is read only once it is published. Without event triggers the stream may lag
// behind DDL, so each range also compares the table with its definition while it holds the table's lock.

#include "origin/postgres/snapshot/read_session.h"

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/catalog/reading.h"
#include "origin/postgres/snapshot/copy_reader.h"
#include "origin/postgres/snapshot/visibility.h"
#include "origin/postgres/watch/holding_transactions.h"

namespace fanlog::pg_source {
namespace {

class PostgresReadSession final : public ReadSession {
 public:
  PostgresReadSession(const OriginContext& origin, SourceServer& server, DdlTracking& ddl, ReadPurpose purpose,
                      const std::stop_token& stop)
      : origin_(origin),
        server_(server),
        ddl_(ddl),
        purpose_(purpose),
        stop_(stop),
        source_(server.connect_with_timeouts(stop)) {
    if (purpose == ReadPurpose::Load) second();
  }

  // A load writes markers while its first connection is reading. An audit does not, and must use the first: its second
  // is opened late, perhaps after a failover, and a marker there would let in what was read from the former server.
  void write_marker(MarkerId id) override { emit_marker(purpose_ == ReadPurpose::Load ? second() : source_, id); }

  Snapshot current_snapshot() override { return pg_source::current_snapshot(source_); }
  void await_unlisted_commits(TransactionId listed_from) override {
    await_held_commits(source_, listed_from, origin_.queue.signals().troubles(), stop_);
  }
  std::string describe_transactions(const std::vector<TransactionId>& transactions) override {
    return describe_holders(transactions_among(source_, transactions), "");
  }

  std::unique_ptr<TableReader> read_table(const Table& table, ReadOptions options) override {
    return std::make_unique<CopyReader>(
        source_, [this]() -> pg::Connection& { return second(); },
        SideReaders([this] { return server_.connect_with_timeouts(stop_); }, server_.side_readers_turn()), table,
        std::move(options));
  }

  bool is_captured(const Table& table) override {
    for (const catalog::Publication::Facts& facts :
         catalog::Publication(server_.slot()).examine(second(), {table.source_id})) {
      if (facts.is_sent) return true;
      const std::string obstacle = catalog::obstacle_to_publishing(facts, table.name.text());
      if (!obstacle.empty()) throw Error("{}", obstacle);
    }
    ddl_.journal.ask_to_read(table.source_id);
    return false;
  }

  void require_current_definition(TableId table) override {
    if (!ddl_.polls) return;
    const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
    const auto found = scheme->catalog.tables().find(table);
    if (found == scheme->catalog.tables().end()) throw Unavailable("its table was dropped");
    const Definition& definition = *found->second;
    if (catalog::is_current(second(), definition, catalog::IdMap(scheme->source_ids))) return;
    ddl_.journal.ask_to_read(definition.table->source_id);
    throw Unavailable("{} has just been altered", definition.table->name.text());
  }

  void note_read(const SourcePosition& anchor) override { server_.note_read(second(), to_lsn(anchor)); }

  void reset() override { source_ = server_.connect_with_timeouts(stop_); }

  // Both refusals have the same SQLSTATE, and their texts may be in any language, so the catalog is asked.
  std::string remedy_for_refusal(const Table& table) override {
    const pg::Result access = source_.execute(R"(
      select has_table_privilege(oid, 'select') and has_schema_privilege(relnamespace, 'usage'), row_security_active(oid)
      from pg_class where oid = $1)",
                                              {std::to_string(table.source_id)});
    if (access.rows() == 0) return "";
    if (!access.boolean(0, 0)) return "GRANT pg_read_all_data to the origin's role";
    return access.boolean(0, 1) ? "give the origin's role BYPASSRLS, as a load must see every row" : "";
  }

  SourcePosition log_end() override {
    return to_source_position(Lsn(source_.execute("select pg_current_wal_insert_lsn() - '0/0'").integer()));
  }

 private:
  pg::Connection& second() {
    if (!second_) second_ = server_.connect_with_timeouts(stop_);
    return *second_;
  }

  const OriginContext& origin_;
  SourceServer& server_;
  DdlTracking& ddl_;
  const ReadPurpose purpose_;
  const std::stop_token stop_;
  pg::Connection source_;
  // It takes questions and a load's markers while the first is busy with a read.
  std::optional<pg::Connection> second_;
};

}  // namespace

std::unique_ptr<ReadSession> open_read_session(const OriginContext& origin, SourceServer& server, DdlTracking& ddl,
                                               ReadPurpose purpose, const std::stop_token& stop) {
  return std::make_unique<PostgresReadSession>(origin, server, ddl, purpose, stop);
}

}  // namespace fanlog::pg_source
