// `fanlog check` must agree with the nodes. In each world here, either both are content, or check names a problem, the
// node fails for that reason, and the remedy makes both content.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <functional>
#include <optional>
#include <sstream>

#include "tests/e2e/rig/small_tree.h"
#include "tests/harness/proxy.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// The origin `hq` with the sinks `pg` and `lite`. In SQL, @role stands for an ordinary role that is this site's own,
// and
// @db for the database.
struct CheckedSite {
  explicit CheckedSite(const std::string& settings)
      : own_server(settings.empty() ? nullptr : std::make_unique<PostgresServer>(settings)),
        source(own_server ? *own_server : PostgresServer::shared()) {
    source.sql("CREATE TABLE item (id serial PRIMARY KEY, name text); INSERT INTO item (name) VALUES ('żółw'), ('b')");
    tree.add_origin("hq", source.url());
    tree.add_sink("pg", "hq", pg.url());
    tree.add_sink("lite", "hq", lite.url());
  }

  void on(const Database& database, std::string sql) const {
    for (const auto& [mark, name] : {std::pair("@role", role), std::pair("@db", database.name())}) {
      while (contains(sql, mark)) sql.replace(sql.find(mark), std::string_view(mark).size(), name);
    }
    database.sql(sql);
  }

  // These two give a node the least privileges, and then run `sql` in its database.
  void as_ordinary_origin(const std::string& sql) {
    on(source, "CREATE ROLE @role LOGIN");
    tree.add_origin("hq", source.url(role));
    tree.save();
    on(source, tree.run({"check", "--sql", "hq"}) + sql);
  }

  void as_ordinary_sink(const std::string& sql) {
    on(pg, "CREATE ROLE @role LOGIN");
    tree.add_sink("pg", "hq", pg.url(role));
    tree.save();
    on(pg, tree.run({"check", "--sql", "pg"}) + sql);
  }

  void stop_all() {
    for (const NodeStatus& node : tree.status()) tree.stop(node.name);
  }

  void run_for_a_while() {
    tree.start();
    tree.wait();
    stop_all();
  }

  std::unique_ptr<PostgresServer> own_server;
  ScratchDatabase source;
  ScratchDatabase pg{target_server()};
  std::optional<ScratchDatabase> other;
  std::optional<Proxy> squatter;
  std::string role = "checked_" + pg.name();
  Tree tree;
  SqliteFile lite{tree.folder() / "lite.db"};
};

struct CheckedWorld {
  using Step = std::function<void(CheckedSite&)>;

  std::string name;
  Step arrange;
  // The node that cannot work, or none.
  std::string node;
  // A part of what check prints, and of what the node's log or status says.
  std::string check_says;
  std::string node_says;
  // Without this, the SQL in check's remedy is run.
  Step mend;
  // With these, the source has a server of its own.
  std::string settings;
};

std::vector<std::string> problems_in(const std::string& report, const std::string& node) {
  std::vector<std::string> problems;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("problem  " + node + ": ")) problems.push_back(line);
  }
  return problems;
}

// The statements stand between "run" or "run there:" and the last semicolon, or else the end.
void run_printed_sql(CheckedSite& site, const std::string& node, const std::string& problem) {
  size_t start = std::string::npos;
  for (const char* verb : {" BEGIN ", " GRANT ", " ALTER ", " COMMIT PREPARED ", " CREATE EXTENSION "}) {
    start = std::min(start, problem.find(verb));
  }
  REQUIRE(start != std::string::npos);
  const size_t end = problem.rfind(';');
  (node == "hq" ? site.source : site.pg).sql(problem.substr(start, end > start ? end - start : std::string::npos));
  if (contains(problem, "restart PostgreSQL")) site.own_server->restart();
}

