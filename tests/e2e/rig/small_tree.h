#pragma once

#include <chrono>
#include <string>

#include "tests/harness/compare/compare.h"
#include "tests/harness/poll.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/session.h"
#include "tests/harness/sqlite_file.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// Targets have a cluster of their own, so that their writes and transactions do not show in the source's log.
PostgresServer& target_server();

// A new database that is dropped, slots and all, with this object. Declare it before the Tree that uses it.
class ScratchDatabase : public Database {
 public:
  explicit ScratchDatabase(PostgresServer& server, const std::string& encoding = "UTF8");
  ~ScratchDatabase();
  ScratchDatabase(const ScratchDatabase&) = delete;
  ScratchDatabase& operator=(const ScratchDatabase&) = delete;

 private:
  PostgresServer& server_;
};

// Throws the difference, if there is one.
void require_equal(const Database& source, const Database& target);
void require_equal(const Database& source, const SqliteFile& target);

// The origin `hq`, the relay `hub`, and beneath it the sinks `pg` and `lite`. Nothing runs before `tree.start()`.
struct SmallTree {
  explicit SmallTree(PostgresServer& sources = PostgresServer::shared(), PostgresServer& targets = target_server(),
                     const std::string& encoding = "UTF8");

  // Runs `setup` on the source, starts the nodes, and waits for the load.
  void start_with(const std::string& setup);
  // Waits for all sinks, then throws unless both targets equal the source.
  void require_copies_equal(std::chrono::seconds timeout = std::chrono::seconds(40)) const;
  // Gives both sinks the same rules, in which SINK stands for the sink's name.
  void set_sink_rules(const std::string& rules);
  // What `query` gives on the targets. Throws unless they agree.
  std::string on_targets(const std::string& query) const;
  SqliteFile sqlite_file(const std::string& name) const { return SqliteFile(tree.folder() / (name + ".db")); }

  ScratchDatabase source;
  ScratchDatabase pg;
  Tree tree;
  SqliteFile lite;
};

// Names the transactions that last wrote the rows of a PostgreSQL target. A load changes it.
std::string row_versions(const Database& target, const std::string& table, const std::string& condition = "true");

}  // namespace fanlog::test
