#include "origin/postgres/promotion/inventory.h"

#include <nlohmann/json.hpp>

#include "scheme/frames/compression.h"
#include "support/bytes.h"
#include "support/postgres/psql_script.h"

namespace fanlog::pg_source {
namespace {

using Json = nlohmann::json;

constexpr const char* kInventory =
#include "origin/postgres/promotion/inventory.sql.inc"
    ;

// PostgreSQL makes no longer value.
constexpr uint64_t kMaxInventoryBytes = uint64_t{1} << 30U;

// The text takes some 300 bytes an object, and would be too long for a reply with 100,000 tables, or on a thin link.
std::string pack_inventory(const std::string& text) {
  std::string stored;
  std::string bytes(1, static_cast<char>(append_compressed(text, Compression::Zstd, stored)));
  put_varint(bytes, text.size());
  return bytes + stored;
}

std::string unpack_inventory(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto compression = static_cast<Compression>(reader.byte());
  const uint64_t size = reader.varint();
  std::optional<std::string> text;
  if (size <= kMaxInventoryBytes) text = decompress(reader.rest(), compression, size);
  if (!text) throw Error("a node's inventory of roles and rights does not unpack");
  return std::move(*text);
}

Inventory::Role read_role(const Json& json) {
  return {.attributes = json.at("attributes"),
          .connection_limit = json.at("connection_limit"),
          .valid_until = json.at("valid_until"),
          .has_expired = json.at("has_expired"),
          .has_password = json.at("has_password"),
          .is_connected = json.at("is_connected")};
}

// Grants come as arrays of the grantee, the column, the grant option and the privileges.
Inventory::Object read_object(const Json& json) {
  Inventory::Object object{.kind = json.at("kind"),
                           .name = json.at("name"),
                           .owner = json.at("owner"),
                           .follows_table = json.at("follows_table"),
                           .is_definer = json.at("is_definer")};
  for (const Json& grant : json.at("grants")) {
    for (const Json& privilege : grant.at(3)) object.grants.insert({grant.at(0), privilege, grant.at(1), grant.at(2)});
  }
  return object;
}

Inventory::Extra read_extra(const Json& json) {
  return {.kind = json.at("kind"),
          .name = json.at("name"),
          .is_known_by_name = json.at("is_known_by_name"),
          .object = json.value("object", ""),
          .of_role = json.value("of_role", ""),
          .roles = json.at("roles"),
          .pieces = json.at("pieces"),
          .since = json.at("since"),
          .may_fail = json.at("may_fail")};
}

}  // namespace

std::string take_inventory(pg::Connection& database, const std::vector<LeftBehind>& left_behind) {
  Json json = Json::parse(
      database.execute(std::string("set local quote_all_identifiers = on; set local jit = off;\n") + kInventory)
          .text());
  json["script_opening"] =
      pg::script_opening(database, "Gives a sink's database the roles, rights and settings of its source.");
  json["left_behind"] = Json::object();
  for (const LeftBehind& left : left_behind) {
    if (!left.only_without_superuser) json["left_behind"][left.kind] = left.names;
  }
  return pack_inventory(json.dump());
}

Inventory read_inventory(std::string_view bytes) try {
  const Json json = Json::parse(unpack_inventory(bytes));
  Inventory inventory{.version = json.at("version"),
                      .database = json.at("database"),
                      .own_role = json.at("own_role"),
                      .connection_limit = json.at("connection_limit"),
                      .script_opening = json.at("script_opening")};
  for (const auto& role : json.at("roles").items()) inventory.roles[role.key()] = read_role(role.value());
  for (const Json& entry : json.at("memberships")) {
    inventory.memberships.emplace(entry.at("member"), Inventory::Membership{entry.at("role"), entry.at("inherits"),
                                                                            entry.at("may_set"), entry.at("is_admin")});
  }
  for (const Json& entry : json.at("objects")) {
    const Inventory::Object object = read_object(entry);
    inventory.objects[object.kind + ' ' + object.name] = object;
  }
  for (const Json& entry : json.at("extras")) inventory.extras.push_back(read_extra(entry));
  for (const auto& left : json.at("left_behind").items()) inventory.left_behind.push_back({left.key(), left.value()});
  return inventory;
} catch (const Json::exception& failure) {
  throw Error("a node's inventory of roles and rights is malformed: {}", failure.what());
}

}  // namespace fanlog::pg_source