void require_node_to_fail(CheckedSite& site, const CheckedWorld& world) {
  Tree& tree = site.tree;
  std::vector<std::unique_ptr<Process>> nodes;
  for (const char* name : {"hq", "pg", "lite", "twin"}) {
    Command command = tree.command({"run", name});
    command.log = tree.log_of("first");
    if (contains(contents_of(tree.file()), fmt::format(".{}]", name)))
      nodes.push_back(std::make_unique<Process>(command));
  }
  eventually(
      [&] {
        return contains(tail_of(tree.log_of("first"), 200) + tree.call({"status", "--json"}).out, world.node_says);
      },
      fmt::format("a node to say \"{}\"", world.node_says));
  REQUIRE(tree.call({"wait", "--timeout", "0.3s"}).status == 1);
}

void require_agreement(const CheckedWorld& world) {
  CAPTURE(world.name);
  CheckedSite site(world.settings);
  world.arrange(site);
  site.tree.save();
  const Outcome check = site.tree.call({"check"});
  CAPTURE(check.said());
  REQUIRE(contains(check.out, world.check_says));
  REQUIRE(check.status == (world.node.empty() ? 0 : 1));
  if (!world.node.empty()) {
    const std::vector<std::string> problems = problems_in(check.out, world.node);
    REQUIRE_FALSE(problems.empty());
    require_node_to_fail(site, world);
    if (world.mend) world.mend(site);
    for (const std::string& problem : world.mend ? std::vector<std::string>() : problems) {
      run_printed_sql(site, world.node, problem);
    }
    site.tree.save();
    site.tree.run({"check"});
  }
  site.tree.start();
  site.tree.wait();
  const std::string items = "SELECT id, name FROM item ORDER BY id";
  REQUIRE(site.pg.sql(items) == site.source.sql(items));
  REQUIRE(site.lite.sql(items) == site.source.sql(items));
  site.tree.run({"check"});
}

void try_worlds(const std::vector<CheckedWorld>& worlds) {
  for (const CheckedWorld& world : worlds) {
    DYNAMIC_SECTION(world.name) { require_agreement(world); }
  }
}

CheckedWorld::Step on_source(const std::string& sql) {
  return [sql](CheckedSite& site) { site.on(site.source, sql); };
}

CheckedWorld::Step on_target(const std::string& sql) {
  return [sql](CheckedSite& site) { site.on(site.pg, sql); };
}

CheckedWorld::Step ordinary_origin(const std::string& sql) {
  return [sql](CheckedSite& site) { site.as_ordinary_origin(sql); };
}

CheckedWorld::Step ordinary_sink(const std::string& sql) {
  return [sql](CheckedSite& site) { site.as_ordinary_sink(sql); };
}

void tear_origin_down(CheckedSite& site) { site.tree.run({"teardown", "hq"}); }

TEST_CASE("check agrees with the nodes", "[check]") {
  try_worlds({
      {"an extension that the target's host lacks",
       on_source("CREATE EXTENSION citext; CREATE TABLE mail (a citext PRIMARY KEY);"
                 "UPDATE pg_extension SET extname = 'absent' WHERE extname = 'citext'"),
       "pg", "Install the extension's package", "absent",
       on_source("UPDATE pg_extension SET extname = 'citext' WHERE extname = 'absent'")},
      {"an extension that the sink's role may not create",
       [](CheckedSite& site) {
         site.source.sql("CREATE EXTENSION earthdistance CASCADE; CREATE TABLE place (id int PRIMARY KEY, at earth)");
         site.as_ordinary_sink("");
       },
       "pg", "only trusted extensions", "only trusted extensions"},
      {"a read-only role on the source", ordinary_origin("ALTER ROLE @role SET default_transaction_read_only = on"),
       "hq", "read-only", "read-only"},
      {"a source that is a new database, as after pg_upgrade",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.source.drop_slots();
         site.other.emplace(PostgresServer::shared());
         std::string& place = site.tree.node("hq").place;
         place.replace(place.find(site.source.url()), site.source.url().size(), site.other->url());
       },
       "hq", "another database", "another database",
       [](CheckedSite& site) {
         std::string& place = site.tree.node("hq").place;
         place.replace(place.find(site.other->url()), site.other->url().size(), site.source.url());
         tear_origin_down(site);
       }},
      {"rows in the way on SQLite",
       [](CheckedSite& site) { site.lite.sql("CREATE TABLE item (id, name); INSERT INTO item VALUES (7, 'x')"); },
       "lite", "already holds rows", "already holds rows", [](CheckedSite& site) { site.lite.sql("DROP TABLE item"); }},
      {"a port in use",
       [](CheckedSite& site) {
         const uint16_t port = site.squatter.emplace().front();
         site.tree.put_behind("hq", port, port);
       },
       "hq", "cannot listen at", "in use", [](CheckedSite& site) { site.squatter.reset(); }},
  });
}

