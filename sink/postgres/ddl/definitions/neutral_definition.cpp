#include "sink/postgres/ddl/definitions/neutral_definition.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "scheme/rules/unfit.h"
#include "scheme/value.h"
#include "sink/postgres/ddl/object.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

constexpr const char* kPublic = "public";

// These are the limits of PostgreSQL's type modifiers.
constexpr uint32_t kLongestDeclaredText = 10485760;
constexpr int kMostDeclaredDigits = 1000;
constexpr int kMostSecondDigits = 6;

std::string integer_type(const TypeDetails& details) {
  const int bits = details.bits.value_or(64) + (details.is_unsigned ? 1 : 0);
  if (bits <= 16) return "smallint";
  return bits <= 32 ? "integer" : "bigint";
}

// A plain numeric keeps each value's own scale. Targets before 15 allow only a scale between 0 and the precision.
std::string decimal_type(const TypeDetails& details) {
  const int precision = details.precision.value_or(0);
  const int scale = details.scale.value_or(-1);
  const bool can_be_declared = precision > 0 && precision <= kMostDeclaredDigits && scale >= 0 && scale <= precision;
  return can_be_declared ? fmt::format("numeric({},{})", precision, scale) : "numeric";
}

std::string text_type(std::string_view limited, const char* unlimited, const TypeDetails& details) {
  const uint32_t length = details.length.value_or(0);
  return length > 0 && length <= kLongestDeclaredText ? fmt::format("{}({})", limited, length) : unlimited;
}

std::string clock_type(std::string_view name, std::string_view zone, const TypeDetails& details) {
  if (!details.scale) return fmt::format("{}{}", name, zone);
  // PostgreSQL would round a finer value.
  if (*details.scale > kMostSecondDigits) return "text";
  return fmt::format("{}({}){}", name, *details.scale, zone);
}

std::string scalar_type(ValueKind kind, const TypeDetails& details) {
  switch (kind) {
    case ValueKind::Boolean:
      return "boolean";
    case ValueKind::Integer:
      return integer_type(details);
    case ValueKind::Float32:
      return "real";
    case ValueKind::Float64:
      return "double precision";
    case ValueKind::Decimal:
      return decimal_type(details);
    case ValueKind::Text:
      return text_type("character varying", "text", details);
    case ValueKind::PaddedText:
      return text_type("character", "bpchar", details);
    case ValueKind::Bytes:
      return "bytea";
    case ValueKind::Date:
      return "date";
    case ValueKind::Time:
      // An interval of hours prints just as a time does, and may be negative or longer than a day.
      if (details.has_extended_values) return clock_type("interval", "", details);
      return clock_type("time", " without time zone", details);
    case ValueKind::Timestamp:
      return clock_type("timestamp", " without time zone", details);
    case ValueKind::UtcTimestamp:
      return clock_type("timestamp", " with time zone", details);
    case ValueKind::Uuid:
      return "uuid";
    case ValueKind::Json:
      // jsonb would reorder the members and respace the text.
      return "json";
    case ValueKind::Enum:
      // A source may store a value that is none of the labels, as MySQL does for a wrong one.
    case ValueKind::Other:
      break;
  }
  return "text";
}

// Within one kind, a cast gives a column's old values the text that they now have on the source, unless this changes.
std::string stored_form(const Column& column) {
  const bool is_decimal = column.kind == ValueKind::Decimal || column.details.element == ValueKind::Decimal;
  return fmt::format("{} {} {} {}", static_cast<int>(column.kind), static_cast<int>(column.details.element),
                     is_decimal ? column.details.scale.value_or(0) : 0, column.text_form);
}

uint64_t digest_number(std::string_view text) {
  const Hash hash = hash_of(text);
  return ByteReader(view(hash)).big_endian<uint64_t>();
}

// A source may name its indexes within their table, but PostgreSQL does so within the schema.
std::string index_name(const Table& table, const std::string& suffix) {
  std::string name = table.name.name + '_' + suffix;
  if (name.size() <= kLongestName) return name;
  const std::string digest = fmt::format("_{:016x}", digest_number(name));
  size_t kept = kLongestName - digest.size();
  while ((static_cast<unsigned char>(name[kept]) & 0xc0U) == 0x80U) --kept;
  return name.substr(0, kept) + digest;
}

// A neutral index has no id, so it gets one from what it covers. That id stays through every rename, and changes when
// the index must be built again.
nlohmann::json describe_index(const Definition& definition, const Index& index, bool is_key) {
  std::string identity = is_key ? "key" : index.unique ? "unique" : "plain";
  std::vector<std::string> names;
  std::vector<std::string> needs;
  for (const ColumnId id : index.columns) {
    identity += fmt::format(" {}", id);
    names.push_back(quote_name(definition.table->column(id)->name));
    needs.push_back(fmt::format("{}.{}", key_of(definition), id));
  }
  nlohmann::json json = {{"id", digest_number(identity)},
                         {"name", index_name(*definition.table, index.name)},
                         {"unique", index.unique},
                         {"columns", std::vector<uint64_t>(index.columns.begin(), index.columns.end())},
                         {"needs", needs}};
  json[is_key ? "constraint" : "text"] =
      fmt::format("{} ({})", is_key ? "PRIMARY KEY" : "USING btree", join(names, ", "));
  return json;
}

