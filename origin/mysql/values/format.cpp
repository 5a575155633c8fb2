#include "origin/mysql/values/format.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

// The names of each form's types, with a space on both sides of each.
constexpr std::array<std::pair<Form, std::string_view>, 14> kTypesByForm{{
    {Form::Integer, " tinyint smallint mediumint int integer bigint year "},
    {Form::Decimal, " decimal "},
    {Form::Float, " float "},
    {Form::Double, " double "},
    {Form::Date, " date "},
    {Form::Time, " time "},
    {Form::DateTime, " datetime "},
    {Form::Timestamp, " timestamp "},
    {Form::Text, " char varchar tinytext text mediumtext longtext enum set "},
    {Form::Bytes,
     " binary varbinary tinyblob blob mediumblob longblob bit vector geometry point linestring polygon multipoint "
     "multilinestring multipolygon geometrycollection geomcollection "},
    {Form::Json, " json "},
    {Form::Uuid, " uuid "},
    {Form::Inet4, " inet4 "},
    {Form::Inet6, " inet6 "},
}};

}  // namespace

ValueFormat format_of(std::string_view type, std::string_view charset) {
  const std::string name = ascii::lower(type.substr(0, type.find_first_of("( ")));
  const auto* found = std::ranges::find_if(
      kTypesByForm, [&](const auto& entry) { return entry.second.find(' ' + name + ' ') != std::string_view::npos; });
  if (found == kTypesByForm.end()) throw Error("the type {} is not supported", name);
  if (found->first != Form::Text) return {found->first, ""};
  return {Form::Text, charset.empty() ? "binary" : std::string(charset)};
}

}  // namespace fanlog::mysql_source