TEST_CASE("check agrees with the origin", "[check][slow]") {
  try_worlds({
      {"a read-only database, once the origin has its slot",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.on(site.source, "ALTER DATABASE @db SET default_transaction_read_only = on");
       },
       "hq", "read-only", "read-only"},
      {"a schema that the role may not use",
       ordinary_origin("REVOKE pg_read_all_data FROM @role; GRANT SELECT ON public.item, public.item_id_seq TO @role;"
                       "GRANT USAGE ON SCHEMA fanlog TO @role; REVOKE USAGE ON SCHEMA public FROM PUBLIC"),
       "hq", "a load may not read public.item", "permission denied"},
      {"a sequence that the role may not read",
       ordinary_origin("REVOKE pg_read_all_data FROM @role; GRANT SELECT ON public.item TO @role;"
                       "GRANT USAGE ON SCHEMA fanlog TO @role"),
       "hq", "public.item_id_seq", "item_id_seq"},
      {"row security",
       ordinary_origin("ALTER ROLE @role NOBYPASSRLS; ALTER TABLE public.item ENABLE ROW LEVEL SECURITY"), "hq",
       "row security", "BYPASSRLS"},
      {"a function that is revoked", ordinary_origin("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC"), "hq",
       "pg_control_system", "pg_control_system"},
      {"too few connections for the role", ordinary_origin("ALTER ROLE @role CONNECTION LIMIT 2"), "hq",
       "connection limit of the role", "too many connections"},
      {"too few connections to the database", ordinary_origin("ALTER DATABASE @db CONNECTION LIMIT 2"), "hq",
       "connection limit of the database", "too many connections"},
      {"just enough connections", ordinary_origin("ALTER ROLE @role CONNECTION LIMIT 6"), "", "leaves the origin 6"},
      {"no free slot",
       on_source("SELECT pg_create_physical_replication_slot('other')"),
       "hq",
       "no free replication slot",
       "no free replication slot",
       {},
       "max_replication_slots = 1"},
      {"no walsender", on_source(""), "hq", "max_wal_senders", "max_wal_senders", {}, "max_wal_senders = 0"},
      {"one walsender", on_source(""), "", "the source is ready", "", {}, "max_wal_senders = 1"},
      {"a forgotten prepared transaction",
       on_source("BEGIN; INSERT INTO item (name) VALUES ('c'); PREPARE TRANSACTION 'it''s'; SELECT pg_sleep(3.1)"),
       "hq",
       "prepared transaction",
       "transaction",
       {},
       "max_prepared_transactions = 1"},
      {"a slot that is gone",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.source.drop_slots();
       },
       "hq", "is gone from the source", "is gone from the source", tear_origin_down},
      {"a slot that was read by another",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.source.sql(
             "INSERT INTO item (name) VALUES ('c'); SELECT pg_replication_slot_advance('fanlog_hq', "
             "pg_current_wal_lsn())");
       },
       "hq", "beyond the queue's end", "beyond the queue's end", tear_origin_down},
      {"a slot that has lost its WAL",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.source.sql("ALTER SYSTEM SET max_slot_wal_keep_size = 0; SELECT pg_reload_conf()");
         eventually(
             [&] {
               site.source.sql("UPDATE item SET name = name; SELECT pg_switch_wal(); CHECKPOINT");
               return site.source.sql("SELECT wal_status FROM pg_replication_slots") == "lost";
             },
             "the slot to be invalidated");
         site.source.sql("ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()");
       },
       "hq", "has invalidated the slot", "max_slot_wal_keep_size", tear_origin_down, "# a server of its own"},
      {"a publication that leaves changes out",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.source.sql("ALTER PUBLICATION fanlog_hq SET (publish = 'insert')");
       },
       "hq", "was altered", "was altered"},
  });
}

