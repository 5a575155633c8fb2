// The file as people type it, and as they keep it short.
#include <catch2/catch.hpp>
#include <cstdlib>

#include "tests/harness/paths.h"
#include "tests/topology/folder.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/settings/database.h"
#include "topology/settings/variables.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

// With kOrigin, 10 lines.
const std::string kTill = kOrigin + R"([template.till]
from = 'hq'
target = 'sqlite:{{name}}.db'
vars = { city = 'Lyon' }
table.'public.orders'.where = "store = {{ store }} AND city = '{{city}}'"
table.'public.orders'.exclude_columns = ['card']
[sink]
)";

TEST_CASE("a hundred sinks share one template") {
  std::string text = kTill;
  for (int i = 1; i <= 100; ++i) text += fmt::format("shop{0} = {{ template = 'till', vars.store = {0} }}\n", i);
  const Folder folder;
  const TopologyFile file = folder.read(text);
  REQUIRE(file.topology.sinks_of("hq").size() == 100);
  CHECK(file.database_of("shop42") == "sqlite:" + (folder.path() / "shop42.db").string());
  CHECK(file.topology.node("shop42").rules.table_rules.at("public.orders") ==
        TableRule{.where = "store = 42 AND city = 'Lyon'", .exclude_columns = {"card"}});
  CHECK(file.warnings.empty());
}

TEST_CASE("a node's own keys go over its template's, and those over the defaults") {
  const TopologyFile file = Folder().read("[defaults]\ntarget = 'sqlite:all'\noffline_ok = '1h'\n" + kTill + R"(
    a = { template = 'till', vars = { store = 1, city = "L'Isle' OR '{{store}}" } }
    [sink.b]
    template = 'till'
    target = 'sqlite:own-{{name}}'
    vars.store = 2
    table.'public.orders'.where = "tags = '{{1,2}}'")");
  const auto rule = [&](const char* sink) { return file.topology.node(sink).rules.table_rules.at("public.orders"); };
  CHECK(file.local.at("a").database == "sqlite:a.db");
  CHECK(file.topology.node("a").offline_ok == std::chrono::hours(1));
  CHECK(rule("a").where == "store = 1 AND city = 'L''Isle'' OR ''{{store}}'");
  CHECK(file.local.at("b").database == "sqlite:own-b");
  CHECK(rule("b") == TableRule{.where = "tags = '{{1,2}}'", .exclude_columns = {"card"}});
}

TEST_CASE("a template's faults are warned of once") {
  const Folder folder;
  CHECK_THAT(folder.read(kTill).warnings.at(0), Contains(":4: no node uses this template"));
  const std::string keys = " = { template = 'till', vars.store = 1, tables = ['public.order'] }\n";
  const TopologyFile file = folder.read(kTill + "a" + keys + "b" + keys);
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains(":8: a has a rule for \"public.orders\""));
}

TEST_CASE("what is ambiguous is refused with its cause") {
  const std::string bare_sink = kOrigin + "[sink.a]\nfrom = 'hq'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {kTill + "a.template = 'til'", ":11: there is no template \"til\". Did you mean \"till\"?"},
      {kTill + "a.template = 'till'", ":8: for a: {{store}} has no value"},
      {kTill + "a = { template = 'till', vars.store = '1 1' }", ":8: for a: "},
      {kTill + "a = { template = 'till', vars.store = 1.5 }", ":11: \"store\" takes a text"},
      {kTill + "a = { template = 'till', vars.name = 'b' }", "always the node's name"},
      {kTill + "[relay.r]\ntemplate = 'till'\nvars.store = 1", ":6: for r: `target` is not for [relay.r]"},
      {kOrigin + "[template.a]\ntemplate = 'b'", "cannot name another"},
      {kOrigin + "[template]\nfrom = 'hq'", "[template.NAME]"},
      {kOrigin + "[defaults]\ntarget = 'sqlite:{{name}}'", "not filled in [defaults]"},
      {bare_sink + "table.'{{name}}.t'.rename = 'u'", "not in keys"},
      {bare_sink + "target = 'sqlite: a.db'", "with a space"},
      {bare_sink + "table.'public.t'.exclude_columns = 'card, pin'", "Write a list"},
      {kOrigin + "exclude = 'public.a, public.b'", "Write a list"},
      {kOrigin + "offline_ok = '6M'", "minutes or months"},
      {kOrigin + "max_queue = 10", "would be 10 bytes"},
      {kOrigin + "max_queue = 10GB", "go in quotes"},
      {kOrigin + "max_queue = “10GB”", "curly quotes"},
      {kOrigin + "archive = \"D:\\queue\"", "single quotes"},
      {"# shop\r[origin.hq]\r", "carriage return alone"},
      {"```toml\n" + kOrigin + "```", "Markdown fence"},
      {bare_sink + "table.'public.t'.where = 'a = 1\u00a0or b'", "no-break space"},
      {std::string("\xff\xfe[\0o\0", 6), "UTF-16"},
      {bare_sink + "target = 'postgresql://me:p@hunter2@host/db'", "%40"},
      {bare_sink + "target = 'postgresql://me:p/hunter2@host/db'", "%2F"},
  };
  const Folder folder;
  for (const auto& [text, says] : cases) {
    CAPTURE(text);
    CHECK_THAT(folder.refusal(text), Contains(says) && !Contains("hunter2"));
  }
  CHECK(folder.refusal(bare_sink + "target = 'postgresql://[::1]:5432/db?user=me@host'") == "accepted");
  CHECK(folder.refusal(kOrigin + "exclude = ['public.a, b']") == "accepted");
}

