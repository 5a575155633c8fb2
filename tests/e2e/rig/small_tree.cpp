#include "tests/e2e/rig/small_tree.h"

#include "support/error.h"

namespace fanlog::test {

PostgresServer& target_server() {
  static PostgresServer server;
  return server;
}

ScratchDatabase::ScratchDatabase(PostgresServer& server, const std::string& encoding)
    : Database(server.create_database(encoding)), server_(server) {}

ScratchDatabase::~ScratchDatabase() {
  try {
    server_.drop_database(*this);
  } catch (const std::exception& error) {
    fmt::print("cannot drop {}: {}\n", name(), error.what());
  }
}

void require_equal(const Database& source, const Database& target) {
  const std::string found = difference(source, target);
  if (!found.empty()) throw Error("the PostgreSQL target differs in {}", found);
}

void require_equal(const Database& source, const SqliteFile& target) {
  const std::string found = difference(source, target);
  if (!found.empty()) throw Error("the SQLite target differs in {}", found);
}

SmallTree::SmallTree(PostgresServer& sources, PostgresServer& targets, const std::string& encoding)
    : source(sources, encoding), pg(targets), lite(sqlite_file("lite")) {
  tree.add_origin("hq", source.url());
  tree.add_relay("hub", "hq");
  tree.add_sink("pg", "hub", pg.url());
  tree.add_sink("lite", "hub", lite.url());
}

void SmallTree::start_with(const std::string& setup) {
  source.sql(setup);
  tree.start();
  tree.wait();
}

void SmallTree::require_copies_equal(std::chrono::seconds timeout) const {
  tree.wait({}, timeout);
  require_equal(source, pg);
  require_equal(source, lite);
}

void SmallTree::set_sink_rules(const std::string& rules) {
  constexpr std::string_view kPlaceholder = "SINK";
  for (const char* sink : {"pg", "lite"}) {
    std::string& settings = tree.node(sink).settings;
    settings = rules;
    while (contains(settings, kPlaceholder)) settings.replace(settings.find(kPlaceholder), kPlaceholder.size(), sink);
  }
}

std::string SmallTree::on_targets(const std::string& query) const {
  std::string on_pg = Session(pg).sql(query);
  const std::string on_lite = lite.sql(query);
  if (on_pg != on_lite) throw Error("{} gives\n{}\non PostgreSQL, and\n{}\non SQLite", query, on_pg, on_lite);
  return on_pg;
}

std::string row_versions(const Database& target, const std::string& table, const std::string& condition) {
  std::string versions =
      target.sql(fmt::format("SELECT string_agg(DISTINCT xmin::text, ' ') FROM {} WHERE {}", table, condition));
  if (versions.empty()) throw Error("{} has no row where {}", table, condition);
  return versions;
}

}  // namespace fanlog::test
