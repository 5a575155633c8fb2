// The file's reader knows no kind of database, so it must work with kinds that it has never heard of.
#include <catch2/catch.hpp>

#include "topology/file.h"

namespace fanlog::test {
namespace {

class MadeUpKind final : public DatabaseKind {
 public:
  MadeUpKind(const std::string& name, std::vector<ConnectorKey> keys)
      : DatabaseKind({.name = name, .example = name + ":here", .keys = std::move(keys)}) {}

  bool recognises(std::string_view url) const override { return url.starts_with(description.name + ':'); }
  void check_url(std::string_view url) const override {
    if (url.ends_with(':')) throw UsageError("the place is missing");
  }
};

TopologyFile read_with_made_up_kinds(const std::string& sink_keys) {
  static const MadeUpKind well("well", {});
  static const MadeUpKind pond("pond", {{"depth", [](const Setting& setting) { setting.as_text(R"("deep")"); }}});
  static const MadeUpKind lake("lake", {});
  static const DatabaseKinds kinds{.sources = {&well}, .targets = {&pond, &lake}};
  const std::string start =
      "[defaults]\ndepth = 'shallow'\n[origin.hq]\naddress = 'hq:1'\nsource = 'well:a'\n[sink.one]\nfrom = 'hq'\n";
  return parse_topology_file(start + sink_keys, "/no/fanlog.toml", kinds);
}

TEST_CASE("a connector gets its own keys, with the defaults first") {
  const TopologyFile file = read_with_made_up_kinds("target = 'pond:b'\ndepth = 'deep'");
  CHECK(file.database_of("one") == "pond:b");
  const std::vector<Setting>& settings = file.local.at("one").connector_settings;
  REQUIRE(settings.size() == 2);
  CHECK(settings[0].text == "shallow");
  CHECK(settings[1].text == "deep");
  CHECK(file.local.at("hq").connector_settings.empty());
}

TEST_CASE("refusals name only the kinds that the file was read with") {
  const auto [keys, refusal] = GENERATE(table<std::string, std::string>({
      {"target = 'sqlite:b'", R"(no known kind of target. Write "pond:here" or "lake:here".)"},
      {"target = 'pond:'", "fanlog.toml:8: the place is missing"},
      {"target = 'pond:b'\ndepth = 3", R"("depth" takes text in quotes)"},
      {"target = 'lake:b'\ndepth = 'deep'", "`depth` is for a pond target"},
      {"target = 'pond:b'\ndeph = 'deep'", R"(Did you mean "depth"?)"},
      {"target = 'pond:b'\nrotate_at = '1MB'", R"(unknown key "rotate_at")"},
  }));
  CHECK_THROWS_WITH(read_with_made_up_kinds(keys), Catch::Contains(refusal));
}

}  // namespace
}  // namespace fanlog::test
