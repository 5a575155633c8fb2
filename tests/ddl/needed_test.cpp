#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <random>

#include "sink/postgres/ddl/definitions/table_dependencies.h"

namespace fanlog::ddl {
namespace {

constexpr TableId kTables = 4;
constexpr TableId kKeys = 14;

std::string key_of(TableId number) { return "pg_class:" + std::to_string(number); }

// The first few keys are tables. The others may belong to one, and any may need any.
Definition random_definition(TableId number, std::mt19937& random) {
  Json native = {{"v", 1}, {"needs", Json::array()}};
  for (size_t left = random() % 3; left > 0; --left) native["needs"].push_back(key_of(TableId(random() % kKeys)));
  if (number >= kTables && random() % 4 == 0) native["table"] = key_of(TableId(random() % kTables));
  return {key_of(number), native.dump(), number < kTables ? std::optional(Table{.id = number + 1}) : std::nullopt};
}

Keys needed_by(const Keys& kept, const SourceObjects& source_objects) {
  Keys found = kept;
  for (size_t before = 0; before != found.size();) {
    before = found.size();
    for (TableId number = kTables; number < kKeys; ++number) {
      const std::string key = key_of(number);
      const SourceObject* native = source_objects.find(key);
      const auto needs_it = [&](const std::string& other) { return source_objects.find(other)->needs.contains(key); };
      if (native == nullptr) continue;
      if (kept.contains(text(*native->json, "table")) || std::any_of(found.begin(), found.end(), needs_it)) {
        found.insert(key);
      }
    }
  }
  return found;
}

TEST_CASE("what the kept tables need follows random changes") {
  std::mt19937 random(1);
  Catalog catalog;
  SourceObjects source_objects;
  Needed needed;
  Keys kept;
  Keys told;
  for (int step = 0; step < 3000; ++step) {
    const TableId number(random() % kKeys);
    const bool drops = random() % 5 == 0;
    catalog.apply(drops ? CatalogChange{.dropped = {key_of(number)}}
                        : CatalogChange{.defined = {random_definition(number, random)}});
    kept.erase(key_of(number));
    if (number < kTables && !drops && random() % 3 != 0) kept.insert(key_of(number));
    source_objects.update(catalog);
    const auto is_kept = [&](const std::string& key) { return kept.contains(key); };
    for (const std::string& key : needed.update(source_objects, {key_of(number)}, is_kept)) {
      REQUIRE((needed.contains(key) ? told.insert(key).second : told.erase(key) == 1));
    }
    REQUIRE(told == needed_by(kept, source_objects));
  }
}

}  // namespace
}  // namespace fanlog::ddl
