#include <fmt/core.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <fstream>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/temp_dir.h"

namespace fanlog::test {
namespace {

// PgBouncer refuses to run as root.
constexpr Account kNobody{65534, 65534};

// In session mode with one connection, for which further clients wait without end.
Command full_pooler(const std::filesystem::path& folder, const Database& target, uint16_t port) {
  std::ofstream(folder / "pooler.ini") << fmt::format(
      "[databases]\n{} = host=127.0.0.1 port={} user=postgres\n"
      "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\nauth_type = any\n"
      "pool_mode = session\ndefault_pool_size = 1\nquery_wait_timeout = 0\n",
      target.name(), target_server().port(), port);
  Command command{.words = {"/usr/sbin/pgbouncer", folder / "pooler.ini"}, .log = folder / "pooler.log"};
  std::filesystem::permissions(folder, std::filesystem::perms::others_exec, std::filesystem::perm_options::add);
  if (geteuid() == 0) command.account = kNobody;
  return command;
}

TEST_CASE_METHOD(SmallTree, "a sink behind a full pooler goes on over one connection", "[slow]") {
  const uint16_t port = free_port();
  const TempDir folder;
  const Process pooler(full_pooler(folder.path(), pg, port));
  tree.add_sink("pg", "hub", Database(port, pg.name()).url());
  start_with("CREATE TABLE big (id int PRIMARY KEY, body text)");

  Session open(source);
  open.sql("BEGIN; INSERT INTO big SELECT g, repeat(md5(g::text), 20) FROM generate_series(1, 20000) g");
  source.sql("INSERT INTO big VALUES (0)");
  eventually([&] { return contains(contents_of(tree.log_of("pg")), "after its commit instead of before"); },
             "the sink to give up on a second connection");
  open.sql("COMMIT");
  require_copies_equal();
  REQUIRE(on_targets("SELECT count(*) FROM big") == "20001");
}

}  // namespace
}  // namespace fanlog::test
