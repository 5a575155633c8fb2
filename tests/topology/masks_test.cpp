#include <catch2/catch.hpp>

#include "tests/topology/folder.h"
#include "topology/document.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

std::string rule_of(const std::string& node, const std::string& line) {
  return "[sink." + node + ".table.'public.customer']\n" + line + '\n';
}

const std::string kMaskedParent =
    sink("stage", "'hq'") + "address = 'stage:7400'\n" + rule_of("stage", "mask = { mail = 'null' }");

TEST_CASE("mask and follow are signed in a format that release 0.1.0 refuses") {
  const Folder folder;
  const std::string plain = kOrigin + sink("stage", "'hq'");
  CHECK(unsigned_document(folder.read_with_keys(plain)).front() == 1);
  for (const char* line : {"mask = { mail = 'hash', phone = 'null', name = { value = '' }, age = { value = 0 } }",
                           "follow = 'public.sale'", "follow = { table = 'public.sale', columns = ['sale_id'] }"}) {
    const Topology topology = folder.read_with_keys(plain + rule_of("stage", line));
    std::string document = sign_topology(topology, folder.key(kOperator));
    CHECK(document.front() == 2);
    CHECK(read_document(document).nodes == topology.nodes);
    CHECK(is_authentic(document, topology));
    document.front() = 1;
    CHECK(!is_authentic(document, topology));
  }
}

TEST_CASE("a malformed mask or follow is refused") {
  const auto refusal = [](const std::string& line) {
    return Folder().refusal(kOrigin + sink("stage", "'hq'") + rule_of("stage", line));
  };
  CHECK_THAT(refusal("mask = { mail = 'md5' }"), Contains(R"(Write "hash", "null" or { value = "n/a" })"));
  CHECK_THAT(refusal("mask = ['mail']"), Contains(R"(mask = { mail = "hash")"));
  CHECK_THAT(refusal("mask = { price = { value = 0.5 } }"), Contains("goes in quotes"));
  CHECK_THAT(refusal("follow = 'sale'"), Contains("SCHEMA.TABLE"));
  CHECK_THAT(refusal("follow = { columns = ['a'] }"), Contains("names no table"));
}

TEST_CASE("a sink's own masks add to the defaults") {
  const Topology topology = Folder()
                                .read(kOrigin + "[defaults.table.'public.customer']\nmask = { mail = 'hash' }\n" +
                                      sink("stage", "'hq'") + rule_of("stage", "mask = { phone = 'null' }"))
                                .topology;
  CHECK(topology.node("stage").rules.table_rules.at("public.customer").mask.size() == 2);
}

TEST_CASE("no sink takes a column in the clear through a sink that masks it") {
  const Folder folder;
  const std::string tree = kMaskedParent + relay("hub", "'stage'") + sink("dev", "'hub'");
  CHECK_THAT(folder.refusal(kOrigin + tree), Contains("stage masks") && Contains("for dev, which lacks the mask"));
  CHECK_THAT(folder.refusal(kOrigin + tree + rule_of("dev", "mask = { mail = 'hash' }")), Contains("stage masks"));
  CHECK(folder.refusal(kOrigin + tree + rule_of("dev", "mask = { mail = 'null' }")) == "accepted");
  CHECK(folder.refusal(kOrigin + tree + rule_of("dev", "exclude_columns = ['mail']")) == "accepted");
  CHECK(folder.refusal(kOrigin + "seal = true\n" + tree) == "accepted");

  const std::string child_mask = rule_of("dev", "mask = { mail = 'null' }");
  const Topology before = folder.read_with_keys(kOrigin + kMaskedParent + sink("dev", "'stage'") + child_mask);
  const std::string moved = kOrigin + kMaskedParent + sink("dev", "'hq'");
  CHECK(!next_version(before, folder.read_with_keys(moved + child_mask)).node("dev").former_parents.empty());
  CHECK(next_version(before, folder.read_with_keys(moved)).node("dev").former_parents.empty());
}

}  // namespace
}  // namespace fanlog::test
