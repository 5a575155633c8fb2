#include "origin/postgres/catalog/bodies.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "origin/postgres/catalog/event.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"

namespace fanlog::pg_source::catalog {
namespace {

constexpr std::string_view kAuthorPrefix = R"({"by":)";

ValueKind kind_of(const Json& column) {
  static const std::map<std::string, ValueKind> builtin = {{"bool", ValueKind::Boolean},
                                                           {"int2", ValueKind::Integer},
                                                           {"int4", ValueKind::Integer},
                                                           {"int8", ValueKind::Integer},
                                                           {"oid", ValueKind::Integer},
                                                           {"float4", ValueKind::Float32},
                                                           {"float8", ValueKind::Float64},
                                                           {"numeric", ValueKind::Decimal},
                                                           {"text", ValueKind::Text},
                                                           {"varchar", ValueKind::Text},
                                                           {"name", ValueKind::Text},
                                                           {"bpchar", ValueKind::PaddedText},
                                                           {"bytea", ValueKind::Bytes},
                                                           {"date", ValueKind::Date},
                                                           {"time", ValueKind::Time},
                                                           {"timestamp", ValueKind::Timestamp},
                                                           {"timestamptz", ValueKind::UtcTimestamp},
                                                           {"uuid", ValueKind::Uuid},
                                                           {"json", ValueKind::Json},
                                                           {"jsonb", ValueKind::Json}};
  if (column.contains("labels")) return ValueKind::Enum;
  const auto found = builtin.find(column.at("base").get<std::string>());
  return column.at("builtin").get<bool>() && found != builtin.end() ? found->second : ValueKind::Other;
}

TextOrder order_of(const Json& column) {
  const std::string order = column.value("order", "bytewise");
  if (order == "bytewise") return TextOrder::Bytewise;
  return order == "collated" ? TextOrder::Collated : TextOrder::Opaque;
}

std::string sequence_of(const Json& column) {
  if (!column.contains("default")) return column.value("sequence", "");
  const Json& needs = list(column.at("default"), "needs");
  if (!column.at("default").value("text", "").starts_with("nextval(")) return "";
  // The default also needs its own column, whose key has a dot.
  for (const Json& need : needs) {
    const auto& key = need.get_ref<const std::string&>();
    if (key.starts_with("pg_class:") && key.find('.') == std::string::npos) return key;
  }
  return "";
}

Column read_column(const Json& json) {
  Column column;
  column.id = json.at("id").get<ColumnId>();
  column.source_id = json.value("source_id", uint64_t{column.id});
  column.name = json.at("name").get<std::string>();
  column.type = json.at("type").get<std::string>();
  column.kind = kind_of(json);
  column.details = details_of_postgres_type(column.type, column.kind);
  // A domain's name does not tell that it is over an oid.
  if (column.kind == ValueKind::Integer && json.at("base") == "oid") {
    column.details = details_of_postgres_type("oid", column.kind);
  }
  column.details.has_byte_characters = json.value("byte_characters", false);
  column.order = order_of(json);
  column.not_null = json.at("not_null").get<bool>();
  column.sent = !json.contains("generated");
  if (json.contains("missing")) column.missing_value = json.at("missing").get<std::string>();
  column.text_form = to_hex(view(hash_of(list(json, "text_facts").dump())).substr(0, 8));
  column.labels = list(json, "labels").get<std::vector<std::string>>();
  column.sequence = sequence_of(json);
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
  for (const Json& constraint : list(json, "constraints")) {
    if (!constraint.contains("referenced_columns")) continue;
    const auto parent = constraint.at("references").get<std::string>();
    table.foreign_keys.push_back(
        {.name = constraint.at("name").get<std::string>(),
         .columns = constraint.at("own_columns").get<std::vector<ColumnId>>(),
         .parent = TableId(leading_number(std::string_view(parent).substr(parent.find(':') + 1))),
         .parent_columns = constraint.at("referenced_columns").get<std::vector<ColumnId>>()});
  }
  table.holds_rows = !json.contains("partitioning");
  table.logs_old_rows = json.at("logs_old_rows").get<bool>();
  if (json.contains("bound")) table.partition_of = json.at("parents").at(0).get<TableId>();
  return table;
}

// The members of a definition's JSON object that follow the author.
std::string_view substance(std::string_view native) {
  return native.substr(native.starts_with(kAuthorPrefix) ? native.find(',') + 1 : 1);
}

// Carries a column's former `text_form` over if its stored values still print as the same text. Returns true if some
// column kept its type and yet its values print differently.
bool carry_text_forms(Table& table, const Json& body, const Definition& former) {
  Json former_body;
  bool has_new_text = false;
  for (Column& column : table.columns) {
    const Column* was = former.table->column(column.id);
    if (was == nullptr || was->text_form == column.text_form) continue;
    if (former_body.is_null()) former_body = body_of(former);
    const Json* then = part_of(former_body, "columns", column.id);
    const Json* now = part_of(body, "columns", column.id);
    if (then == nullptr || now == nullptr) continue;
    if (keeps_texts(*then, *now)) {
      column.text_form = was->text_form;
    } else if (then->at("type_id") == now->at("type_id")) {
      has_new_text = true;
    }
  }
  return has_new_text;
}

void add_needs(const Json& json, std::set<std::string>& needs) {
  if (!json.is_structured()) return;
  for (const Json& need : list(json, "needs")) {
    // A need is a key, perhaps with a column after it or its schema's key before it.
    const auto& text = need.get_ref<const std::string&>();
    const std::string key = text.substr(0, text.find('.'));
    needs.insert(key.substr(key.find('/') + 1));
  }
  for (const Json& part : json) add_needs(part, needs);
}

// Returns the oids of the output functions, such as that of regclass, that print the names of objects of this key's
// kind. A column's text facts list such oids.
std::vector<std::string_view> name_spellers(std::string_view key) {
  const std::map<std::string_view, std::vector<std::string_view>> spellers = {
      {"pg_class", {"2219", "2221"}},
      {"pg_type", {"2221", "2213", "2217"}},
      {"pg_proc", {"45", "2213"}},
      {"pg_operator", {"2215", "2217"}},
      {"pg_ts_config", {"3737"}},
      {"pg_ts_dict", {"3770"}},
      {"pg_collation", {"4194"}},
      {"pg_namespace", {"4085", "2219", "2221", "45", "2213", "2215", "2217", "3737", "3770", "4194"}}};
  const auto found = spellers.find(key.substr(0, key.find(':')));
  return found == spellers.end() ? std::vector<std::string_view>() : found->second;
}

bool is_renamed(const Definition& was, const Definition& now) {
  if (was.table && now.table) return was.table->name != now.table->name;
  const Json then = body_of(was);
  const Json body = body_of(now);
  return then.value("name", "") != body.value("name", "") || then.value("schema", "") != body.value("schema", "");
}

bool spells_with(const Definition& definition, const std::set<std::string_view>& spellers) {
  const std::vector<Column>& columns = definition.table->columns;
  const auto is_other = [](const Column& column) { return column.kind == ValueKind::Other && column.sent; };
  if (!definition.table->holds_rows || std::none_of(columns.begin(), columns.end(), is_other)) return false;
  const std::string_view native = definition.native;
  constexpr std::string_view kFacts = R"("text_facts":[)";
  for (size_t at = native.find(kFacts); at != std::string_view::npos; at = native.find(kFacts, at + 1)) {
    const std::string_view facts = native.substr(at, native.find(R"(],"type")", at) - at);
    for (const std::string_view speller : spellers) {
      if (facts.find(fmt::format("\"{}\"", speller)) != std::string_view::npos) return true;
    }
  }
  return false;
}

}  // namespace

uint64_t leading_number(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

const Json* part_of(const Json& body, const char* name, const Json& id) {
  for (const Json& part : list(body, name)) {
    if (part.at("id") == id) return &part;
  }
  return nullptr;
}

Json body_of(const Definition& definition) {
  Json body = Json::parse(definition.native);
  body.erase("by");
  return body;
}

uint64_t author_of(const Definition& definition) {
  const std::string_view native = definition.native;
  return native.starts_with(kAuthorPrefix) ? leading_number(native.substr(kAuthorPrefix.size())) : 0;
}

// Within a string the quotes would be escaped, so no name or value can look like these members.
uint64_t text_changed_at(const Definition& definition) {
  constexpr std::string_view kMember = R"(,"respelt":)";
  const size_t at = definition.native.rfind(kMember);
  return at == std::string::npos ? 0 : leading_number(std::string_view(definition.native).substr(at + kMember.size()));
}

bool was_polled(const Definition& definition) { return definition.native.rfind(R"(,"polled":{)") != std::string::npos; }

const Definition* find(const Catalog& catalog, const std::string& key) {
  const auto found = catalog.definitions().find(key);
  return found == catalog.definitions().end() ? nullptr : found->second.get();
}

std::set<std::string> needs_of(const Json& body) {
  std::set<std::string> needs;
  add_needs(body, needs);
  for (const Json& parent : list(body, "parents")) needs.insert("pg_class:" + parent.dump());
  return needs;
}

bool keeps_texts(const Json& was, const Json& now) {
  const auto then = list(was, "text_facts").get<std::set<std::string>>();
  const auto facts = list(now, "text_facts").get<std::set<std::string>>();
  return std::includes(facts.begin(), facts.end(), then.begin(), then.end());
}

Definition make_definition(const std::string& key, Json body, const Definition* former, const Authorship& by) {
  Definition definition{key, "", std::nullopt};
  if (body.at("kind") == "table") definition.table = read_table(body);
  if (former != nullptr && former->table && definition.table) {
    const bool has_new_text = carry_text_forms(*definition.table, body, *former);
    const uint64_t changed_at =
        std::max({has_new_text ? by.commit_lsn : 0, text_changed_at(*former), body.value("respelt", uint64_t{0})});
    if (changed_at != 0) body["respelt"] = changed_at;
  }
  definition.native = body.dump();
  if (former != nullptr && substance(former->native) == substance(definition.native)) {
    definition.native = former->native;
  } else if (by.transaction != 0) {
    definition.native = fmt::format("{}{},{}", kAuthorPrefix, by.transaction, substance(definition.native));
  }
  return definition;
}

void add_tables_that_spell_names(CatalogChange& change, const Catalog& known, const Authorship& by) {
  std::set<std::string_view> spellers;
  const auto add = [&](const std::string& key) {
    for (const std::string_view speller : name_spellers(key)) spellers.insert(speller);
  };
  for (const std::string& key : change.dropped) {
    if (find(known, key) != nullptr) add(key);
  }
  for (const Definition& definition : change.defined) {
    const Definition* former = find(known, definition.key);
    if (former != nullptr && former->native != definition.native && is_renamed(*former, definition))
      add(definition.key);
  }
  if (spellers.empty()) return;
  for (const auto& [id, holder] : known.tables()) {
    const std::string& key = holder->key;
    if (!spells_with(*holder, spellers) || std::count(change.dropped.begin(), change.dropped.end(), key) > 0) continue;
    change.rewritten.push_back(id);
    if (by.commit_lsn == 0) continue;
    auto definition = std::find_if(change.defined.begin(), change.defined.end(),
                                   [&](const Definition& other) { return other.key == key; });
    if (definition == change.defined.end()) definition = change.defined.insert(definition, *holder);
    Json body = body_of(*definition);
    body["respelt"] = by.commit_lsn;
    *definition = make_definition(key, std::move(body), holder.get(), by);
  }
}

bool may_have_changed_unseen(const Json& was, const Json& now, const std::string& publication) {
  if (!was.contains("polled")) {
    const auto is_same = [](const Json& one, const Json& other) {
      return one.at("id") == other.at("id") && one.at("type_id") == other.at("type_id") &&
             one.contains("generated") == other.contains("generated") && keeps_texts(one, other);
    };
    const Json& then = list(was, "columns");
    const Json& columns = list(now, "columns");
    return !std::equal(then.begin(), then.end(), columns.begin(), columns.end(), is_same);
  }
  const Json& then = was.at("polled");
  const Json& stamps = now.at("polled");
  const Json listing = then.at("listings").value(publication, Json());
  if (!listing.is_null() && listing != stamps.at("listings").value(publication, Json())) return true;
  return then.at("file") != stamps.at("file") && then.at("columns") != stamps.at("columns");
}

}  // namespace fanlog::pg_source::catalog
