#pragma once

#include <optional>
#include <string>

#include "tests/harness/mysql/compare_mysql.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// They are dropped with this object, as hundreds of seeds may share the servers.
struct MigratedDatabases {
  ~MigratedDatabases();

  const MysqlDatabase source = MysqlServer::shared().create_database();
  std::optional<MysqlDatabase> my;
  std::optional<Database> pg;
};

// The origin `hq` on a new database of the shared server, with the sinks that a test adds.
struct MigratedTree : MigratedDatabases {
  MigratedTree();

  // The sinks are called `my`, `pg`, `lite` and `feed`.
  void add_mysql();
  void add_postgres();
  Tree::Node& add_sqlite();
  Tree::Node& add_feed();

  void start();
  // Returns once the origin has said that it has read the keys of so many tables for their cascades.
  void await_keys(size_t tables) const;
  // Waits for the sinks, but not for one that has halted, and throws unless each database equals the source.
  void require_equal() const;

  std::string origin_log() const;
  // All that the files under a folder hold.
  static std::string contents_under(const std::filesystem::path& folder);
  std::string feed() const { return contents_under(tree.folder() / "feed"); }

  Tree tree;
  const SqliteFile lite{tree.folder() / "lite.db"};
  bool compares_sqlite = false;
};

size_t count_in(std::string_view text, std::string_view part);

}  // namespace fanlog::test
