#include <catch2/catch.hpp>

#include "tests/topology/folder.h"
#include "topology/document.h"
#include "topology/promotion.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

TEST_CASE("the keys of local writes are signed in a format that release 0.1.0 refuses") {
  const Folder folder;
  for (const char* lines : {"read_only = true\n", "writes = 'public.*'\n",
                            "writes = ['public.stock']\non_write_conflict = 'copy-wins'\n"
                            "table.'public.stock'.counters = ['quantity']\n"}) {
    const Topology plain = folder.read_with_keys(kOrigin + sink("till", "'hq'"));
    const Topology topology = folder.read_with_keys(kOrigin + sink("till", "'hq'") + lines);
    const std::string document = sign_topology(topology, folder.key(kOperator));
    CHECK(document.front() == 2);
    CHECK(read_document(document).nodes == topology.nodes);
    CHECK(std::ssize(differences(plain, topology)) == std::ranges::count(std::string_view(lines), '\n'));
  }
}

TEST_CASE("keys of local writes that cannot hold are refused, or left out if they are defaults") {
  const Folder folder;
  const std::string till = kOrigin + sink("till", "'hq'");
  const std::string feed = kOrigin + "[sink.log]\nfrom = 'hq'\ntarget = 'jsonl:log'\n";
  CHECK_THAT(folder.refusal(till + "writes = ['sale']"), Contains("names no schema"));
  CHECK_THAT(folder.refusal(till + "writes = '*'\non_write_conflict = 'mine'"), Contains("copy-wins"));
  CHECK_THAT(folder.refusal(till + "on_write_conflict = 'copy-wins'"), Contains("Add writes ="));
  CHECK_THAT(folder.refusal(till + "writes = '*'\ndelay = '1h'"), Contains("`writes` and a `delay`"));
  CHECK_THAT(folder.refusal(feed + "writes = '*'"), Contains("PostgreSQL or SQLite target"));
  const std::string defaults = "[defaults]\nwrites = '*'\nread_only = true\non_write_conflict = 'copy-wins'\n";
  CHECK(folder.read(defaults + feed).topology.node("log").rules == Rules{.feed = true});
}

TEST_CASE("a promotion hands a sink's writes and counters to the old origin") {
  const std::string counters = GENERATE("[sink.us.table.\"public.stock\"]\ncounters = ['quantity']\n",
                                        "table.'public.stock'.counters = ['quantity']\n");
  const std::string text = kOrigin + "[sink.us]\nfrom = 'hq'\ntarget = 'dbname=us'\nwrites = '*'\n" + counters;
  const TopologyFile file = parse_topology_file(text, "/no/fanlog.toml", database_kinds());
  require_promotable(file.topology, "us");
  const TopologyFile swapped = parse_topology_file(promoted_text(text, file, "us", false), file.path, database_kinds());
  CHECK(swapped.topology.node("hq").rules == file.topology.node("us").rules);
  CHECK(swapped.topology.node("us").rules == Rules());
}

}  // namespace
}  // namespace fanlog::test
