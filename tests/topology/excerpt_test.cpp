#include "topology/excerpt.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/topology/folder.h"
#include "topology/document.h"

namespace fanlog::test {
namespace {

Topology fleet_of(int shops) {
  std::string text = kOrigin + "max_bundle_delay = '250ms'\n";
  for (int i = 0; i < shops; ++i) {
    text += sink(fmt::format("shop{}", i), "'hq'") + fmt::format("table.'public.sale'.where = 'shop = {}'\n", i);
  }
  Topology topology = Folder().read(text).topology;
  topology.version = 7;
  return topology;
}

TEST_CASE("a joining sink's excerpt does not grow with the tree") {
  const Topology fleet = fleet_of(200);
  const std::string excerpt = excerpt_for({sink_id("shop9")}, unsigned_document(fleet), fleet);
  CHECK(excerpt.size() < 500);
  const Topology read = read_document(excerpt);
  CHECK(read.version == 7);
  CHECK(read.nodes == std::map<std::string, NodeSpec>{{"hq", fleet.node("hq")}, {"shop9", fleet.node("shop9")}});
  CHECK(read.node("hq").max_bundle_delay == std::chrono::milliseconds(250));
  CHECK_FALSE(is_authentic(excerpt, fleet));
}

TEST_CASE("an activation names only what differs, and rebuilds the topology") {
  const Topology before = fleet_of(200);
  Topology after = fleet_of(201);
  after.version = 9;
  after.nodes.erase("shop3");
  after.nodes.at("shop4").rules.table_rules.at("public.sale").where = "shop < 0";
  after.nodes.at("shop5").pause = Pause();

  const std::string event = encode_event(activation_after(before, unsigned_document(after)));
  CHECK(event.size() < 800);
  const auto activation = std::get<Activation>(decode_event(event));
  const Topology rebuilt = read_document(document_after(before, activation));
  CHECK(rebuilt.version == 9);
  CHECK(rebuilt.nodes == after.nodes);

  const auto seen_by = [&](const std::string& name) {
    const Topology own = read_document(excerpt_for({sink_id(name)}, unsigned_document(before), before));
    return read_document(document_after(own, activation));
  };
  CHECK(seen_by("shop3").find("shop3") == nullptr);
  for (const char* name : {"shop4", "shop6"}) CHECK(seen_by(name).node(name) == after.node(name));
}

TEST_CASE("the delay of a bundle has a limit") {
  for (const std::string delay : {"'4s'", "'soon'"}) {
    CHECK_THAT(Folder().refusal(kOrigin + "max_bundle_delay = " + delay), Catch::Contains(R"(from "0" to "3s")"));
  }
}

}  // namespace
}  // namespace fanlog::test
