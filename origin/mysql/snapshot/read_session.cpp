#include "origin/mysql/snapshot/read_session.h"

#include "origin/mysql/snapshot/select_reader.h"

namespace fanlog::mysql_source {
namespace {

class MysqlReadSession final : public ReadSession {
 public:
  MysqlReadSession(const OriginContext& origin, SourceServer& server, CatalogKeeper& catalog, std::mutex& side_turn,
                   std::stop_token stop)
      : origin_(origin),
        server_(server),
        catalog_(catalog),
        side_turn_(side_turn),
        stop_(std::move(stop)),
        connections_(connect()) {}

  void write_marker(MarkerId id) override { connections_->write_marker(id); }

  // Capture lists no recent commits. This and each range wait until all that the stream holds is visible instead.
  Snapshot current_snapshot() override {
    return {.first_unseen = transaction_at(server_.await_visible(connections_->asking(), stop_))};
  }

  std::unique_ptr<TableReader> read_table(const Table& table, ReadOptions options) override {
    return std::make_unique<SelectReader>(*connections_, side_turn_, table, std::move(options));
  }

  void require_current_definition(TableId table) override {
    table_ = table;
    catalog_.require_current_definition(origin_, connections_->reading(), table);
  }

  void note_read(const SourcePosition& anchor) override { server_.note_read(table_, anchor); }

  void reset() override { connections_ = connect(); }

  std::string remedy_for_refusal(const Table& table) override {
    mysql::Connection& source = connections_->asking();
    try {
      source.execute(fmt::format("select * from {} limit 0", sql_name(table)));
      const bool needs_lock = !source.is_mariadb() || !read_table_facts(source, table).has_snapshots;
      if (needs_lock) source.execute(fmt::format("lock tables {} read; unlock tables", sql_name(table)));
    } catch (const mysql::SqlError& refusal) {
      if (refusal.kind() != ErrorKind::Denied) return "";
      return fmt::format("GRANT SELECT, LOCK TABLES ON {}.* to the origin's user",
                         mysql::quote_name(table.name.schema));
    }
    return "";
  }

  SourcePosition log_end() override { return position_at(server_.log_end(connections_->asking())); }

 private:
  std::unique_ptr<ReadConnections> connect() { return std::make_unique<ReadConnections>(origin_, server_, stop_); }

  const OriginContext& origin_;
  SourceServer& server_;
  CatalogKeeper& catalog_;
  std::mutex& side_turn_;
  const std::stop_token stop_;
  std::unique_ptr<ReadConnections> connections_;
  // The table of the range that has begun. It may have no reader here, as `follow` loads from the origin's own index.
  TableId table_ = 0;
};

}  // namespace

std::unique_ptr<ReadSession> open_read_session(const OriginContext& origin, SourceServer& server,
                                               CatalogKeeper& catalog, std::mutex& side_turn, ReadPurpose /*purpose*/,
                                               std::stop_token stop) {
  return std::make_unique<MysqlReadSession>(origin, server, catalog, side_turn, std::move(stop));
}

}  // namespace fanlog::mysql_source
