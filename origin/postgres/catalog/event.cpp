// Turns an event's JSON into definitions.
//
// A trigger describes objects from its own snapshot and locks none of them, so another transaction can commit a newer
// definition first. Each definition therefore names the transaction that last changed it, and an event whose snapshot
// could not see that transaction does not replace it.

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "origin/postgres/catalog/capture.h"
#include "support/bytes.h"
#include "support/crypto.h"

namespace fanlog::catalog {
namespace {

using Json = nlohmann::json;

constexpr int kEventFormat = 1;
constexpr std::string_view kAuthorPrefix = R"({"by":)";

const Json& list(const Json& object, const char* name) {
  static const Json empty = Json::array();
  const auto found = object.find(name);
  return found == object.end() ? empty : *found;
}

// Events have none, and reading a large one as an integer would be undefined.
bool has_fraction(const Json& json) {
  return json.is_structured() ? std::any_of(json.begin(), json.end(), has_fraction) : json.is_number_float();
}

ValueKind kind_of(const Json& column) {
  static const std::map<std::string, ValueKind> builtin = {
      {"bool", ValueKind::Boolean},        {"int2", ValueKind::Integer},        {"int4", ValueKind::Integer},
      {"int8", ValueKind::Integer},        {"oid", ValueKind::Integer},         {"float4", ValueKind::Float32},
      {"float8", ValueKind::Float64},      {"numeric", ValueKind::Decimal},     {"text", ValueKind::Text},
      {"varchar", ValueKind::Text},        {"name", ValueKind::Text},           {"bpchar", ValueKind::PaddedText},
      {"bytea", ValueKind::Bytes},         {"date", ValueKind::Date},           {"time", ValueKind::Time},
      {"timestamp", ValueKind::Timestamp}, {"timestamptz", ValueKind::Instant}, {"uuid", ValueKind::Uuid},
      {"json", ValueKind::Json},           {"jsonb", ValueKind::Json}};
  if (column.contains("labels")) return ValueKind::Enum;
  const auto found = builtin.find(column.at("base").get<std::string>());
  return column.at("builtin").get<bool>() && found != builtin.end() ? found->second : ValueKind::Other;
}

TextOrder order_of(const Json& column) {
  const std::string order = column.value("order", "bytewise");
  if (order == "bytewise") return TextOrder::Bytewise;
  return order == "collated" ? TextOrder::Collated : TextOrder::Opaque;
}

Column read_column(const Json& json) {
  Column column;
  column.id = json.at("id").get<ColumnId>();
  column.source_id = json.value("source_id", uint64_t{column.id});
  column.name = json.at("name").get<std::string>();
  column.type = json.at("type").get<std::string>();
  column.kind = kind_of(json);
  column.order = order_of(json);
  column.not_null = json.at("not_null").get<bool>();
  column.sent = !json.contains("generated");
  if (json.contains("missing")) column.missing_value = json.at("missing").get<std::string>();
  column.text_form = to_hex(view(hash_of(list(json, "text_facts").dump())).substr(0, 8));
  column.labels = list(json, "labels").get<std::vector<std::string>>();
  return column;
}

Table read_table(const Json& json) {
  Table table;
  table.id = json.at("id").get<TableId>();
  table.source_id = json.value("source_id", table.id);
  table.name = {json.at("schema").get<std::string>(), json.at("name").get<std::string>()};
  for (const Json& column : list(json, "columns")) table.columns.push_back(read_column(column));
  for (const Json& index : list(json, "indexes")) {
    if (!index.contains("columns")) continue;
    const auto columns = index.at("columns").get<std::vector<ColumnId>>();
    const bool unique = index.at("unique").get<bool>() && index.at("immediate").get<bool>();
    table.indexes.push_back({index.at("name").get<std::string>(), columns, unique});
    if (index.at("id").get<uint64_t>() != json.value("key", uint64_t{0})) continue;
    for (const ColumnId column : columns) {
      if (std::find(table.key.begin(), table.key.end(), column) == table.key.end()) table.key.push_back(column);
    }
  }
  table.holds_rows = !json.contains("partitioning");
  table.logs_old_rows = json.at("logs_old_rows").get<bool>();
  if (json.contains("bound")) table.partition_of = json.at("parents").at(0).get<TableId>();
  return table;
}

std::set<std::string> text_facts(const Json& table, uint64_t column_id) {
  for (const Json& column : list(table, "columns")) {
    if (column.at("id").get<uint64_t>() == column_id) return list(column, "text_facts").get<std::set<std::string>>();
  }
  return {};
}

// Stored values keep their text when a type only gains something, as an enum does a label.
void keep_text_forms(Table& table, const Json& body, const Definition& former) {
  Json former_body;
  for (Column& column : table.columns) {
    for (const Column& was : former.table->columns) {
      if (was.id != column.id || was.text_form == column.text_form) continue;
      if (former_body.is_null()) former_body = Json::parse(former.native);
      const auto now = text_facts(body, column.id);
      const auto then = text_facts(former_body, column.id);
      if (std::includes(now.begin(), now.end(), then.begin(), then.end())) column.text_form = was.text_form;
    }
  }
}

uint64_t leading_number(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// The transaction that last changed a definition, or 0.
uint64_t author(const Definition& definition) {
  const std::string_view native = definition.native;
  return native.starts_with(kAuthorPrefix) ? leading_number(native.substr(kAuthorPrefix.size())) : 0;
}

// The members of a definition's JSON object that follow the author.
std::string_view substance(std::string_view native) {
  return native.substr(native.starts_with(kAuthorPrefix) ? native.find(',') + 1 : 1);
}

class EventReader {
 public:
  EventReader(const Json& json, const Catalog& known)
      : json_(json), known_(known), transaction_(json.value("transaction", uint64_t{0})) {
    // "oldest running:first not begun:running,running,..."
    const std::string snapshot = json.value("snapshot", "");
    size_t at = snapshot.find(':');
    if (at == std::string::npos) return;
    first_unseen_ = leading_number(std::string_view(snapshot).substr(at + 1));
    while ((at = snapshot.find_first_of(":,", at + 1)) != std::string::npos) {
      running_.insert(leading_number(std::string_view(snapshot).substr(at + 1)));
    }
  }

  Event read() {
    event_.failure = json_.value("failure", "");
    event_.outdated = json_.value("outdated", false);
    CatalogChange& change = event_.change;
    change.rewritten = list(json_, "rewritten").get<std::vector<TableId>>();
    change.dropped = list(json_, "dropped").get<std::vector<std::string>>();
    change.whole = json_.contains("whole");
    if (change.whole) {
      for (const auto& entry : json_.at("whole").items()) define(entry.key(), entry.value());
    }
    for (const Json& entry : list(json_, "defined")) consider(entry);
    for (const auto id : list(json_, "born").get<std::set<TableId>>()) {
      const auto is_it = [id](const Definition& other) { return other.table && other.table->id == id; };
      if (std::any_of(change.defined.begin(), change.defined.end(), is_it)) change.born.push_back(id);
    }
    if (json_.value("renames", false) && missed_any()) event_.outdated = true;
    return std::move(event_);
  }

 private:
  const Definition* known(const std::string& key) const {
    const auto found = known_.definitions().find(key);
    return found == known_.definitions().end() ? nullptr : found->second.get();
  }

  bool missed(const Definition& definition) const {
    const uint64_t other = author(definition);
    return other != 0 && other != transaction_ && (other >= first_unseen_ || running_.contains(other));
  }

  bool missed_any() const {
    return std::any_of(known_.definitions().begin(), known_.definitions().end(),
                       [this](const auto& entry) { return missed(*entry.second); });
  }

  // Whether something that the definition names may have been renamed out of the event's sight.
  bool missed_a_need(const Json& json) const {
    for (const Json& need : list(json, "needs")) {
      const auto& text = need.get_ref<const std::string&>();
      const Definition* needed = known(text.substr(0, text.find('.')));
      if (needed != nullptr && missed(*needed)) return true;
    }
    return json.is_structured() &&
           std::any_of(json.begin(), json.end(), [this](const Json& part) { return missed_a_need(part); });
  }

  void consider(const Json& entry) {
    const auto key = entry.at("key").get<std::string>();
    const Json& body = entry.at("body");
    const bool own = entry.at("own").get<bool>();
    const Definition* former = known(key);
    const bool dropped_meanwhile = former == nullptr && !own && !known_.definitions().empty();
    const bool overtaken = former != nullptr && missed(*former);
    if (dropped_meanwhile || overtaken || missed_a_need(body)) event_.outdated = true;
    if (dropped_meanwhile || (overtaken && !own)) return;
    if (overtaken && json_.value("old_snapshot", false)) {
      if (former->table) {
        event_.failure = fmt::format("{} was altered by a transaction whose snapshot is older than its last change",
                                     former->table->name.text());
      }
      return;
    }
    define(key, body);
  }

  void define(const std::string& key, const Json& body) {
    Definition definition{key, body.dump(), std::nullopt};
    if (body.at("kind") == "table") definition.table = read_table(body);
    const Definition* former = known(key);
    if (former != nullptr && former->table && definition.table) keep_text_forms(*definition.table, body, *former);
    const bool from_another_history = former != nullptr && event_.change.whole && missed(*former);
    if (former != nullptr && !from_another_history && substance(former->native) == substance(definition.native)) {
      definition.native = former->native;
    } else if (transaction_ != 0 && !known_.definitions().empty()) {
      definition.native = fmt::format("{}{},{}", kAuthorPrefix, transaction_, substance(definition.native));
    }
    event_.change.defined.push_back(std::move(definition));
  }

  const Json& json_;
  const Catalog& known_;
  uint64_t transaction_;
  uint64_t first_unseen_ = UINT64_MAX;
  std::set<uint64_t> running_;
  Event event_;
};

}  // namespace

Event parse_event(std::string_view text, const Catalog& known, const IdMap& ids) {
  try {
    Json json = Json::parse(text);
    const int format = json.at("v").is_number_integer() ? json.at("v").get<int>() : 0;
    if (format > kEventFormat) {
      throw Error("a newer Fanlog wrote a scheme event of format {} on the source. Upgrade this origin", format);
    }
    if (format == 0 || has_fraction(json)) return {.failure = "a malformed scheme event: a number is not whole"};
    ids.translate_event(json);
    return EventReader(json, known).read();
  } catch (const Json::exception& failure) {
    return {.failure = fmt::format("a malformed scheme event: {}", failure.what())};
  }
}

}  // namespace fanlog::catalog
