#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/topology/folder.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/settings/database.h"
#include "topology/settings/variables.h"

namespace fanlog::test {
namespace {

using Catch::Contains;
using Names = std::vector<std::string>;

const std::string kWarehouse = "[origin.warehouse]\naddress = 'w:7400'\nsource = 'dbname=stock'\n";
const std::string kSmallest = kOrigin + sink("till", "'hq'");

constexpr const char* kExample = R"(
data_dir = "queues"

[defaults]
max_queue  = "10GiB"
when_full  = "evict"
offline_ok = "12h"

[origin.hq]
address = "hq.example.org:7400"
listen  = "0.0.0.0:7401"
source  = "postgresql://fanlog:${FANLOG_TEST_PASSWORD}@localhost/shop"
tables  = ["public.*"]
exclude = ["public.tmp_*"]
compression = "zstd"

[relay.eu]
address = "eu.example.org:7400"
from    = "hq"

[relay.us]
address   = "[2001:db8::1]:7400"
from      = "hq"
retention = "linear"
keep      = "7d"
max_rate  = "2MiB/s"

[sink.paris]
from       = ["us", "eu"]
target     = "postgresql://localhost/shop"
offline_ok = "0s"
privileges = true
rename_schemas = { public = "hq" }

[sink.till]
from   = "eu"
target = "sqlite:till.db"
max_rate = "500kB/s"
tables = ["public.product", "public.orders"]

[sink.till.table."public.orders"]
rename          = "sales"
where           = "region = 'eu'"
exclude_columns = ["card_number"]
rename_columns  = { created_at = "sold_at" }
)";

TEST_CASE("every key of the file is read") {
  const Folder folder;
  const TopologyFile file = folder.read(kExample);
  const Topology& topology = file.topology;
  CHECK(file.node_dir("eu") == folder.path() / "queues/eu");
  CHECK(file.keys_dir == folder.path() / "keys");
  CHECK(file.local.at("hq").listen == Address{"0.0.0.0", 7401});
  CHECK(file.local.at("us").listen->text() == "[2001:db8::1]:7400");
  CHECK_FALSE(file.local.at("till").listen);
  CHECK(file.database_of("till") == "sqlite:" + (folder.path() / "till.db").string());
  CHECK(topology.node("hq").rules.exclude == Names{"public.tmp_*"});
  CHECK(topology.node("paris").parents.at("hq") == Names{"us", "eu"});
  CHECK(topology.node("paris").offline_ok.count() == 0);
  CHECK(topology.node("till").offline_ok == std::chrono::hours(12));
  CHECK(topology.node("paris").rules == Rules{.rename_schemas = {{"public", "hq"}}, .privileges = true});
  CHECK(topology.node("till").rules.table_rules.at("public.orders") ==
        TableRule{"sales", "region = 'eu'", {"card_number"}, {{"created_at", "sold_at"}}});
  CHECK(topology.node("us").queue ==
        QueuePolicy{.max_bytes = uint64_t{10} << 30U, .linear = true, .keep = std::chrono::hours(7 * 24)});
  CHECK(topology.node("hq").compression == Compression::Zstd);
  CHECK(topology.node("us").max_rate == 2 << 20);
  CHECK(topology.node("till").max_rate == 500'000);
  CHECK(topology.node("eu").max_rate == 0);
  CHECK(file.warnings.empty());
}

TEST_CASE("a topology knows who is beneath whom") {
  const Topology topology = Folder().read(kExample).topology;
  Audience both{sink_id("paris"), sink_id("till")};
  std::sort(both.begin(), both.end());
  CHECK(topology.children("eu", "hq") == Names{"paris", "till"});
  CHECK(topology.sinks_beneath("hq", "hq") == both);
  CHECK(topology.sinks_beneath("us", "hq") == Audience{sink_id("paris")});
  CHECK(topology.sinks_beneath("till", "hq") == Audience{sink_id("till")});
  CHECK(topology.sinks_beneath("till", "other").empty());
  CHECK(topology.select({"*s", "us"}) == Names{"paris", "us"});
  CHECK_THROWS_AS(topology.select({"shop*"}), UsageError);
  CHECK_THROWS_WITH(topology.node("pari"), Contains("Did you mean \"paris\"?"));
}

TEST_CASE("streams follow from the parents") {
  const Topology topology =
      Folder()
          .read(kOrigin + kWarehouse + relay("eu", "{ hq = 'hq', warehouse = 'us' }") +
                relay("us", "{ hq = 'eu', warehouse = ['warehouse'] }") + sink("a", "['eu', 'hq']") +
                "address = 'a:1'\n" + sink("b", "'a'") + sink("c", "{ warehouse = 'eu' }"))
          .topology;
  CHECK(topology.streams() == Names{"hq", "warehouse"});
  CHECK(topology.sinks_of("hq") == Names{"a", "b"});
  CHECK(topology.subtree("us", "warehouse") == Names{"us", "eu", "c"});
}

TEST_CASE("a sink's own table rule keeps what the defaults exclude") {
  const std::string defaults = "[defaults]\ntable.'public.t'.exclude_columns = ['pin']\nfrom = 'hq'\n";
  const Topology topology = Folder().read(defaults + kSmallest + "table.'public.t'.rename = 'u'\n").topology;
  CHECK(topology.node("till").rules.table_rules.at("public.t") == TableRule{.rename = "u", .exclude_columns = {"pin"}});
  CHECK(topology.node("hq").rules == Rules{});
}

TEST_CASE("a rule for a table that the sink does not list is worth a warning") {
  const TopologyFile file = Folder().read(kSmallest + "tables = ['public.orders']\ntable.'public.order'.rename = 'x'");
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains(":8: till has a rule for \"public.order\""));
}

TEST_CASE("two sinks that write the same topics are worth a warning") {
  const std::string two =
      kOrigin + "[sink.a]\nfrom = 'hq'\ntarget = 'kafka://bus'\n[sink.b]\nfrom = 'hq'\ntarget = 'kafka://bus'\n";
  const TopologyFile file = Folder().read(two);
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains(":7: a and b both write the topics hq.{schema}.{table}"));
  CHECK(Folder().read(two + "topic = '{sink}.{table}'").warnings.empty());
  CHECK(Folder().read(two + "tables = ['other.*']").warnings.empty());
}

