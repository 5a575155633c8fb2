#include "origin/postgres/catalog/id_map.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "origin/postgres/catalog/event.h"
#include "support/error.h"

namespace fanlog::pg_source::catalog {
namespace {

using Json = nlohmann::json;

// The lists in a definition whose members have oids of their own, and the catalogs of those.
constexpr std::array<std::pair<const char*, const char*>, 8> kParts{{{"indexes", "pg_class"},
                                                                     {"constraints", "pg_constraint"},
                                                                     {"triggers", "pg_trigger"},
                                                                     {"policies", "pg_policy"},
                                                                     {"rules", "pg_rewrite"},
                                                                     {"statistics", "pg_statistic_ext"},
                                                                     {"classes", "pg_opclass"},
                                                                     {"labels", "pg_enum"}}};

std::string key_of(std::string_view catalog, uint64_t id) { return fmt::format("{}:{}", catalog, id); }
uint64_t id_in(const std::string& key) { return std::strtoull(key.c_str() + key.find(':') + 1, nullptr, 10); }

// Calls `change` for a member if it is there, or for each of its items if it is a list.
template <typename Change>
void each(Json& object, const char* name, const Change& change) {
  const auto found = object.find(name);
  if (found == object.end()) return;
  if (!found->is_array()) return change(*found);
  for (Json& item : *found) change(item);
}

// Names an object in a way that is the same in every database that has it.
std::string title_of(const Json& body) {
  const std::string kind = body.at("kind");
  std::string title = body.value("name", "");
  if (kind != "schema" && kind != "extension" && kind != "cast") title = body.value("schema", "") + '.' + title;
  if (body.contains("arguments")) title += body.at("arguments").dump();
  if (body.contains("method")) title += " using " + body.value("method", "");
  return kind + ' ' + title;
}

const Json* namesake(const Json& body, const char* list, const Json& member) {
  if (!body.contains(list)) return nullptr;
  for (const Json& other : body.at(list)) {
    if (other.at("name") == member.at("name")) return &other;
  }
  return nullptr;
}

std::set<std::string> privileges_of(const Json& body) {
  std::set<std::string> facts{body.value("owner", ""), body.value("row_security", false) ? "row security" : ""};
  for (const Json& grant : body.value("grants", Json::array())) facts.insert(grant.dump());
  for (const Json& policy : body.value("policies", Json::array())) facts.insert(policy.at("name").dump());
  for (const Json& column : body.value("columns", Json::array())) {
    for (const Json& grant : column.value("grants", Json::array()))
      facts.insert(column.at("name").dump() + grant.dump());
  }
  return facts;
}

void pair_up(const std::string& key, const Json& body, const Json& known, Json& pairs) {
  for (const auto& [list, catalog] : kParts) {
    for (const Json& part : body.value(list, Json::array())) {
      if (const Json* was = namesake(known, list, part)) pairs["ids"][key_of(catalog, part.at("id"))] = was->at("id");
    }
  }
  if (!known.contains("columns")) return;
  // A column that comes later gets an id above these.
  pairs["columns"][key]["last"] = known.at("columns").back().at("id");
  for (const Json& column : body.value("columns", Json::array())) {
    const Json* was = namesake(known, "columns", column);
    if (was == nullptr) continue;
    pairs["columns"][key][column.at("id").dump()] = was->at("id");
    if (column.at("type") == was->at("type") && column.value("collation", "") == was->value("collation", "")) {
      pairs["types"][column.at("type_id").get<std::string>()] = was->at("type_id");
    }
  }
}

// Carries the former `text_form` of each column over: the values print the same in the promoted database, though their
// types have other oids there. Returns false if the columns differ.
bool carry_text_forms(const Table& was, Table& table) {
  const auto is_same = [](const Column& one, const Column& other) {
    return one.id == other.id && one.type == other.type && one.sent == other.sent && one.labels == other.labels;
  };
  if (!std::equal(was.columns.begin(), was.columns.end(), table.columns.begin(), table.columns.end(), is_same)) {
    return false;
  }
  for (size_t i = 0; i < table.columns.size(); ++i) table.columns[i].text_form = was.columns[i].text_form;
  return true;
}

}  // namespace

class IdMap::Pairs {
 public:
  explicit Pairs(const Json& pairs)
      : offset_(pairs.at("offset")), ids_(pairs.at("ids")), types_(pairs.at("types")), columns_(pairs.at("columns")) {}

  uint64_t id(std::string_view catalog, uint64_t oid) const { return ids_.value(key_of(catalog, oid), offset_ + oid); }

  uint64_t column(const std::string& key, uint64_t number) const {
    const auto found = columns_.find(key);
    if (found == columns_.end()) return number;
    return found->value(std::to_string(number), found->at("last").get<uint64_t>() + number);
  }

  std::string key(const std::string& need) const {
    if (need.starts_with("fanlog:")) return need;
    if (const size_t slash = need.find('/'); slash != std::string::npos) {
      return key(need.substr(0, slash)) + '/' + key(need.substr(slash + 1));
    }
    const size_t dot = need.find('.');
    const std::string catalog = need.substr(0, need.find(':'));
    const std::string whole = key_of(catalog, id(catalog, id_in(need)));
    if (dot == std::string::npos) return whole;
    return fmt::format("{}.{}", whole, column(need.substr(0, dot), std::strtoull(need.c_str() + dot + 1, nullptr, 10)));
  }

