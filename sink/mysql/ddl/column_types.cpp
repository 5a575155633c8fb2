#include "sink/mysql/ddl/column_types.h"

#include <algorithm>

#include "scheme/rules/unfit.h"
#include "support/mysql/quote.h"

namespace fanlog::mysql_sink {
namespace {

constexpr uint32_t kUnbounded = UINT32_MAX;
constexpr uint32_t kUtf8Bytes = 4;
constexpr uint32_t kLongestChar = 255;
constexpr uint32_t kLongestVarchar = 16'000;
constexpr int kMostDecimalDigits = 65;
constexpr int kMostDecimalScale = 30;
constexpr int kMostFractionDigits = 6;
// PostgreSQL's labels have up to 63 bytes, and MySQL's up to 255 characters.
constexpr uint32_t kLongestPostgresLabel = 63;
// No number, date or time takes more in an index, but for a decimal.
constexpr uint32_t kScalarBytes = 8;
constexpr uint32_t kDecimalBytes = 32;

TypedColumn scalar(Storage storage, std::string type, uint32_t bytes = kScalarBytes) {
  const bool is_float = storage == Storage::Float || storage == Storage::Double;
  return {{.storage = storage, .type = std::move(type), .is_bytewise = !is_float}, bytes};
}

TypedColumn long_text(const Flavour& flavour) {
  return {{.type = "longtext COLLATE " + flavour.bytewise_collation(), .is_large = true}, kUnbounded, kUtf8Bytes};
}

TypedColumn varchar(uint32_t length, const Flavour& flavour) {
  if (length == 0 || length > kLongestVarchar) return long_text(flavour);
  return {{.type = fmt::format("varchar({}) COLLATE {}", length, flavour.bytewise_collation())},
          length * kUtf8Bytes,
          kUtf8Bytes};
}

TypedColumn long_blob() { return {{.storage = Storage::Bytes, .type = "longblob", .is_large = true}, kUnbounded, 1}; }

TypedColumn uuid_as_text() { return scalar(Storage::Text, "char(36) COLLATE ascii_bin", 36); }

TypedColumn integer(const TypeDetails& details) {
  const int bits = details.bits.value_or(64);
  const char* name = bits <= 8 ? "tinyint" : bits <= 16 ? "smallint" : bits <= 32 ? "int" : "bigint";
  return scalar(Storage::Number, fmt::format("{}{}", name, details.is_unsigned ? " unsigned" : ""));
}

// Without a fixed scale, the zeros at the end of a number are part of its value.
TypedColumn decimal(const TypeDetails& details, const Flavour& flavour) {
  if (!details.precision || !details.scale) return long_text(flavour);
  const int scale = std::max<int>(*details.scale, 0);
  const int digits = std::max(*details.precision + scale - *details.scale, scale);
  if (digits > kMostDecimalDigits || scale > kMostDecimalScale) return long_text(flavour);
  return scalar(Storage::Number, fmt::format("decimal({},{})", digits, scale), kDecimalBytes);
}

TypedColumn padded_text(const TypeDetails& details, const Flavour& flavour) {
  const uint32_t length = details.length.value_or(0);
  if (length == 0 || length > kLongestChar) return varchar(length, flavour);
  return {
      {.storage = Storage::Char, .type = fmt::format("char({}) COLLATE utf8mb4_bin", length), .padded_length = length},
      length * kUtf8Bytes,
      kUtf8Bytes};
}

TypedColumn clock(std::string_view name, const TypeDetails& details, const Flavour& flavour) {
  const int digits = details.scale.value_or(kMostFractionDigits);
  if (digits > kMostFractionDigits) return long_text(flavour);
  return scalar(Storage::Clock, fmt::format("{}({})", name, digits));
}

TypedColumn type_of_kind(const Column& column, const Flavour& flavour) {
  const TypeDetails& details = column.details;
  switch (column.kind) {
    case ValueKind::Boolean:
      return scalar(Storage::Boolean, "tinyint(1)");
    case ValueKind::Integer:
      return integer(details);
    case ValueKind::Float32:
      return scalar(Storage::Float, "float");
    case ValueKind::Float64:
      return scalar(Storage::Double, "double");
    case ValueKind::Decimal:
      return decimal(details, flavour);
    case ValueKind::Text:
      return varchar(details.length.value_or(details.max_bytes.value_or(0)), flavour);
    case ValueKind::PaddedText:
      return padded_text(details, flavour);
    case ValueKind::Bytes:
      return long_blob();
    case ValueKind::Date:
      return scalar(Storage::Date, "date");
    case ValueKind::Time:
      return clock("time", details, flavour);
    case ValueKind::Timestamp:
    case ValueKind::UtcTimestamp:
      // TIMESTAMP ends in 2038.
      return clock("datetime", details, flavour);
    case ValueKind::Uuid:
      return uuid_as_text();
    case ValueKind::Enum: {
      const auto is_long = [](const std::string& label) { return label.size() > kLongestPostgresLabel; };
      return varchar(std::ranges::any_of(column.labels, is_long) ? kLongestChar : kLongestPostgresLabel, flavour);
    }
    case ValueKind::Json:
      // MySQL's JSON would reorder the members and round the numbers.
    case ValueKind::Other:
      break;
  }
  return long_text(flavour);
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// Each vendor has collations of its own for the same version of Unicode's rules.
std::string usable_collation(const std::string& name, bool is_unique, const Flavour& flavour) {
  if (flavour.has_collation(name)) return name;
  const std::string ending = name.substr(name.size() - std::min<size_t>(name.size(), 5));
  const std::string near = (flavour.is_mariadb ? "utf8mb4_uca1400_nopad_" : "utf8mb4_0900_") + ending;
  const bool is_usable = !is_unique && is_one_of(ending, {"ai_ci", "as_ci", "as_cs"}) && flavour.has_collation(near);
  return is_usable ? near : flavour.bytewise_collation();
}

TypedColumn native_text(const mysql::NativeType& type, bool is_unique, const Flavour& flavour) {
  const bool has_labels = type.name == "enum" || type.name == "set";
  if (has_labels && type.has_doubtful_labels) return varchar(type.name == "enum" ? kLongestChar : 0, flavour);
  const std::string collation = usable_collation(type.collation, is_unique, flavour);
  TypedColumn column{{.type = fmt::format("{} COLLATE {}", mysql::type_sql(type), mysql::quote_name(collation))},
                     kScalarBytes};
  column.spec.is_bytewise = collation == flavour.bytewise_collation();
  if (type.name == "enum") {
    column.spec.storage = Storage::Enum;
    column.spec.lacks_blank_label = std::ranges::count(type.labels, "") == 0;
  }
  if (has_labels) return column;
  column.spec.is_large = type.name.ends_with("text");
  column.unit_bytes = collation.starts_with("utf8mb3")                                   ? 3
                      : collation.starts_with("latin") || collation.starts_with("ascii") ? 1
                                                                                         : kUtf8Bytes;
  column.index_bytes = column.spec.is_large ? kUnbounded : type.size.value_or(1) * column.unit_bytes;
  return column;
}

}  // namespace

TypedColumn neutral_type(const TableView::Kept& kept, const Flavour& flavour) {
  TypedColumn column = is_kept_as_text(kept) ? long_text(flavour) : type_of_kind(*kept.column, flavour);
  const Storage storage = column.spec.storage;
  column.spec.refuses_unfit = storage != Storage::Text && storage != Storage::Char && may_be_unfit(kept.column->kind) &&
                              !kept.column->details.has_extended_values;
  return column;
}

TypedColumn native_type(const mysql::NativeType& type, bool is_from_mariadb, bool is_unique, const Flavour& flavour) {
  const std::string& name = type.name;
  const bool is_same_vendor = is_from_mariadb == flavour.is_mariadb;
  if (name == "json") {
    return flavour.is_mariadb ? long_text(flavour)
                              : TypedColumn{{.storage = Storage::Json, .type = "json", .is_large = true}};
  }
  if (is_one_of(name, {"uuid", "inet4", "inet6"})) {
    if (flavour.is_mariadb) return scalar(Storage::Text, name, 16);
    return name == "uuid" ? uuid_as_text() : scalar(Storage::Text, "varchar(45) COLLATE ascii_bin", 45);
  }
  if (!type.collation.empty() && type.collation != "binary") return native_text(type, is_unique, flavour);
  const std::string sql = mysql::type_sql(type);
  if (is_one_of(name, {"tinyint", "smallint", "mediumint", "int", "bigint", "year"}))
    return scalar(Storage::Number, sql);
  if (name == "decimal") return scalar(Storage::Number, sql, kDecimalBytes);
  if (name == "float") return scalar(Storage::Float, sql);
  if (name == "double") return scalar(Storage::Double, sql);
  if (name == "bit") return scalar(Storage::Bit, sql);
  if (name == "date") return scalar(Storage::Date, sql);
  if (is_one_of(name, {"time", "datetime", "timestamp"})) return scalar(Storage::Clock, sql);
  if (name == "enum" || name == "set") return scalar(Storage::Text, sql + " CHARACTER SET binary");
  if (name.ends_with("binary")) return {{.storage = Storage::Bytes, .type = sql}, type.size.value_or(1), 1};
  if (name == "vector" && !is_same_vendor) return long_blob();
  TypedColumn column = long_blob();
  column.spec.type = name == "geomcollection" ? "geometrycollection" : sql;
  // The rest are geometries and vectors.
  if (!name.ends_with("blob")) column.index_bytes = column.unit_bytes = 0;
  return column;
}

void limit_to_bytes(TypedColumn& column, uint32_t bytes, const Flavour& flavour) {
  ColumnSpec& spec = column.spec;
  spec.longest = bytes / column.unit_bytes;
  spec.is_large = false;
  column.index_bytes = spec.longest * column.unit_bytes;
  if (spec.storage == Storage::Bytes) {
    spec.type = fmt::format("varbinary({})", spec.longest);
  } else {
    spec.type = varchar(spec.longest, flavour).spec.type;
    spec.storage = Storage::Text;
  }
}

void lift_limit(TypedColumn& column, const Flavour& flavour) {
  const TypedColumn large = column.spec.storage == Storage::Bytes ? long_blob() : long_text(flavour);
  column.spec.storage = large.spec.storage;
  column.spec.type = large.spec.type;
  column.spec.is_large = true;
  column.index_bytes = large.index_bytes;
}

}  // namespace fanlog::mysql_sink