TEST_CASE("a file from Windows is read") {
  const std::string text = "\xef\xbb\xbf[origin.hq]\r\naddress = 'hq:1'\r\nsource = 'postgres://x'\r\n";
  CHECK(Folder().read(text).topology.streams() == Names{"hq"});
}

TEST_CASE("a wrong file is refused with its line and a remedy") {
  struct Case {
    std::string text;
    int line;
    std::string says;
  };
  const std::string bare_sink = kOrigin + "[sink.a]\nfrom = 'hq'\n";
  const std::string rule = kSmallest + "[sink.till.table.'public.t']\n";
  const std::vector<Case> cases{
      {"", 1, "no nodes"},
      {kOrigin + "tables = [public.a]", 4, "not TOML"},
      {kOrigin + "adress = 'x:1'", 4, "Did you mean \"address\"?"},
      {kOrigin + "[sinks.a]", 4, "Did you mean \"sink\"?"},
      {kOrigin + "[[sink]]", 4, "[sink.NAME]"},
      {kOrigin + "[sink]\nfrom = 'hq'", 5, "[sink.NAME]"},
      {kOrigin + "data_dir = 'x'", 4, "above the first section"},
      {kOrigin + "target = 'sqlite:a'", 4, "not for [origin.hq]"},
      {kOrigin + "tables = 5", 4, "takes text"},
      {kOrigin + "tables = []", 4, "is empty"},
      {kOrigin + "exclude = ['orders']", 4, "\"public.orders\""},
      {kOrigin + "exclude = [\"a.\\u0000\"]", 4, "U+0000"},
      {kOrigin + "offline_ok = '12'", 4, "not a duration"},
      {kOrigin + "max_queue = '1,5GB'", 4, "not a size"},
      {kOrigin + "when_full = 'evicts'", 4, "Did you mean \"evict\"?"},
      {kOrigin + "compression = 'zst'", 4, "Did you mean \"zstd\"?"},
      {kSmallest + "compression = 'zstd'", 7, "not for [sink.till]"},
      {kOrigin + "max_rate = '1MB/s'", 4, "not for [origin.hq]"},
      {kSmallest + "max_rate = '1MB'", 7, "bytes a second"},
      {kSmallest + "max_rate = '10Mb/s'", 7, "bytes a second"},
      {kSmallest + "max_rate = '999B/s'", 7, "at least 1kB/s"},
      {kOrigin + "listen = 'hq:70000'", 4, "HOST:PORT"},
      {kOrigin + "listen = '::1:7400'", 4, "HOST:PORT"},
      {kOrigin + "a.b.c.d.e.f.g.h.i = 1", 4, "nested"},
      {"[defaults]\nprivileges = 'yes'\n" + kOrigin, 2, "true or false"},
      {"[origin.hq]\nsource = 'postgres://x'", 1, "no address and no child"},
      {"[origin.hq]\nsource = 'postgres://x'\n" + sink("a", "'hq'"), 4, "none that hq could dial"},
      {kOrigin + "retention = 'linear'", 1, "Add keep"},
      {kOrigin + "keep = '1d'", 4, "needs linear retention"},
      {kOrigin + "archive = 'old'", 4, "needs linear retention"},
      {kSmallest + "audit_repair = true", 7, "Add audit_every"},
      {"[origin.hq]\naddress = '0.0.0.0:1'", 2, "cannot dial"},
      {"[origin.hq]\naddress = 'hq:1'", 1, "no source"},
      {"[origin.hq]\nsource = 'sqlite:a.db'", 2, "PostgreSQL"},
      {kOrigin + "[sink.a]\ntarget = 'sqlite:a'", 4, "no parent"},
      {bare_sink, 4, "no target"},
      {bare_sink + "target = 'kafka://me:secret@host:9092'", 6, "names only brokers"},
      {bare_sink + "target = 'jsonl:'", 6, "names a folder"},
      {bare_sink + "target = 'jsonl:out'\nformat = 'avro'", 7, "is for a Kafka target"},
      {bare_sink + "target = 'jsonl:out'\naudit_every = '1h'", 7, "keeps no rows"},
      {bare_sink + "target = 'kafka://host'\nrotate_at = '1MB'", 7, "is for a JSON Lines target"},
      {bare_sink + "target = 'kafka://host'\nformat = 'avro'", 4, "needs a registry"},
      {bare_sink + "target = 'kafka://host'\nschema_registry = 'host:8081'", 7, "is an HTTP URL"},
      {bare_sink + "target = 'kafka://host'\ntopic = 'all'", 7, "needs {table}"},
      {bare_sink + "target = 'kafka://host'\ntopic = '{db}.{table}'", 7, "may hold only"},
      {bare_sink + "target = 'kafka://host'\nscheme_topic = '{table}'", 7, "may hold only"},
      {bare_sink + "target = 'kafka://host'\nkafka.acks = [1]", 7, "a text, a whole number"},
      {bare_sink + "target = 'copy.db'", 6, "no known kind"},
      {bare_sink + "target = 'sqlite://copy.db'", 6, "names a file"},
      {bare_sink + "target = 'sqlite:${DIR/a.db'", 6, "malformed"},
      {kSmallest + "listen = ':1'", 7, "no address"},
      {kSmallest + "address = 'HQ:7400'", 7, "has the address of hq"},
      {kSmallest + "where = 'a = 1'", 7, "Move it under"},
      {kSmallest + "[sink.till.table.public.orders]", 7, "one pair of quotes"},
      {kSmallest + "[sink.till.table.'public.*']", 7, "not one table"},
      {kSmallest + sink("b", "'till'"), 8, "the parent till has no address"},
      {rule + "where = 'region = '", 8, ""},
      {rule + "exclude_column = ['a']", 8, "Did you mean \"exclude_columns\"?"},
      {kSmallest + "sqlite_types = 'real'", 7, "For one column"},
      {bare_sink + "target = 'postgresql:///copy'\nsqlite_types = 'native'", 7, "is for a SQLite target"},
      {bare_sink + "target = 'jsonl:out'\ntable.'public.t'.sqlite_types.a = 'real'", 7, "is for a SQLite target"},
      {rule + "sqlite_types = 'native'", 8, "has the wrong form"},
      {rule + "sqlite_types = { a = 'float' }", 8, "must be \"exact\""},
      {rule + "rename_columns = { a = 'x', b = 'x' }", 8, "two columns"},
      {kOrigin + sink("Paris", "'hq'"), 4, "lower-case"},
      {kOrigin + sink("operator", "'hq'"), 4, "cannot be named"},
      {kOrigin + "[sink.'../a']", 4, "cannot be named"},
      {kOrigin + sink(std::string(41, 'a'), "'hq'"), 4, "up to 40"},
      {kOrigin + sink("hq", "'hq'"), 4, "is taken"},
      {"[defaults]\nsource = 'postgres://x'\n[origin.a-b]\naddress = 'a:1'\n[origin.a_b]\naddress = 'a:2'", 5,
       "fanlog_a_b"},
      {kOrigin + sink("a", "'hg'"), 5, "Did you mean \"hq\"?"},
      {kOrigin + sink("a", "[]"), 5, "empty"},
      {kOrigin + sink("a", "['hq', 'hq']"), 5, "twice"},
      {kOrigin + sink("a", "{ hg = 'hq' }"), 5, "no stream"},
      {kOrigin + relay("a", "'a'"), 5, "cycle: a from a"},
      {kOrigin + relay("a", "['hq', 'b']") + relay("b", "'a'"), 5, "cycle: a from b from a"},
      {kOrigin + relay("a", "{ hq = 'b' }") + relay("b", "{ hq = 'a' }"), 5, "cycle"},
      {kOrigin + kWarehouse + sink("a", "{ hq = 'hq', warehouse = 'warehouse' }"), 8, "one stream"},
      {kOrigin + kWarehouse + sink("a", "{ hq = 'warehouse' }"), 8, "does not carry"},
      {kOrigin + kWarehouse + relay("a", "['hq', 'warehouse']"), 8, "share no stream"},
      {kOrigin + kWarehouse + relay("r", "{ hq = 'hq', warehouse = 'warehouse' }") + sink("a", "'r'"), 11, "ambiguous"},
  };
  const Folder folder;
  for (const Case& wrong : cases) {
    CAPTURE(wrong.text);
    CHECK_THAT(folder.refusal(wrong.text),
               Contains(fmt::format("fanlog.toml:{}: ", wrong.line)) && Contains(wrong.says));
  }
}

