#include "scheme/type.h"

#include <algorithm>
#include <charconv>
#include <string>

namespace fanlog {
namespace {

struct BuiltInType {
  std::string_view name;
  ValueKind kind;
  uint8_t bits = 0;
};

constexpr BuiltInType kBuiltInTypes[] = {{"boolean", ValueKind::Boolean},
                                         {"smallint", ValueKind::Integer, 16},
                                         {"integer", ValueKind::Integer, 32},
                                         {"bigint", ValueKind::Integer, 64},
                                         {"oid", ValueKind::Integer, 32},
                                         {"real", ValueKind::Float32},
                                         {"double precision", ValueKind::Float64},
                                         {"numeric", ValueKind::Decimal},
                                         {"text", ValueKind::Text},
                                         {"character varying", ValueKind::Text},
                                         {"character", ValueKind::PaddedText},
                                         {"bytea", ValueKind::Bytes},
                                         {"date", ValueKind::Date},
                                         {"time without time zone", ValueKind::Time},
                                         {"timestamp without time zone", ValueKind::Timestamp},
                                         {"timestamp with time zone", ValueKind::UtcTimestamp},
                                         {"uuid", ValueKind::Uuid},
                                         {"json", ValueKind::Json},
                                         {"jsonb", ValueKind::Json}};

// The first words of the built-in types that are of the kind Other and have no fields.
constexpr std::string_view kOtherScalars[] = {"bit",       "box",       "cidr",     "circle", "daterange", "inet",
                                              "int4range", "int8range", "interval", "line",   "lseg",      "macaddr",
                                              "macaddr8",  "money",     "numrange", "oid",    "path",      "pg_lsn",
                                              "point",     "polygon",   "regclass", "time",   "timetz",    "tsquery",
                                              "tsrange",   "tstzrange", "tsvector", "xml"};

constexpr uint32_t kBytesInName = 63;

// "numeric(10,2)" has the base "numeric" and two modifiers.
struct SplitTypeName {
  std::string base;
  std::optional<int> first;
  std::optional<int> second;
};

std::optional<int> read_modifier(std::string_view text) {
  int number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

SplitTypeName split_type_name(std::string_view name) {
  const size_t open = name.find('(');
  const size_t close = name.find(')', open);
  if (close == std::string_view::npos) return {.base = std::string(name)};
  const std::string_view modifiers = name.substr(open + 1, close - open - 1);
  const size_t comma = modifiers.find(',');
  return {.base = std::string(name.substr(0, open)).append(name.substr(close + 1)),
          .first = read_modifier(modifiers),
          .second = comma == std::string_view::npos ? std::nullopt : read_modifier(modifiers.substr(comma + 1))};
}

void set_limits(TypeDetails& details, const BuiltInType& type, const SplitTypeName& name) {
  if (type.bits != 0) details.bits = type.bits;
  details.is_unsigned = type.name == "oid";
  if (!name.first) return;
  if (type.kind == ValueKind::Decimal) {
    details.precision = static_cast<uint16_t>(*name.first);
    details.scale = static_cast<int16_t>(name.second.value_or(0));
  } else if (type.kind == ValueKind::Text || type.kind == ValueKind::PaddedText) {
    details.length = static_cast<uint32_t>(*name.first);
  } else {
    details.scale = static_cast<int16_t>(*name.first);
  }
}

}  // namespace

TypeDetails details_of_postgres_type(std::string_view name, ValueKind kind) {
  TypeDetails details{.is_array = name.ends_with("[]")};
  if (details.is_array) name.remove_suffix(2);
  const SplitTypeName split = split_type_name(name);
  const auto* type = std::ranges::find(kBuiltInTypes, split.base, &BuiltInType::name);
  if (type != std::end(kBuiltInTypes)) {
    set_limits(details, *type, split);
    if (details.is_array) details.element = type->kind;
  } else if (name == "name" && !details.is_array) {
    details.max_bytes = kBytesInName;
  }
  if (kind == ValueKind::Other && !details.is_array) {
    const std::string_view first_word = name.substr(0, name.find_first_of(" ("));
    details.may_be_composite = std::ranges::find(kOtherScalars, first_word) == std::end(kOtherScalars);
  }
  return details;
}

}  // namespace fanlog
