#include <catch2/catch.hpp>
#include <fstream>

#include "tests/ddl/rig.h"
#include "tests/harness/paths.h"

namespace fanlog::test {
namespace {

// The paragraphs of a file in migrations/.
std::vector<std::string> steps_of(const std::string& name) {
  std::ifstream in(source_dir() / "tests/ddl/migrations" / (name + ".sql"));
  std::vector<std::string> steps(1);
  for (std::string line; std::getline(in, line);) {
    if (line.empty()) steps.emplace_back();
    steps.back() += line + '\n';
  }
  return steps;
}

std::string source_objects_of(const Catalog& catalog) {
  std::string lines;
  for (const auto& [key, definition] : catalog.definitions()) {
    lines +=
        key + ' ' +
        definition->native.substr(definition->native.starts_with("{\"by\"") ? definition->native.find(',') + 1 : 1) +
        '\n';
  }
  return lines;
}

// Takes the target through each event, and loads what an origin would. Returns whether one said it was outdated.
bool follow_events(CapturedSource& source, Follower& target) {
  bool outdated = false;
  for (const std::string& text : source.take_texts()) {
    const pg_source::catalog::Event event = source.absorb(text);
    REQUIRE(event.failure.empty());
    outdated = outdated || event.outdated;
    target.context.loading.insert(event.change.rewritten.begin(), event.change.rewritten.end());
    target.context.loading.merge(target.reshape(source.catalog));
  }
  target.context.loading.clear();
  target.reshape(source.catalog);
  return outdated;
}

// Loads every table, the last one first.
void load_all(const Catalog& catalog, Follower& target) {
  for (const auto& entry : catalog.tables()) {
    if (entry.second->table->holds_rows) target.context.loading.insert(entry.first);
  }
  target.reshape(catalog);
  while (!target.context.loading.empty()) {
    const TableId id = target.context.loading.extract(*target.context.loading.rbegin()).value();
    REQUIRE(target.reshaper->is_bare(id));
    target.connection->execute("begin");
    target.reshaper->build_key(*target.shape.tables.at(id));
    target.connection->execute("commit");
    target.reshape(catalog);
    REQUIRE_FALSE(target.reshaper->is_bare(id));
  }
}

TEST_CASE("targets end with the source's objects, event by event, in leaps and from nothing") {
  const std::string name = GENERATE("tables", "names", "partitions", "inheritance", "types", "code", "search",
                                    "classes", "extras", "privileges");
  const bool privileges = name == "privileges";
  CapturedSource source;
  Follower stepping;
  Follower leaping;
  stepping.rules.privileges = leaping.rules.privileges = privileges;
  const std::vector<std::string> steps = steps_of(name);
  for (size_t step = 0; step < steps.size(); ++step) {
    INFO(name << ".sql:\n" << steps[step]);
    source.database.sql(steps[step]);
    if (follow_events(source, stepping)) {
      REQUIRE((privileges || steps[step].find("ALTER EXTENSION") != std::string::npos ||
               steps[step].find("ALTER SCHEMA") != std::string::npos));
      REQUIRE(source.read_catalog().unsettled.empty());
      follow_events(source, stepping);
    }
    Catalog described;
    described.apply(pg_source::catalog::describe(source.connection));
    CHECK(difference(source_objects_of(described), source_objects_of(source.catalog)) == "");

    const std::string expected = inventory(source.database, privileges);
    CHECK(difference(expected, inventory(stepping.database, privileges)) == "");
    leaping.reopen();
    leaping.context.loading = leaping.reshape(source.catalog);
    leaping.reshape(source.catalog);
    leaping.context.loading.clear();
    leaping.reshape(source.catalog);
    CHECK(difference(expected, inventory(leaping.database, privileges)) == "");
    if (step != 0 && step != steps.size() - 2) continue;
    Follower fresh;
    fresh.rules.privileges = privileges;
    load_all(source.catalog, fresh);
    CHECK(difference(expected, inventory(fresh.database, privileges)) == "");
  }
}

}  // namespace
}  // namespace fanlog::test