TEST_CASE("two names with one id are refused") {
  std::map<SinkId, std::string> seen;
  std::string name;
  for (int i = 0; name.empty() || seen.emplace(sink_id(name), name).second; ++i) name = fmt::format("s{}", i);
  const std::string text = kOrigin + sink(name, "'hq'") + sink(seen.at(sink_id(name)), "'hq'");
  CHECK_THAT(Folder().refusal(text), Contains("same id"));
}

TEST_CASE("a file that is missing, a folder or too large is refused") {
  const Folder folder;
  CHECK_THROWS_WITH(read_topology_file(folder.path() / "none.toml"), Contains("fanlog init"));
  CHECK_THROWS_AS(read_topology_file(folder.path()), UsageError);
  CHECK_THAT(folder.refusal(std::string(kMaxTopologyFileBytes + 1, '\n')), Contains("4.0 MiB"));
}

TEST_CASE("no refusal repeats a password") {
  const Folder folder;
  for (const std::string key : {"target", "from", "address", "offline_ok", "tables", "sourse", "when_full"}) {
    for (const std::string value : {"'mysql://u:hunter2@h/d'", "postgresql://u:hunter2@h/d", "'x:password=hunter2'"}) {
      const std::string refusal = folder.refusal(
          fmt::format("{}[defaults]\n{} = {}\n{}", kOrigin, key, value, "[sink.a]\ntarget = 'sqlite:a'\n"));
      CHECK_THAT(refusal, Contains("fanlog.toml:") && !Contains("hunter2"));
    }
  }
}

