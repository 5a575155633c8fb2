#include "origin/mysql/ddl/column_types.h"

#include <algorithm>
#include <array>

#include "origin/mysql/ddl/tokens.h"
#include "origin/mysql/values/format.h"
#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::array<std::pair<std::string_view, uint64_t>, 4> kLobSizes{
    {{"tiny", 0xff}, {"", 0xffff}, {"medium", 0xffffff}, {"long", 0xffffffff}}};

bool widens_integer(const NativeType& from, const NativeType& to) {
  if (from.is_unsigned == to.is_unsigned) return integer_bits(to) >= integer_bits(from);
  return from.is_unsigned && integer_bits(to) > integer_bits(from);
}

bool widens_text(const NativeType& from, const NativeType& to, const ServerFacts& server) {
  // CHAR loses the spaces at the end of a value.
  if (to.name == "char" && from.name != "char") return false;
  const bool keeps_bytes = from.charset == to.charset || (from.charset == "utf8mb3" && to.charset == "utf8mb4");
  // Other character sets have bytes that stand for no character, and become question marks.
  if (!keeps_bytes && (from.charset != "latin1" || !to.charset.starts_with("utf8"))) return false;
  const uint64_t characters = from.size ? *from.size : lob_bytes(from);
  if (to.size) return *to.size >= characters;
  const uint64_t bytes = from.size ? characters * server.width_of(from.charset) : characters;
  return to.name == "longtext" || lob_bytes(to) >= (keeps_bytes ? bytes : 3 * characters);
}

bool widens_binary(const NativeType& from, const NativeType& to) {
  // BINARY pads its values with zero bytes.
  if (to.name == "binary") return false;
  return (to.size ? *to.size : lob_bytes(to)) >= (from.size ? *from.size : lob_bytes(from));
}

bool adds_labels(const NativeType& from, const NativeType& to) {
  if (from.has_doubtful_labels || to.has_doubtful_labels || to.labels.size() < from.labels.size()) return false;
  if (from.charset != to.charset && !std::ranges::all_of(to.labels, is_ascii)) return false;
  return std::equal(from.labels.begin(), from.labels.end(), to.labels.begin());
}

}  // namespace

unsigned integer_bits(const NativeType& type) {
  constexpr std::array<std::pair<std::string_view, unsigned>, 5> kWidths{
      {{"tinyint", 8}, {"smallint", 16}, {"mediumint", 24}, {"int", 32}, {"bigint", 64}}};
  for (const auto& [name, bits] : kWidths) {
    if (type.name == name) return bits;
  }
  return 0;
}

uint64_t lob_bytes(const NativeType& type) {
  const std::string_view name = type.name;
  if (!name.ends_with("text") && !name.ends_with("blob")) return 0;
  for (const auto& [prefix, bytes] : kLobSizes) {
    if (name.substr(0, name.size() - 4) == prefix) return bytes;
  }
  return 0;
}

std::string lob_for(uint64_t bytes, const std::string& family) {
  for (const auto& [prefix, most] : kLobSizes) {
    if (bytes <= most) return std::string(prefix) + family;
  }
  return "long" + family;
}

bool is_known(const NativeType& type) {
  try {
    format_of(mysql::type_sql(type), type.charset);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_text(const NativeType& type) { return is_among(type.name, "char varchar tinytext text mediumtext longtext"); }

bool is_binary(const NativeType& type) {
  return is_among(type.name, "binary varbinary tinyblob blob mediumblob longblob");
}

bool has_labels(const NativeType& type) { return type.name == "enum" || type.name == "set"; }

bool is_geometry(const NativeType& type) {
  return is_among(type.name,
                  "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection "
                  "geomcollection");
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return static_cast<unsigned char>(letter) < 0x80; });
}

bool has_wide_characters(std::string_view text) {
  return std::ranges::any_of(text, [](char letter) { return static_cast<unsigned char>(letter) >= 0xf0; });
}

bool stores_alike(const NativeType& one, const NativeType& other) {
  if (one.name != other.name || one.is_unsigned != other.is_unsigned || one.charset != other.charset) return false;
  if (one.has_doubtful_labels || other.has_doubtful_labels) return one.labels.size() == other.labels.size();
  const bool is_width = integer_bits(one) != 0 || one.name == "year";
  return one.labels == other.labels && (is_width || (one.size == other.size && one.scale == other.scale));
}

bool keeps_values(const NativeType& from, const NativeType& to, const ServerFacts& server) {
  if (has_labels(from)) return from.name == to.name && adds_labels(from, to);
  if (stores_alike(from, to)) return true;
  if (integer_bits(from) != 0 && integer_bits(to) != 0) return widens_integer(from, to);
  if (is_text(from) && is_text(to)) return widens_text(from, to, server);
  if (is_binary(from) && is_binary(to)) return widens_binary(from, to);
  if (from.name != to.name || to.size.value_or(0) < from.size.value_or(0)) return false;
  if (from.name == "decimal") return from.scale == to.scale && (from.is_unsigned || !to.is_unsigned);
  return is_among(from.name, "time datetime timestamp");
}

}  // namespace fanlog::mysql_source
