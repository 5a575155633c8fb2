#include "tests/mysql_e2e/ddl/migrated_tree.h"

#include "support/error.h"
#include "tests/harness/poll.h"

namespace fanlog::test {

MigratedTree::MigratedTree() { tree.add_origin("hq", source.url()); }

MigratedDatabases::~MigratedDatabases() try {
  MysqlServer::shared().drop_database(source);
  if (my) MysqlServer::second().drop_database(*my);
  if (pg) PostgresServer::shared().drop_database(*pg);
} catch (const Error& failure) {
  fmt::print("a test's database was left: {}\n", failure.what());
  return;
}

void MigratedTree::add_mysql() { tree.add_sink("my", "hq", my.emplace(MysqlServer::second().create_database()).url()); }

void MigratedTree::add_postgres() {
  tree.add_sink("pg", "hq", pg.emplace(PostgresServer::shared().create_database()).url());
}

Tree::Node& MigratedTree::add_sqlite() {
  compares_sqlite = true;
  return tree.add_sink("lite", "hq", lite.url());
}

Tree::Node& MigratedTree::add_feed() { return tree.add_sink("feed", "hq", "jsonl:feed"); }

void MigratedTree::start() {
  tree.start();
  tree.wait();
}

void MigratedTree::await_keys(size_t tables) const {
  eventually([&] { return count_in(origin_log(), "for its foreign keys") >= tables; }, "the origin to read the keys");
}

void MigratedTree::require_equal() const {
  const auto arrived = [&] {
    if (tree.call({"wait", "--timeout", "3s"}).status == 0) return true;
    for (const NodeStatus& node : tree.status()) {
      if (node.state == "halted") throw Error("{} has halted: {}", node.name, node.error);
    }
    return false;
  };
  eventually(arrived, "the sinks to catch up", std::chrono::seconds(60));
  const std::string found = (my ? difference(source, *my) : "") + (pg ? difference(source, *pg) : "") +
                            (compares_sqlite ? difference(source, lite) : "");
  if (!found.empty()) throw Error("{}", found);
}

std::string MigratedTree::origin_log() const { return contents_of(tree.log_of("hq")); }

std::string MigratedTree::contents_under(const std::filesystem::path& folder) {
  std::string text;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) text += contents_of(entry.path());
  }
  return text;
}

size_t count_in(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t place = text.find(part); place != std::string_view::npos; place = text.find(part, place + 1)) ++count;
  return count;
}

}  // namespace fanlog::test