TEST_CASE("check agrees with the sinks", "[check][slow]") {
  const std::string table = "CREATE TABLE public.item (id int NOT NULL, name text);";
  const auto move_lite = [](CheckedSite& site) { std::filesystem::remove(site.tree.folder() / "lite.db"); };
  try_worlds({
      {"a read-only database", on_target("ALTER DATABASE @db SET default_transaction_read_only = on"), "pg",
       "read-only", "read-only"},
      {"a schema that is closed to the role", ordinary_sink("REVOKE CREATE ON SCHEMA public FROM @role, PUBLIC"), "pg",
       "in the schema public", "permission denied"},
      {"another role's table", ordinary_sink(table), "pg", "does not own public.item", "permission denied"},
      {"forced row security",
       ordinary_sink(table +
                     "ALTER TABLE public.item OWNER TO @role, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"),
       "pg", "row security", "row-level security"},
      {"the tables of another role's sink",
       [](CheckedSite& site) {
         site.run_for_a_while();
         site.tree.run({"teardown", "pg"});
         site.pg.sql(
             "DROP TABLE item; CREATE SCHEMA fanlog; CREATE TABLE fanlog.sink (name text PRIMARY KEY, format int NOT "
             "NULL);"
             "CREATE TABLE fanlog.sink_record (sink text, key text, value bytea NOT NULL, PRIMARY KEY (sink, key))");
         site.as_ordinary_sink("");
       },
       "pg", "tables that sinks share", "permission denied"},
      {"few connections", ordinary_sink("ALTER ROLE @role CONNECTION LIMIT 3"), "", "the target is ready"},
      {"rows in the way", on_target(table + "INSERT INTO item VALUES (7, 'x')"), "pg", "already holds rows",
       "already holds rows", on_target("DROP TABLE item")},
      {"a view in the way", on_target("CREATE VIEW item AS SELECT 1"), "pg", "not a plain table", "not a plain table",
       on_target("DROP VIEW item")},
      {"an empty table that fits", on_target(table), "", "the target is ready"},
      {"a column that needs a value", on_target(table + "ALTER TABLE item ADD own int NOT NULL"), "pg", "item.own",
       "not-null"},
      {"a collation that the target lacks",
       on_source("CREATE COLLATION pg_catalog.odd (locale = 'C'); CREATE TABLE word (w text COLLATE odd)"), "pg", "odd",
       "odd", on_target("CREATE COLLATION pg_catalog.odd (locale = 'C')")},
      {"an extension that only an index needs",
       on_source("CREATE EXTENSION pg_trgm; CREATE INDEX ON item USING gin (name gin_trgm_ops);"
                 "UPDATE pg_extension SET extname = 'absent' WHERE extname = 'pg_trgm'"),
       "", "Install the extension's package"},
      {"a narrower encoding",
       [](CheckedSite& site) { site.tree.add_sink("pg", "hq", site.other.emplace(target_server(), "LATIN1").url()); },
       "pg", "LATIN1", "byte sequence", [](CheckedSite& site) { site.tree.add_sink("pg", "hq", site.pg.url()); }},
      {"two sinks for one table", [](CheckedSite& site) { site.tree.add_sink("twin", "hq", site.pg.url()); }, "twin",
       "on the same target", "already writes",
       [](CheckedSite& site) {
         for (const char* sink : {"pg", "twin"}) site.tree.run({"teardown", sink});
         site.pg.sql("DROP TABLE item; DROP SEQUENCE IF EXISTS item_id_seq");
         site.tree.node("twin").place = "target = 'sqlite:twin.db'\n";
       }},
      {"names that SQLite takes for one", on_source("CREATE TABLE \"Item\" (n int)"), "lite", "ignores case",
       "ignores case", on_source("DROP TABLE \"Item\"")},
      {"names that a feed takes for one",
       [](CheckedSite& site) {
         site.source.sql(R"(CREATE TABLE "a b" (n int); CREATE TABLE a_x20b (n int))");
         site.tree.add_sink("twin", "hq", "jsonl:lines");
       },
       "twin", "would share the topic", "would share the topic", on_source("DROP TABLE a_x20b")},
      {"a file that is no database",
       [](CheckedSite& site) { put_contents(site.tree.folder() / "lite.db", std::string(5000, 'x')); }, "lite",
       "not a database", "not a database", move_lite},
      {"a file in the place of the node's folder",
       [](CheckedSite& site) {
         std::filesystem::create_directory(site.tree.folder() / "data");
         put_contents(site.tree.data_of("lite"), "");
       },
       "lite", "is no folder", "data/lite",
       [](CheckedSite& site) { std::filesystem::remove(site.tree.data_of("lite")); }},
  });
}

