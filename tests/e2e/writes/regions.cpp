#include "tests/e2e/writes/regions.h"

#include "support/error.h"

namespace fanlog::test {

void require_same_rows(const Database& source, const Database& copy) {
  const std::string found = difference(source, copy, true);
  if (!found.empty()) throw Error("the copy {} differs in {}", copy.name(), found);
}

std::string conflicts_in(const Tree& tree) { return tree.run({"conflicts", "--json"}); }

std::string rules_of(const std::string& sink, std::string rules) {
  constexpr std::string_view kPlaceholder = "SINK";
  while (contains(rules, kPlaceholder)) rules.replace(rules.find(kPlaceholder), kPlaceholder.size(), sink);
  return rules;
}

Regions::Regions(PostgresServer& copies) : east(copies), west(copies) {
  tree.add_origin("hq", source.url());
  tree.add_relay("hub", "hq");
  tree.add_sink("east", "hub", east.url());
  tree.add_sink("west", "hub", west.url());
}

void Regions::start_with(const std::string& setup, const std::string& rules) {
  for (const char* sink : {"east", "west"}) tree.node(sink).settings = rules_of(sink, rules);
  source.sql(setup);
  tree.start();
  tree.wait();
}

void Regions::require_convergence() const {
  tree.wait({}, std::chrono::minutes(2));
  require_same_rows(source, east);
  require_same_rows(source, west);
}

}  // namespace fanlog::test