void describe_indexes(const Definition& definition, nlohmann::json& json) {
  const Table& table = *definition.table;
  const auto is_sent = [&](ColumnId id) { return table.column(id) != nullptr && table.column(id)->sent; };
  if (!table.key.empty()) {
    json["indexes"].push_back(describe_index(definition, {"pkey", table.key, true}, true));
    json["key"] = json["indexes"].back().at("id");
  }
  std::set<std::pair<std::vector<ColumnId>, bool>> seen = {{table.key, true}};
  for (Index index : table.indexes) {
    if (index.columns.empty() || !std::all_of(index.columns.begin(), index.columns.end(), is_sent)) continue;
    if (!seen.emplace(index.columns, index.unique).second) continue;
    // Without the table's id, the index `b_c` of `a` and the index `c` of `a_b` would have one name.
    index.name += fmt::format("_{}", table.id);
    json["indexes"].push_back(describe_index(definition, index, false));
  }
}

// Only an integer can be an identity column, and no counter gets beyond a bigint.
bool has_identity(const Column& column) {
  return column.default_kind == DefaultKind::AutoIncrement &&
         (column.kind == ValueKind::Integer || column.details.bits == 64);
}

// Returns an empty text if PostgreSQL cannot have the default.
std::string default_expression(const Column& column, const std::string& type) {
  if (column.default_kind == DefaultKind::CurrentTime) {
    const int digits = std::min<int>(column.details.scale.value_or(kMostSecondDigits), kMostSecondDigits);
    return fmt::format("{}({})", column.kind == ValueKind::UtcTimestamp ? "CURRENT_TIMESTAMP" : "LOCALTIMESTAMP",
                       digits);
  }
  const bool is_usable =
      column.default_kind == DefaultKind::Constant && !cannot_hold(column.kind, column.default_value);
  return is_usable ? fmt::format("{}::{}", quote_text(column.default_value), type) : "";
}

}  // namespace

bool refuses_unfit(const TableView::Kept& kept) {
  const Column& column = *kept.column;
  if (column.kind == ValueKind::Text || column.kind == ValueKind::PaddedText) return column.details.has_extended_values;
  return column.details.has_extended_values && may_be_unfit(column.kind) && !is_kept_as_text(kept);
}

bool cannot_hold(ValueKind kind, std::string_view text) {
  if (kind == ValueKind::Date || kind == ValueKind::Timestamp || kind == ValueKind::UtcTimestamp) {
    return text.starts_with("0000") || !value::parse_moment(kind, text);
  }
  return text.find('\0') != std::string_view::npos;
}

std::string key_of(const Definition& definition) {
  return is_native(definition) || !definition.table ? definition.key : fmt::format("pg_class:{}", definition.table->id);
}

TableName name_on_target(const TableView& view) {
  const bool is_in_default =
      !is_native(*view.definition) && view.name.schema == view.definition->dialect.default_schema;
  return is_in_default ? TableName{kPublic, view.name.name} : view.name;
}

std::string quoted_name(const TableView& view) { return quote_name(name_on_target(view).schema, view.name.name); }

std::string declared_type(const Definition& table, const Column& column) {
  if (is_native(table)) return column.type;
  const TypeDetails& details = column.details;
  if (has_identity(column) && column.kind == ValueKind::Decimal) return "bigint";
  if (details.is_array && details.element != ValueKind::Other) return scalar_type(details.element, details) + "[]";
  return scalar_type(column.kind, details);
}

nlohmann::json describe_neutral(const Definition& definition) {
  const Table& table = *definition.table;
  nlohmann::json json = {
      {"kind", "table"}, {"id", table.id.value()}, {"schema", table.name.schema}, {"name", table.name.name}};
  uint64_t newest = 0;
  for (const Column& column : table.columns) {
    newest = std::max<uint64_t>(newest, column.id);
    if (!column.sent) continue;
    const std::string type = declared_type(definition, column);
    const bool is_in_key = std::count(table.key.begin(), table.key.end(), column.id) > 0;
    nlohmann::json described = {{"id", static_cast<uint64_t>(column.id)},
                                {"name", column.name},
                                {"type", type},
                                {"type_id", type},
                                {"stored_form", stored_form(column)},
                                {"not_null", column.not_null || is_in_key}};
    if (column.missing_value) described["missing"] = *column.missing_value;
    if (const std::string text = default_expression(column, type); !text.empty())
      described["default"] = {{"text", text}};
    if (has_identity(column) && described.at("not_null") == true) {
      described["identity"] = "d";
      described["sequence_name"] = index_name(table, fmt::format("{}_seq_{}", column.name, table.id));
    }
    json["columns"].push_back(std::move(described));
  }
  json["newest_column"] = newest;
  describe_indexes(definition, json);
  return json;
}

void require_usable_names(const TableView& view, const Shape& shape) {
  if (is_native(*view.definition)) return;
  const TableName name = name_on_target(view);
  const std::string on_source = view.table().name.text();
  const auto require_short = [&](const std::string& text, std::string_view rule) {
    if (text.size() <= kLongestName) return;
    throw Error(
        Remedy("Give it a shorter one with `{}`, run `fanlog activate`, and then `fanlog reload` for this sink", rule),
        "the name {}, in the table {}, is longer than the {} bytes that PostgreSQL allows", text, on_source,
        kLongestName);
  };
  require_short(name.schema, "rename_schemas");
  require_short(name.name, "rename");
  for (const TableView::Kept& cell : view.cells) require_short(cell.name, "rename_columns");

  // The shape only knows of clashes between the names that the rules give.
  const auto is_held = [&](const TableName& held) {
    return shape.name_holders.contains(held.schema + '\0' + held.name);
  };
  const TableName in_default{view.definition->dialect.default_schema, name.name};
  if (name.schema == kPublic && in_default != name && is_held(name) && is_held(in_default)) {
    throw Error(Remedy("Give one of the two another name with `rename` or `rename_schemas`, run `fanlog activate`, and "
                       "then `fanlog reload` for this sink"),
                "the tables {0} and {1} would both be {0} on the target", name.text(), in_default.text());
  }
}

}  // namespace fanlog::ddl