  void translate_body(const std::string& own, Json& body) const {
    const auto relation = [this](Json& oid) { oid = id("pg_class", oid); };
    const auto own_column = [&](Json& number) { number = column(own, number); };
    if (body.contains("table")) each(body, "column", [&](Json& number) { number = column(body.at("table"), number); });
    if (body.contains("id")) body["source_id"] = Json(body.at("id"));
    for (const char* name : {"id", "key", "parents"}) each(body, name, relation);
    each(body, "partitioning_columns", own_column);
    each(body, "columns", [&](Json& field) {
      field["source_id"] = Json(field.at("id"));
      own_column(field.at("id"));
      const std::string type = field.at("type_id");
      field["type_id"] = types_.value(type, fmt::format("{} {}", offset_, type));
    });
    each(body, "indexes", [&](Json& index) {
      each(index, "columns", own_column);
      each(index, "parent", relation);
    });
    each(body, "constraints", [&](Json& constraint) {
      each(constraint, "own_columns", own_column);
      each(constraint, "referenced_columns",
           [&](Json& number) { number = column(constraint.at("references"), number); });
    });
    for (const auto& parts : kParts) {
      each(body, parts.first, [&](Json& part) { part["id"] = id(parts.second, part.at("id")); });
    }
    each(body, "kept", [&](Json& kept) {
      each(kept, "columns", own_column);
      each(kept, "indexes", relation);
      each(kept, "constraints", [&](Json& oid) { oid = id("pg_constraint", oid); });
    });
    translate_keys(body);
  }

 private:
  void translate_keys(Json& json) const {
    for (Json& member : json) {
      if (member.is_structured()) translate_keys(member);
    }
    if (!json.is_object()) return;
    for (const char* name : {"needs", "references", "table", "of", "sequence"})
      each(json, name, [this](Json& text) { text = key(text); });
    if (json.contains("needs")) std::sort(json["needs"].begin(), json["needs"].end());
  }

  uint64_t offset_;
  Json ids_;
  Json types_;
  Json columns_;
};

IdMap::IdMap(std::string_view encoded) {
  try {
    if (!encoded.empty()) pairs_ = std::make_shared<const Pairs>(Json::parse(encoded));
  } catch (const Json::exception& failure) {
    throw Error("the stream's table of ids is malformed: {}", failure.what());
  }
}

TableId IdMap::table(uint32_t oid) const { return TableId(pairs_ ? pairs_->id("pg_class", oid) : oid); }

std::string IdMap::key(const std::string& source_key) const { return pairs_ ? pairs_->key(source_key) : source_key; }

void IdMap::translate_body(const std::string& source_key, Json& body) const {
  if (pairs_) pairs_->translate_body(source_key, body);
}

void IdMap::translate_event(Json& event) const {
  if (!pairs_) return;
  const auto translate_table = [this](Json& oid) { oid = table(oid); };
  for (const char* name : {"born", "rewritten", "recast", "doubted"}) each(event, name, translate_table);
  each(event, "gaps", [&](Json& gap) { translate_table(gap.at("table")); });
  for (const char* name : {"dropped", "unseen"}) each(event, name, [this](Json& text) { text = key(text); });
  each(event, "defined", [this](Json& entry) {
    pairs_->translate_body(entry.at("key"), entry.at("body"));
    entry["key"] = key(entry.at("key"));
  });
  if (!event.contains("whole")) return;
  Json whole = Json::object();
  for (const auto& entry : event.at("whole").items()) {
    pairs_->translate_body(entry.key(), entry.value());
    whole[key(entry.key())] = std::move(entry.value());
  }
  event["whole"] = std::move(whole);
}

Succession succeed(const Catalog& stream, std::string_view definitions, uint64_t promotions) {
  Succession result;
  try {
    std::map<std::string, std::pair<uint64_t, Json>> known;
    for (const auto& [key, definition] : stream.definitions()) {
      Json body = Json::parse(definition->native);
      const std::string title = title_of(body);
      known[title] = {id_in(key), std::move(body)};
    }
    Json pairs = {
        {"offset", promotions << 32U}, {"ids", Json::object()}, {"types", Json::object()}, {"columns", Json::object()}};
    const Json own = Json::parse(definitions);
    std::set<std::string> paired;
    for (const auto& entry : own.items()) {
      const auto was = known.find(title_of(entry.value()));
      if (was == known.end()) continue;
      paired.insert(was->first);
      pairs["ids"][entry.key()] = was->second.first;
      pair_up(entry.key(), entry.value(), was->second.second, pairs);
      if (privileges_of(entry.value()) != privileges_of(was->second.second))
        result.other_privileges.push_back(was->first);
    }
    for (const auto& entry : known) {
      if (!paired.contains(entry.first)) result.missing.push_back(entry.first);
    }
    result.source_ids = pairs.dump();
  } catch (const Json::exception& failure) {
    throw Error("cannot pair the database's definitions with the stream's: {}", failure.what());
  }

  Event event = parse_event(fmt::format(R"({{"v": 1, "whole": {}}})", definitions), {}, IdMap(result.source_ids));
  if (!event.failure.empty()) throw Error("cannot read the database's definitions: {}", event.failure);
  result.catalog = std::move(event.change);
  for (Definition& definition : result.catalog.defined) {
    const Table* was = definition.table ? stream.table(definition.table->id) : nullptr;
    if (was != nullptr && !carry_text_forms(*was, *definition.table)) result.catalog.rewritten.push_back(was->id);
  }
  return result;
}

}  // namespace fanlog::pg_source::catalog
