#include <catch2/catch.hpp>

#include "scheme/frames/section.h"
#include "support/error.h"

namespace fanlog {
namespace {

Definition table_named(const std::string& name, const std::string& column) {
  return {.key = "table:1", .table = Table{.id = 1, .name = {"public", name}, .columns = {{.id = 1, .name = column}}}};
}

}  // namespace

TEST_CASE("a few bytes that claim to unpack to 800 MB are refused before memory is allocated") {
  CHECK_THROWS_WITH(decode_event("\xf0\xef\xaf\xfb\x05"), Catch::Contains("too large"));
}

TEST_CASE("a definition comes back whole, and an empty missing value is not NULL") {
  Definition definition = table_named("t", "c");
  definition.native = std::string("a\0b", 3);
  definition.table->columns.push_back({.id = 5,
                                       .source_id = 6,
                                       .name = "e",
                                       .former_names = {"d"},
                                       .type = "mood",
                                       .kind = ValueKind::Enum,
                                       .order = TextOrder::Opaque,
                                       .not_null = true,
                                       .sent = false,
                                       .missing_value = "",
                                       .text_form = "x",
                                       .labels = {"", "glad"}});
  definition.table->key = {5, 1};
  definition.table->indexes = {{"i", {1}, true}};
  definition.table->former_names = {{"s", "u"}};
  definition.table->partition_of = 9;
  CHECK(decode_definition(encode_definition(definition)) == definition);
}

TEST_CASE("the catalog remembers former names and drops what did not change") {
  Catalog catalog;
  catalog.apply({.defined = {table_named("a", "x"), {.key = "type:2"}}});
  catalog.apply(catalog.refine({.defined = {table_named("b", "y")}}));
  CHECK(catalog.table(1)->former_names == std::vector<TableName>{{"public", "a"}});
  CHECK(catalog.table(1)->columns[0].former_names == std::vector<std::string>{"x"});

  const CatalogChange change = catalog.refine({.defined = {table_named("b", "y")}, .whole = true});
  CHECK(change.defined.empty());
  CHECK(change.dropped == std::vector<std::string>{"type:2"});
}

TEST_CASE("a snapshot saw what had ended before it") {
  const Snapshot snapshot{.first_unseen = 10, .open = {4, 7}};
  CHECK(snapshot.saw(5));
  CHECK_FALSE(snapshot.saw(7));
  CHECK_FALSE(snapshot.saw(10));
}

}  // namespace fanlog
