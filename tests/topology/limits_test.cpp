#include "topology/limits.h"

#include <catch2/catch.hpp>
#include <cstdlib>
#include <functional>

#include "scheme/capnp_bytes.h"
#include "support/formats.h"
#include "tests/topology/folder.h"
#include "topology/document.capnp.h"
#include "topology/document.h"
#include "topology/settings/variables.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

std::string times(size_t count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string numbered(size_t count, const std::function<std::string(const std::string&)>& line) {
  std::string all;
  for (size_t number = 0; number < count; ++number) all += line(std::to_string(number));
  return all;
}

std::string many_sinks(size_t count, const std::string& keys) {
  return kOrigin + numbered(count, [&](const std::string& number) { return sink("s" + number, "'hq'") + keys; });
}

// The names sort from the origin down, or from the last relay up.
std::string relay_chain(size_t links, bool sorts_downwards) {
  const auto name = [&](size_t tier) {
    return tier == 0 ? "hq" : fmt::format("r{}", sorts_downwards ? 10000 + tier : 90000 - tier);
  };
  std::string text = kOrigin;
  for (size_t tier = 1; tier <= links; ++tier) text += relay(name(tier), "'" + name(tier - 1) + "'");
  return text;
}

TEST_CASE("a file past a limit is refused by name") {
  const std::string dots = times(200'000, "a.");
  const std::string rule = kOrigin + sink("s", "'hq'") + "table.'public.t'.where = ";
  const std::string long_list = "exclude = [" + times(1000, "'a.b',") + "]\n";
  const std::string long_text = "exclude = 'a." + std::string(1 << 20, 'b') + "'\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {dots + "b = 1", "toml:1: this is nested more than 8 deep"},
      {kOrigin + "[" + dots + "b]", "toml:4: this is nested"},
      {"[[" + dots + "b]]", "nested"},
      {"x = {" + dots + "b = 1}", "nested"},
      {times(200'000, "\"\" . ") + "b = 1", "nested"},
      {times(200'000, "'#'.") + "b = 1", "nested"},
      {"x = '''it's''''' # '''\ny = \"\"\"\\\"\"\"\"\"\nz = 'C:\\'\n" + dots + "b = 1", "toml:4: this is nested"},
      {"x = " + times(200'000, "["), "nested"},
      {"x = " + times(200'000, "{a="), "nested"},
      {"[a.b.c.d]\ne.f = { g = [[1]] }", "nested"},
      {std::string(1 << 20, 'k') + " = [" + times(10'000, "1,") + "]", "longer than 512 bytes"},
      {"x = [" + times(kMaxSettings + 1, "1,") + "]", "more than 500000 keys and list items"},
      {"[defaults]\n" + long_list + many_sinks(1000, ""), "more than 500000 keys and list items"},
      {"[defaults]\n" + long_text + many_sinks(100, ""), "more than 16.0 MiB"},
      {"[template.t]\n" + long_text + many_sinks(100, "template = 't'\n"), "more than 16.0 MiB"},
      {kOrigin + "archive = '" + times(100, "{{v}}") + "'\nvars.v = '" + std::string(1 << 20, 'v') + "'",
       "more than 16.0 MiB"},
      {"[defaults]\n" + long_text + many_sinks(10, ""), "larger than 8.0 MiB"},
      {"data_dir = '" + times(5000, "d/") + "'\n" + kOrigin, "longer than a path"},
      {rule + "'" + times(10'000, "(") + "'", "at most 64 deep"},
      {rule + "'" + times(10'000, "not ") + "a'", "at most 64 deep"},
      {rule + "'" + times(20'000, "a or ") + "a'", "the limit is 65536"},
      {relay_chain(kMaxTiers + 1, true), "more than 256 tiers"},
      {relay_chain(kMaxTiers + 1, false), "more than 256 tiers"},
  };
  const Folder folder;
  for (const auto& [text, says] : cases) {
    CAPTURE(text.substr(0, 200));
    CHECK_THAT(folder.refusal(text), Contains(says));
  }
}

TEST_CASE("a file within the limits is accepted, whatever its texts and comments hold") {
  const std::string marks = times(20, ".[{");
  const Folder folder;
  CHECK(folder.refusal(relay_chain(kMaxTiers, true)) == "accepted");
  CHECK(folder.refusal(relay_chain(kMaxTiers, false)) == "accepted");
  const TopologyFile file = folder.read(
      kOrigin + fmt::format("# it's {0}\nexclude = ['a{0}', \"\\\"{0}\", '''\nb'{0}'''', \"\"\"c\"{0}\"\"\"]", marks));
  CHECK(file.topology.node("hq").rules.exclude ==
        std::vector<std::string>{"a" + marks, '"' + marks, "b'" + marks + "'", "c\"" + marks});
}

TEST_CASE("variables cannot grow a value past its limit") {
  ::setenv("FANLOG_TEST_LONG", std::string(100'000, 'x').c_str(), 1);
  CHECK(expand_variables(times(10, "${FANLOG_TEST_LONG}")).size() == 1'000'000);
  CHECK_THROWS_WITH(expand_variables(times(100'000, "${FANLOG_TEST_LONG}")), Contains("longer than 1.0 MiB"));
  ::unsetenv("FANLOG_TEST_LONG");
}

// A document whose node number N is named nN, and has the parent that `parent_of` gives. Nobody has signed it.
std::string made_up_document(unsigned nodes, const std::function<unsigned(unsigned)>& parent_of) {
  const std::string body = write_message<stored::TopologyBody>([&](stored::TopologyBody::Builder out) {
    auto list = out.initNodes(nodes);
    for (unsigned number = 0; number < nodes; ++number) {
      list[number].setName(as_text(fmt::format("n{}", number)));
      auto parents = list[number].initParents(1)[0];
      parents.setStream("n0");
      if (number != 0) write_texts(parents.initNames(1), {fmt::format("n{}", parent_of(number))});
    }
  });
  return static_cast<char>(kTopologyFormat) + std::string(sizeof(Signature), '\0') + body;
}

TEST_CASE("a document past a limit is refused") {
  const auto flat = [](unsigned) { return 0U; };
  const auto chained = [](unsigned number) { return number - 1; };
  CHECK(read_document(made_up_document(kMaxNodes, flat)).nodes.size() == kMaxNodes);
  CHECK_THROWS_WITH(read_document(made_up_document(kMaxNodes + 1, flat)), Contains("at most 4096 nodes"));
  CHECK_THROWS_WITH(read_document(made_up_document(kMaxNodes, chained)), Contains("more than 256 tiers"));
  CHECK_THROWS_AS(read_document(made_up_document(3, [](unsigned number) { return 3 - number; })), UsageError);
  CHECK_THROWS_AS(read_document(std::string(kMaxDocumentBytes + 1, static_cast<char>(kTopologyFormat))), UsageError);
}

}  // namespace
}  // namespace fanlog::test
