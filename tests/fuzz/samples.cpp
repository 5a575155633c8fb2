#include "tests/fuzz/samples.h"

#include <array>

namespace fanlog::fuzz {

const SecretKey& sample_key() {
  static const SecretKey key(hash_of("fuzz"));
  return key;
}

Definition sample_table() {
  // In the order of ValueKind.
  constexpr std::array kNames{"other", "flag", "int",  "real",  "double",  "dec",  "text", "pad",
                              "bytes", "day",  "hour", "stamp", "instant", "uuid", "json", "mood"};
  Table table{.id = 1, .source_id = 1, .name = {"public", "item"}, .key = {3}, .logs_old_rows = true};
  for (const char* name : kNames) {
    const auto id = static_cast<ColumnId>(table.columns.size() + 1);
    table.columns.push_back({.id = id, .source_id = id, .name = name, .kind = static_cast<ValueKind>(id.value() - 1)});
  }
  table.columns.back().labels = {"sad", "glad"};
  table.indexes = {{"item_pkey", {3}, true}};
  return {"t1", R"({"kind":"table"})", table};
}

Topology sample_topology() {
  const auto key = [](const std::string& name) { return SecretKey(hash_of(name)).public_key(); };
  Topology topology{.version = 1, .operator_key = key("operator")};
  const auto add = [&](const std::string& name, Role role, const std::vector<std::string>& parents) -> NodeSpec& {
    return topology.nodes[name] = {
               .name = name, .role = role, .address = Address{name, 1}, .parents = {{"hq", parents}}, .key = key(name)};
  };
  add("hq", Role::Origin, {}).key = sample_key().public_key();
  add("eu", Role::Relay, {"hq"});
  add("paris", Role::Sink, {"eu", "hq"});
  add("till", Role::Sink, {"eu"}).rules = {
      .tables = {"public.*"}, .table_rules = {{"public.item", {"goods", "int > 5", {"json"}, {{"day", "date"}}}}}};
  return topology;
}

}  // namespace fanlog::fuzz
