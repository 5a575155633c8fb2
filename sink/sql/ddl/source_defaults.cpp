#include "sink/sql/ddl/source_defaults.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "scheme/rules/mask.h"
#include "sink/sql/ddl/postgres_text.h"
#include "support/text/ascii.h"

namespace fanlog::sql {
namespace {

constexpr std::array<std::string_view, 5> kClocks{"now()", "CURRENT_TIMESTAMP", "transaction_timestamp()",
                                                  "statement_timestamp()", "clock_timestamp()"};

nlohmann::json native_columns(const Definition& definition) {
  if (definition.dialect.kind != SourceKind::Postgres) return {};
  nlohmann::json body = nlohmann::json::parse(definition.native, nullptr, false);
  return body.contains("columns") ? std::move(body.at("columns")) : nlohmann::json();
}

std::string default_text(const nlohmann::json& column) {
  const nlohmann::json::json_pointer text("/default/text");
  return column.contains(text) && column.at(text).is_string() ? column.at(text).get<std::string>() : "";
}

// A cast to the column's type might round or cut a constant of another.
std::optional<std::string> constant_cell(const PostgresConstant& constant, const Column& column) {
  const bool is_of_its_type = constant.type == column.type || constant.type == without_modifiers(column.type);
  if (column.kind == ValueKind::Other || column.kind == ValueKind::Json || column.kind == ValueKind::Enum) {
    return is_of_its_type ? std::optional(constant.text) : std::nullopt;
  }
  const bool is_plain = is_of_its_type || constant.type == "numeric" || is_integer_type(constant.type) ||
                        is_text_type(constant.type) || constant.type == "bpchar" || constant.type == "boolean";
  return is_plain ? spell_as_cell(column, constant.text) : std::nullopt;
}

SimpleDefault read_default(const nlohmann::json& native, const Column& column) {
  const std::string text = default_text(native);
  const bool is_serial =
      text.starts_with("nextval('") && text.ends_with("'::regclass)") && text.find('(') == text.rfind('(');
  if (is_serial || native.contains("identity")) return {DefaultKind::AutoIncrement, column.sequence};
  const bool is_timestamp = column.kind == ValueKind::Timestamp || column.kind == ValueKind::UtcTimestamp;
  if (is_timestamp && is_present_time(text)) return {DefaultKind::CurrentTime};
  if (column.kind == ValueKind::Uuid && text == "gen_random_uuid()") return {.is_random_uuid = true};
  const std::optional<PostgresConstant> constant = read_constant(text);
  const std::optional<std::string> cell = constant ? constant_cell(*constant, column) : std::nullopt;
  return cell ? SimpleDefault{DefaultKind::Constant, *cell} : SimpleDefault();
}

}  // namespace

std::map<ColumnId, std::string> expressions_of(const Definition& definition) {
  std::map<ColumnId, std::string> expressions;
  for (const nlohmann::json& column : native_columns(definition)) {
    std::string text = default_text(column);
    if (!text.empty()) expressions[ColumnId(column.at("id").get<uint32_t>())] = std::move(text);
  }
  return expressions;
}

std::optional<PostgresConstant> read_constant(std::string_view expression) {
  if (expression == "true") return PostgresConstant{"t", "boolean"};
  if (expression == "false") return PostgresConstant{"f", "boolean"};
  if (std::optional<std::string> text = take_in_quotes(expression, '\'')) {
    if (!ascii::skip(expression, "::")) return std::nullopt;
    return PostgresConstant{std::move(*text), std::string(expression)};
  }
  const bool is_cast = ascii::skip(expression, '(');
  const std::string numeral(take_numeral(expression));
  if (numeral.empty() || (is_cast ? !ascii::skip(expression, ")::") : !expression.empty())) return std::nullopt;
  // A cast might round a fraction.
  if (is_cast && numeral.find('.') != std::string::npos) return std::nullopt;
  return PostgresConstant{numeral, is_cast ? std::string(expression) : "numeric"};
}

bool is_present_time(std::string_view expression) { return std::ranges::count(kClocks, expression) > 0; }

std::map<ColumnId, SimpleDefault> simple_defaults(const Definition& table) {
  std::map<ColumnId, SimpleDefault> defaults;
  for (const Column& column : table.table->columns) {
    if (column.default_kind == DefaultKind::None) continue;
    const bool counts = column.default_kind == DefaultKind::AutoIncrement;
    defaults[column.id] = {column.default_kind, counts ? table.key : column.default_value};
  }
  for (const nlohmann::json& native : native_columns(table)) {
    const Column* column = table.table->column(ColumnId(native.at("id").get<uint32_t>()));
    if (column == nullptr || !column->sent) continue;
    const SimpleDefault found = read_default(native, *column);
    if (found.kind != DefaultKind::None || found.is_random_uuid) defaults[column->id] = found;
  }
  return defaults;
}

}  // namespace fanlog::sql