TEST_CASE("check names idle_replication_slot_timeout, and so does the halt that it causes", "[.][pg18]") {
  require_agreement({"a slot that has idled",
                     [](CheckedSite& site) {
                       site.tree.save();
                       REQUIRE_THAT(site.tree.run({"check"}), Contains("idle_replication_slot_timeout is 1h"));
                       site.run_for_a_while();
                       site.source.sql("ALTER SYSTEM SET idle_replication_slot_timeout = 1; SELECT pg_reload_conf()");
                       eventually(
                           [&] {
                             site.source.sql("UPDATE item SET name = name; CHECKPOINT");
                             return site.source.sql("SELECT invalidation_reason FROM pg_replication_slots") ==
                                    "idle_timeout";
                           },
                           "the slot to be invalidated");
                       site.source.sql("ALTER SYSTEM SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf()");
                     },
                     "hq", "idle_timeout", "idle_replication_slot_timeout", tear_origin_down,
                     "idle_replication_slot_timeout = '1h'"});
}

TEST_CASE("check leaves no trace, and learns the tables from the origin on a sink's host", "[check]") {
  CheckedSite site("");
  site.tree.save();
  site.tree.run({"check"});
  CHECK(site.pg.sql("SELECT count(*) FROM pg_class WHERE oid >= 16384") == "0");
  CHECK(site.pg.sql("SELECT to_regnamespace('fanlog') IS NULL") == "t");
  CHECK_FALSE(std::filesystem::exists(site.tree.folder() / "lite.db"));
  CHECK_FALSE(std::filesystem::exists(site.tree.folder() / "data"));
  site.lite.sql("CREATE TABLE own (n)");
  site.tree.run({"check"});
  CHECK(site.lite.sql("SELECT name FROM sqlite_schema; PRAGMA journal_mode") == "own\ndelete");

  site.pg.sql("CREATE VIEW item AS SELECT 1");
  site.tree.launch("hq");
  site.tree.await_state("hq", "streaming");
  std::filesystem::remove(site.tree.folder() / "keys/hq.key");
  eventually([&] { return contains(site.tree.call({"check"}).out, "not a plain table"); }, "check to find the view");
  std::filesystem::remove(site.tree.folder() / "keys/operator.key");
  CHECK_THAT(site.tree.run({"check"}), Contains("as far as this host can tell") && Contains("were not tried"));
}

}  // namespace
}  // namespace fanlog::test
