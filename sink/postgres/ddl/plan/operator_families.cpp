#include "sink/postgres/ddl/plan/operator_families.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

// Splits a list in SQL at the commas that are outside of quotes and parentheses.
std::vector<std::string> items_of(std::string_view sql) {
  std::vector<std::string> items(1);
  char quote = 0;
  int depth = 0;
  for (const char letter : sql) {
    if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '(' || letter == ')')) {
      depth += letter == '(' ? 1 : -1;
    }
    if (quote == 0 && depth == 0 && letter == ',') {
      items.emplace_back();
    } else if (letter != ' ' || !items.back().empty()) {
      items.back() += letter;
    }
  }
  return items;
}

// Each of an enum's facts is "oid=label", with the oid that the label has on the source.
std::string hash_of_label(const Json& column) {
  std::string cases = "WHEN NULL THEN '0'::oid";
  for (const std::string& fact : texts(column, "text_facts")) {
    const size_t equals = fact.find('=');
    cases += fmt::format(" WHEN {} THEN {}", quote_text(fact.substr(equals + 1)), quote_text(fact.substr(0, equals)));
  }
  return fmt::format("hashoidextended(CASE $1::text {} ELSE '0' END, $2)", cases);
}

}  // namespace

void plan_family(Draft& draft, const Object& family, const Json& json) {
  const std::string& method = family.arguments.at(0);
  for (const Json& entry : list(json, "classes")) {
    Object object{.key = family.key + "/class:" + entry.at("id").dump(),
                  .kind = Kind::OperatorClass,
                  .schema = draft.names.target_schema(text(entry, "schema")),
                  .name = text(entry, "name"),
                  .arguments = {method},
                  .needs = texts(entry, "needs")};
    // The list must not be empty, and the type itself is always allowed as its storage.
    std::vector<std::string> items = {"STORAGE " + text(entry, "storage")};
    for (const Json& member : list(entry, "members")) {
      items.push_back(text(member, "text"));
      for (const std::string& need : texts(member, "needs")) object.needs.push_back(need);
    }
    if (!draft.feasibility.all_possible(object.needs)) continue;
    object.text = fmt::format("{}FOR TYPE {} USING {} FAMILY {} AS {}", flag(entry, "is_default") ? "DEFAULT " : "",
                              rewrite_names(text(entry, "type"), draft.changes), quote_name(method), family.path(),
                              rewrite_names(join(items, ", "), draft.changes));
    draft.objects.push_back(object);
    if (!entry.contains("comment")) continue;
    draft.objects.push_back({.key = object.key + "/comment",
                             .kind = Kind::Comment,
                             .host_key = object.key,
                             .host = object.title(),
                             .text = text(entry, "comment")});
  }
  for (const Json& member : list(json, "members")) {
    // A member cannot be altered, so one with another text is another member.
    Object part = part_of(family, Kind::FamilyMember, "member:" + text(member, "text"), member);
    part.text = rewrite_names(text(member, "text"), draft.changes);
    for (const std::string& type : texts(member, "arguments"))
      part.arguments.push_back(rewrite_names(type, draft.changes));
    part.traits = {{"family", family.name},
                   {"method", method},
                   {"what", text(member, "what")},
                   {"number", text(member, "number")}};
    if (draft.feasibility.all_possible(part.needs)) draft.objects.push_back(std::move(part));
  }
}

// PostgreSQL hashes an enum by its labels' oids, which are others on the target, so a partition there would refuse the
// rows that it holds on the source. The target's table gets an operator class that hashes the source's oids.
void plan_enum_hashing(Draft& draft, Object& table, const Json& json) {
  constexpr std::string_view kHash = "HASH (";
  if (!table.text.starts_with(kHash)) return;
  std::vector<std::string> items =
      items_of(std::string_view(table.text).substr(kHash.size(), table.text.size() - kHash.size() - 1));
  for (const Json& column : list(json, "columns")) {
    const Field* field = table.field(column.at("id").get<uint64_t>());
    if (field == nullptr || !column.contains("labels")) continue;
    const auto is_it = [field](const std::string& item) {
      return item == field->name || item == quote_name(field->name);
    };
    if (std::none_of(items.begin(), items.end(), is_it)) continue;
    Object function{.key = fmt::format("{}/hash:{}", table.key, field->id),
                    .kind = Kind::Function,
                    .schema = table.schema,
                    .name = fmt::format("fanlog_hash_{}_{}", json.at("id").dump(), field->id),
                    .arguments = {field->type, "bigint"},
                    .needs = texts(column, "needs")};
    // The column's needs include its own table, but the function must be created before that table.
    std::erase(function.needs, table.key);
    const std::string signature = fmt::format("{}({}, bigint)", function.path(), field->type);
    function.text = fmt::format("CREATE OR REPLACE FUNCTION {} RETURNS bigint IMMUTABLE STRICT PARALLEL SAFE RETURN {}",
                                signature, hash_of_label(column));
    Object family{
        .key = function.key + " class",
        .kind = Kind::OperatorFamily,
        .schema = table.schema,
        .name = function.name,
        .arguments = {"hash"},
        .text = "FOR TYPE anyenum USING hash AS OPERATOR 1 = (anyenum, anyenum), FUNCTION 2 (anyenum, anyenum) " +
                signature,
        .needs = {function.key}};
    for (std::string& item : items) item += is_it(item) ? ' ' + family.path() : "";
    // Only a superuser may create the class. Without it, the table has the source's key and no partitions.
    table.traits.emplace("plain_key", table.text);
    table.needs.push_back(family.key);
    draft.objects.push_back(std::move(function));
    draft.objects.push_back(std::move(family));
  }
  if (table.has("plain_key")) table.text = fmt::format("{}{})", kHash, join(items, ", "));
}

}  // namespace fanlog::ddl