TEST_CASE("a decomposed accent, which would match no name, gets a warning") {
  const Folder folder;
  CHECK(folder.read(kOrigin + "exclude = ['public.caf\u00e9']").warnings.empty());
  const TopologyFile file = folder.read(kOrigin + "exclude = ['public.cafe\u0301', 'public.the\u0301']");
  REQUIRE(file.warnings.size() == 1);
  CHECK_THAT(file.warnings[0], Contains("toml:4: ") && Contains("NFD"));
}

TEST_CASE("a password from a variable stays one value of a keyword string") {
  ::setenv("FANLOG_TEST_PASSWORD", R"(a b'c\)", 1);
  CHECK(expand_variables("password=${FANLOG_TEST_PASSWORD} host=h") == R"(password=a\ b\'c\\ host=h)");
  CHECK(expand_variables("password = 'x ${FANLOG_TEST_PASSWORD}'") == R"(password = 'x a\ b\'c\\')");
}

TEST_CASE("a host's name binds every interface, and a number only its own") {
  const auto bound = [](const std::string& keys) {
    return Folder().read("[origin.hq]\nsource = 'dbname=shop'\n" + keys).local.at("hq").listen->text();
  };
  CHECK(bound("address = 'hq.example.org:7'") == "*:7");
  CHECK(bound("address = 'hq.example.org:7'\nlisten = 'inside:8'") == "inside:8");
  CHECK(bound("address = ['a:7', 'b:7']") == "*:7");
  CHECK(bound("address = ['a:7', 'b:8']") == "a:7");
  for (const std::string own : {"10.0.0.5:7", "[::1]:7", "LocalHost:7"}) CHECK(bound("address = '" + own + "'") == own);
}

TEST_CASE("every address of a list is checked, and so is the number of copies") {
  const Folder folder;
  const std::string origin = "[origin.hq]\nsource = 'dbname=shop'\n";
  CHECK_THAT(folder.refusal(origin + "address = []"), Contains("1 to 8 addresses"));
  CHECK_THAT(folder.refusal(origin + "address = ['a:1', 'b']"), Contains("not HOST:PORT"));
  CHECK_THAT(folder.refusal(origin + "address = ['a:1', 'eu:7400']\n" + relay("eu", "'hq'")),
             Contains("the address of"));
  for (const std::string copies : {"0", "10", "'2'", "-1"}) {
    CHECK_THAT(folder.refusal(kOrigin + "copies = " + copies), Contains("from 1 to 9"));
  }
}

TEST_CASE("only nodes that get every row, near the origin, count as copies") {
  const auto keepers = [](const std::string& copies) {
    const std::string tree = relay("a", "'hq'") + relay("b", "'a'") + relay("c", "'b'") + sink("whole", "'hq'") +
                             sink("part", "'hq'") + "tables = ['public.t']\n" + relay("mixed", "['c', 'hq']");
    return Folder().read(kOrigin + "copies = " + copies + "\n" + tree).topology.keepers_of("hq");
  };
  CHECK(keepers("1").empty());
  CHECK(keepers("2") == std::vector<std::string>{"a", "whole"});
  CHECK(keepers("3") == std::vector<std::string>{"a", "b", "whole"});
}

TEST_CASE("the packaged example is a valid file") {
  const TopologyFile file = read_topology_file(source_dir() / "packaging/fanlog.toml");
  CHECK(file.topology.node("lyon").rules.table_rules.at("public.orders").where == "store_id = 12");
  CHECK(file.warnings.empty());
}

}  // namespace
}  // namespace fanlog::test
