#include "support/postgres/binary_format.h"

#include <algorithm>
#include <array>

#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr int64_t kIntervalOid = 1186;
constexpr int64_t kAnyEnumOid = 3500;

struct PortableType {
  int64_t oid;
  std::string_view name;
};

// The binary forms of these types are the same in all supported versions, and refer to nothing in a catalog. Text in
// them is converted to and from the connection's UTF-8. Among those that are not listed, money depends on a locale,
// xml may declare an encoding, and the reg* types, composites and arrays of users' types hold a server's own oids.
constexpr auto kPortableTypes = std::to_array<PortableType>({
    {16, "bool"},        {17, "bytea"},       {20, "int8"},        {21, "int2"},          {23, "int4"},
    {25, "text"},        {114, "json"},       {650, "cidr"},       {700, "float4"},       {701, "float8"},
    {774, "macaddr8"},   {829, "macaddr"},    {869, "inet"},       {1042, "bpchar"},      {1043, "varchar"},
    {1082, "date"},      {1083, "time"},      {1114, "timestamp"}, {1184, "timestamptz"}, {1186, "interval"},
    {1266, "timetz"},    {1560, "bit"},       {1562, "varbit"},    {1700, "numeric"},     {2950, "uuid"},
    {3802, "jsonb"},     {3904, "int4range"}, {3906, "numrange"},  {3908, "tsrange"},     {3910, "tstzrange"},
    {3912, "daterange"}, {3926, "int8range"},
});

// A form is a type's oid with these flags. Forms travel in frames, so they must not change.
constexpr uint64_t kArrayForm = uint64_t{1} << 32U;
// From version 17 on, the extreme intervals mean infinity. An older server would take them for finite ones.
constexpr uint64_t kFormWithInfinity = uint64_t{1} << 33U;
constexpr int kVersionWithInfiniteIntervals = 170000;

}  // namespace

// A domain has the form of its base type, and an enum's values are sent as their labels.
std::map<std::string, uint64_t> binary_forms(Connection& connection, const std::string& table) {
  const bool is_oid = table.find_first_not_of("0123456789") == std::string::npos;
  const Result found = connection.execute(fmt::format(R"(
    select attname, coalesce(element.oid, base.oid), element.oid is not null, base.typtype = 'e'
    from pg_attribute join pg_type declared on declared.oid = atttypid
    join pg_type base on base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
    left join pg_type element on element.oid = base.typelem and element.typarray = base.oid
    where attrelid = {} and attnum > 0)",
                                                      is_oid ? "$1::oid" : "to_regclass($1)"),
                                          {table});
  std::map<std::string, uint64_t> forms;
  for (int row = 0; row < found.rows(); ++row) {
    const bool is_enum = found.boolean(row, 3);
    const int64_t type = is_enum ? kAnyEnumOid : found.integer(row, 1);
    if (!is_enum && std::ranges::find(kPortableTypes, type, &PortableType::oid) == kPortableTypes.end()) continue;
    const bool has_infinity = type == kIntervalOid && connection.server_version() >= kVersionWithInfiniteIntervals;
    forms[quote_name(found.text(row))] =
        static_cast<uint64_t>(type) | (found.boolean(row, 2) ? kArrayForm : 0) | (has_infinity ? kFormWithInfinity : 0);
  }
  return forms;
}

// The quotes keep `bit` from meaning a single bit.
std::string type_for_form(uint64_t form) {
  const auto* type = std::ranges::find(kPortableTypes, static_cast<int64_t>(form % kArrayForm), &PortableType::oid);
  return quote_name(type == kPortableTypes.end() ? "text" : type->name) + ((form & kArrayForm) != 0 ? "[]" : "");
}

}  // namespace fanlog::pg
