#include "origin/mysql/catalog/catalog_keeper.h"

#include <mutex>

#include "origin/mysql/catalog/catalog_reading.h"
#include "origin/mysql/catalog/describe.h"
#include "origin/mysql/catalog/log_catalog.h"
#include "origin/mysql/catalog/source_watch.h"
#include "origin/mysql/source_server.h"
#include "support/mysql/connection.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::chrono::seconds kPatienceForFacts{30};

class Keeper final : public CatalogKeeper {
 public:
  explicit Keeper(SourceServer& server) : server_(server) {}

  std::unique_ptr<LogCatalog> follow_log(const OriginContext& /*origin*/, std::stop_token stop) override {
    const std::unique_ptr<mysql::Connection> connection = server_.connect(stop);
    connection->limit_silence(kPatienceForFacts);
    auto facts = std::make_shared<const ServerFacts>(read_server_facts(*connection));
    const std::lock_guard lock(mutex_);
    facts_ = std::move(facts);
    return make_log_catalog(server_.dialect(), *facts_, journal_);
  }

  std::unique_ptr<SourceWatch> watch(const OriginContext& origin, std::stop_token stop) override {
    return make_source_watch(origin, server_, journal_, std::move(stop));
  }

  // The read has waited for capture, so only DDL that was misread or kept out of the log can make a difference here.
  void require_current_definition(const OriginContext& origin, mysql::Connection& connection, TableId table) override {
    const DefinitionPtr definition = origin.live.committed_scheme()->catalog.tables().get(table);
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const ServerFacts> facts = facts_;
    lock.unlock();
    if (!definition || !facts) throw Unavailable("its definition has just changed");
    const NativeTable known = mysql::decode_native_table(definition->native);
    if (const std::string obstacle = obstacle_of(known); !obstacle.empty()) {
      throw Error(Remedy("Add it to the origin's `exclude`, and run `fanlog activate`"), "it cannot be replicated: {}",
                  obstacle);
    }
    const TableReading reading = show_tables(connection, {known.name}, *facts);
    if (!reading.refused.empty()) throw Error("{}", reading.refused.front().second);
    const bool exists = !reading.shown.empty() && reading.shown.front().table;
    if (exists && column_difference(known, *reading.shown.front().table).empty()) return;
    const NameScope scope{server_.dialect().default_schema, facts->lower_case_names};
    journal_.ask(scope.key(known.name), known.name, true);
    throw Unavailable("its definition has just changed");
  }

 private:
  SourceServer& server_;
  DdlJournal journal_;
  std::mutex mutex_;
  std::shared_ptr<const ServerFacts> facts_;
};

}  // namespace

std::unique_ptr<CatalogKeeper> make_catalog_keeper(SourceServer& server) { return std::make_unique<Keeper>(server); }

}  // namespace fanlog::mysql_source