TEST_CASE("a variable is expanded only for the node that uses it") {
  const TopologyFile file = Folder().read(kExample);
  ::unsetenv("FANLOG_TEST_PASSWORD");
  CHECK(file.database_of("paris") == "postgresql://localhost/shop");
  CHECK_THROWS_WITH(file.database_of("hq"), Contains("FANLOG_TEST_PASSWORD is not set"));
  ::setenv("FANLOG_TEST_PASSWORD", "p@ss/${x}", 1);
  CHECK(file.database_of("hq") == "postgresql://fanlog:p%40ss%2F%24%7Bx%7D@localhost/shop");

  ::setenv("FANLOG_TEST_URL", "sqlite:///var/a.db", 1);
  CHECK(resolve_database(database_kinds(), Role::Sink, "${FANLOG_TEST_URL}", "/etc") == "sqlite:/var/a.db");
  CHECK_THROWS_AS(resolve_database(database_kinds(), Role::Origin, "${FANLOG_TEST_URL}", "/etc"), UsageError);
}

TEST_CASE("a password that is spelt out is noticed") {
  for (const char* url : {"postgresql://u:pw@h/d", "postgres://h/d?password=pw", "host=h password = pw"}) {
    CHECK(holds_password(url));
  }
  for (const char* url : {"postgresql://u@h:5432/d", "postgresql://u:${PW}@h/d", "sqlite:a.db"}) {
    CHECK_FALSE(holds_password(url));
  }
}

TEST_CASE("sqlite_types in the defaults reaches only SQLite sinks") {
  const Folder folder;
  const std::string defaults = "[defaults]\nsqlite_types = 'native'\ntable.'public.t'.sqlite_types.a = 'real'\n";
  const std::string others = "[sink.pg]\nfrom = 'hq'\ntarget = 'postgresql:///copy'\n";
  const Topology topology = folder.read_with_keys(defaults + kOrigin + sink("till", "'hq'") + others);
  CHECK(topology.node("till").rules.column_form == ColumnForm::Native);
  CHECK(topology.node("till").rules.table_rules.at("public.t").column_forms.at("a") == ColumnForm::Real);
  CHECK(topology.node("pg").rules == Rules());
}

}  // namespace
}  // namespace fanlog::test
