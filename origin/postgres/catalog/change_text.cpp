// The bodies are compared member by member, and a member that no list here names is told by its own name. So a kind of
// object or a property that is described later is never left out.
#include "origin/postgres/catalog/change_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "origin/postgres/catalog/bodies.h"
#include "support/text/text.h"

namespace fanlog::pg_source::catalog {
namespace {

using Phrases = std::vector<std::string>;

// These follow from other members, or change with no DDL.
const std::set<std::string_view> kUntoldMembers{
    "base",   "builtin", "derived_keys", "file",    "id",    "key",        "missing", "needs",   "order",
    "parent", "path",    "polled",       "respelt", "table", "text_facts", "type_id", "written", "partitioning_columns",
    "v"};

// The lists whose members have an id and a name, each with the word for one member.
const std::map<std::string_view, std::string_view> kNamedParts{
    {"columns", "column"},        {"indexes", "index"},   {"constraints", "constraint"},
    {"triggers", "trigger"},      {"policies", "policy"}, {"rules", "rule"},
    {"statistics", "statistics"}, {"labels", "value"},    {"classes", "operator class"}};

// The members whose own names would not tell a DBA what they are.
const std::map<std::string_view, std::string_view> kMemberWords{{"text", "definition"},
                                                                {"grants", "privileges"},
                                                                {"logs_old_rows", "REPLICA IDENTITY FULL"},
                                                                {"not_null", "NOT NULL"},
                                                                {"definer", "SECURITY DEFINER"},
                                                                {"column", "owning column"},
                                                                {"bound", "partition bound"},
                                                                {"parents", "parent table"},
                                                                {"enabled", "firing mode"},
                                                                {"constraint", "definition"},
                                                                {"valid", "VALID"}};

// The new value of these is short, and worth showing.
const std::set<std::string_view> kShownMembers{"type", "owner", "version", "collation", "bound", "timing"};

Json member_of(const Json& object, const std::string& name) { return object.value(name, Json()); }

std::set<std::string> members_of(const Json& one, const Json& other) {
  std::set<std::string> names;
  for (const Json* object : {&one, &other}) {
    for (const auto& member : object->items()) names.insert(member.key());
  }
  return names;
}

std::string qualified_name(const Json& body) {
  const std::string kind = body.at("kind");
  std::string name = json_members::text(body, "name");
  if (body.contains("schema") && kind != "schema" && kind != "extension")
    name = json_members::text(body, "schema") + '.' + name;
  if (!body.contains("arguments")) return name;
  return fmt::format("{}({})", name, join(json_members::texts(body, "arguments"), kind == "cast" ? " AS " : ", "));
}

std::string kind_and_name(const Json& body) {
  const std::string kind = body.at("kind");
  const bool is_type = kind == "enum" || kind == "composite" || kind == "range";
  return fmt::format("{}{} {}", kind, is_type ? " type" : "", qualified_name(body));
}

// Gives, for example, "set NOT NULL" or "changed default". `place` names the part, as in " of column id".
std::string tell_member(const std::string& member, const Json& was, const Json& now, const std::string& place) {
  const auto known = kMemberWords.find(member);
  std::string word(known == kMemberWords.end() ? std::string_view(member) : known->second);
  std::replace(word.begin(), word.end(), '_', ' ');
  if (now.is_null() || now == false) return fmt::format("dropped {}{}", word, place);
  const Json& value = member == "default" && now.is_object() ? now.at("text") : now;
  if (value.is_string() && (member == "default" || kShownMembers.contains(member)))
    return fmt::format("set {}{} to {}", word, place, value.get<std::string>());
  return fmt::format("{} {}{}", was.is_null() || was == false ? "set" : "changed", word, place);
}

// A rename changes the text of each index, constraint and trigger that spells the name, which is then no news.
void tell_part(std::string_view noun, const Json& was, const Json& now, bool is_respelt, Phrases& phrases) {
  const std::string name = json_members::text(now, "name");
  const bool is_renamed = was.at("name") != name;
  if (is_renamed) phrases.push_back(fmt::format("renamed {} {} to {}", noun, json_members::text(was, "name"), name));
  for (const std::string& member : members_of(was, now)) {
    const Json before = member_of(was, member);
    const Json after = member_of(now, member);
    // A part's lists of columns and labels repeat what its text or its type says.
    if (before == after || member == "name" || kUntoldMembers.contains(member) || kNamedParts.contains(member))
      continue;
    if ((member == "text" || member == "constraint") && (is_respelt || is_renamed)) continue;
    phrases.push_back(tell_member(member, before, after, fmt::format(" of {} {}", noun, name)));
  }
}

std::map<Json, const Json*> parts_by_id(const Json& parts) {
  std::map<Json, const Json*> by_id;
  for (const Json& part : parts) by_id[part.at("id")] = &part;
  return by_id;
}

// Returns whether a part was renamed.
bool tell_parts(const std::string& member, const Json& was, const Json& now, bool is_respelt, Phrases& phrases) {
  const std::string_view noun = kNamedParts.at(member);
  const auto before = parts_by_id(list(was, member.c_str()));
  const auto after = parts_by_id(list(now, member.c_str()));
  for (const auto& [id, part] : before) {
    if (!after.contains(id)) phrases.push_back(fmt::format("dropped {} {}", noun, json_members::text(*part, "name")));
  }
  bool has_renamed = false;
  for (const auto& [id, part] : after) {
    if (const auto former = before.find(id); former == before.end()) {
      const std::string type = member == "columns" ? ' ' + json_members::text(*part, "type") : "";
      phrases.push_back(fmt::format("added {} {}{}", noun, json_members::text(*part, "name"), type));
    } else if (*former->second != *part) {
      has_renamed = has_renamed || former->second->at("name") != part->at("name");
      tell_part(noun, *former->second, *part, is_respelt, phrases);
    }
  }
  return has_renamed;
}

std::string tell_alteration(const Json& was, const Json& now) {
  Phrases phrases;
  const bool is_renamed = qualified_name(was) != qualified_name(now);
  if (is_renamed) phrases.push_back("renamed from " + qualified_name(was));
  const bool is_respelt = tell_parts("columns", was, now, is_renamed, phrases) || is_renamed;
  for (const std::string& member : members_of(was, now)) {
    const Json before = member_of(was, member);
    const Json after = member_of(now, member);
    if (before == after || member == "columns" || kUntoldMembers.contains(member)) continue;
    if (is_renamed && (member == "name" || member == "schema" || member == "arguments" || member == "text")) continue;
    if (kNamedParts.contains(member)) {
      tell_parts(member, was, now, is_respelt, phrases);
    } else {
      phrases.push_back(tell_member(member, before, after, ""));
    }
  }
  return phrases.empty() ? "" : fmt::format("altered {}: {}", kind_and_name(now), join(phrases, ", "));
}

}  // namespace

std::string change_text(const Definition* before, const Definition* after) {
  try {
    if (before == nullptr) return "new " + kind_and_name(body_of(*after));
    if (after == nullptr) return "dropped " + kind_and_name(body_of(*before));
    return tell_alteration(body_of(*before), body_of(*after));
  } catch (const Json::exception&) {
    // Replication must not stop for a line of the timeline.
    return "changed " + (after != nullptr ? after : before)->key;
  }
}

}  // namespace fanlog::pg_source::catalog
