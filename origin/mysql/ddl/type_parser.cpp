#include "origin/mysql/ddl/type_parser.h"

#include <algorithm>
#include <array>

#include "support/bytes.h"
#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

constexpr uint32_t kMostFloatBits = 24;
constexpr uint32_t kUsualDecimalDigits = 10;
constexpr uint64_t kMostVarcharBytes = 0xffff;
constexpr uint32_t kFirstMysqlWithoutWidths = 80019;
constexpr uint32_t kUsualVectorSize = 2048;

// A synonym of several words comes before those that it begins with.
constexpr std::array<std::pair<std::string_view, std::string_view>, 25> kSynonyms{{{"int1", "tinyint"},
                                                                                   {"int2", "smallint"},
                                                                                   {"int3", "mediumint"},
                                                                                   {"middleint", "mediumint"},
                                                                                   {"int4", "int"},
                                                                                   {"integer", "int"},
                                                                                   {"int8", "bigint"},
                                                                                   {"dec", "decimal"},
                                                                                   {"numeric", "decimal"},
                                                                                   {"fixed", "decimal"},
                                                                                   {"float4", "float"},
                                                                                   {"float8", "double"},
                                                                                   {"double precision", "double"},
                                                                                   {"character varying", "varchar"},
                                                                                   {"char varying", "varchar"},
                                                                                   {"varcharacter", "varchar"},
                                                                                   {"character", "char"},
                                                                                   {"nchar varchar", "varchar"},
                                                                                   {"nchar varying", "varchar"},
                                                                                   {"nvarchar", "varchar"},
                                                                                   {"nchar", "char"},
                                                                                   {"long varbinary", "mediumblob"},
                                                                                   {"long char varying", "mediumtext"},
                                                                                   {"long varchar", "mediumtext"},
                                                                                   {"long", "mediumtext"}}};

std::string take_type_name(Cursor& at, const DdlContext& context) {
  for (const auto& [synonym, name] : kSynonyms) {
    if (at.accept(synonym)) return std::string(name);
  }
  if (at.accept("real")) return context.has_mode(sql_mode::kRealAsFloat) ? "float" : "double";
  if (at.accept_any("geometrycollection geomcollection")) {
    return context.server.is_mariadb ? "geometrycollection" : "geomcollection";
  }
  if (at.peek().kind != Token::Kind::Word) at.refuse();
  return at.take().keyword;
}

void parse_labels(Cursor list, NativeType& type) {
  for (Cursor& item : list.split()) {
    const Token& token = item.take();
    item.expect_end();
    const bool is_string = token.kind == Token::Kind::String;
    if (!is_string && token.kind != Token::Kind::Hex) throw Error("a label is not a string");
    // Bytes mean something only in the column's character set, so their digits stand in for them.
    type.has_doubtful_labels = type.has_doubtful_labels || !is_string;
    type.labels.push_back(token.text.substr(0, token.text.find_last_not_of(' ') + 1));
  }
  if (type.labels.empty()) throw Error("an ENUM or SET has no label");
}

void resolve_integer(NativeType& type, const ServerFacts& server) {
  constexpr std::array<uint32_t, 9> kUnsignedWidths{0, 3, 5, 8, 10, 0, 0, 0, 20};
  const unsigned bytes = integer_bits(type) / 8;
  if (type.size.value_or(0) == 0) type.size = kUnsignedWidths[bytes] + (type.is_unsigned || bytes == 8 ? 0 : 1);
  const bool is_boolean = bytes == 1 && type.size == 1U && !type.is_unsigned;
  if (!server.is_mariadb && server.version >= kFirstMysqlWithoutWidths && !type.is_zerofill && !is_boolean) {
    type.size.reset();
  }
}

void resolve_sizes(NativeType& type, const ServerFacts& server) {
  if (integer_bits(type) != 0) {
    resolve_integer(type, server);
  } else if (type.name == "decimal") {
    if (type.size.value_or(0) == 0) type.size = kUsualDecimalDigits;
    type.scale = type.scale.value_or(0);
  } else if (type.name == "float" && type.size && !type.scale) {
    if (*std::exchange(type.size, std::nullopt) > kMostFloatBits) type.name = "double";
  } else if (is_among(type.name, "char binary bit")) {
    type.size = type.size.value_or(1);
  } else if (is_among(type.name, "time datetime timestamp") && type.size == 0U) {
    type.size.reset();
  } else if (type.name == "year" && type.size != 2U) {
    type.size = server.is_mariadb || server.version < kFirstMysqlWithoutWidths ? std::optional(4U) : std::nullopt;
  } else if (type.name == "vector") {
    type.size = type.size.value_or(kUsualVectorSize);
  }
}

void make_binary(NativeType& type) {
  const size_t place = type.name.size() - 4;
  type.name.replace(place, 4, type.name.ends_with("char") ? "binary" : "blob");
  type.charset.clear();
  type.collation.clear();
}

}  // namespace

DeclaredType parse_type(Cursor& at, const DdlContext& context) {
  DeclaredType declared;
  NativeType& type = declared.type;
  if (at.accept("national") || at.is_at_any("nchar nvarchar")) declared.collation.charset = "utf8mb3";
  type.name = take_type_name(at, context);
  if (is_among(type.name, "bool boolean")) {
    type = {.name = "tinyint", .size = 1};
  } else if (type.name == "serial") {
    type = {.name = "bigint", .is_unsigned = true};
    declared.is_serial = true;
  } else if (type.name == "json" && context.server.is_mariadb) {
    type.name = "longtext";
    declared.collation = {.charset = "utf8mb4", .is_binary = true};
  } else if (has_labels(type)) {
    parse_labels(at.group(), type);
  } else if (at.is_at("(")) {
    Cursor sizes = at.group();
    type.size = sizes.number();
    if (sizes.accept(",")) type.scale = sizes.number();
    sizes.expect_end();
  }
  return declared;
}

bool DeclaredType::accept_attribute(Cursor& at) {
  if (at.accept("unsigned")) {
    type.is_unsigned = true;
  } else if (at.accept("zerofill")) {
    type.is_unsigned = type.is_zerofill = true;
  } else if (at.accept("binary")) {
    collation.is_binary = true;
  } else if (at.is_at_any("ascii unicode byte")) {
    const std::string& word = at.take().keyword;
    collation.charset = word == "ascii" ? "latin1" : word == "unicode" ? "ucs2" : "binary";
  } else {
    return at.accept("signed") || collation.accept(at);
  }
  return true;
}

NativeType DeclaredType::resolve(const std::string& table_collation, const DdlContext& context) const {
  NativeType resolved = type;
  resolve_sizes(resolved, context.server);
  if (is_text(resolved) || has_labels(resolved)) {
    resolved.collation = collation.resolve(table_collation, context);
    resolved.charset = charset_of(resolved.collation);
    if (resolved.charset == "binary" && is_text(resolved)) make_binary(resolved);
  }
  const uint64_t width = resolved.charset.empty() ? 1 : context.server.width_of(resolved.charset);
  if (lob_bytes(resolved) != 0 && resolved.size) {
    const uint64_t bytes = *std::exchange(resolved.size, std::nullopt) * width;
    if (bytes != 0) resolved.name = lob_for(bytes, is_text(resolved) ? "text" : "blob");
  } else if (is_among(resolved.name, "varchar varbinary") && resolved.size.value_or(0) * width > kMostVarcharBytes) {
    // Without a strict mode, the server makes this change with a mere note.
    resolved.name = lob_for(*std::exchange(resolved.size, std::nullopt) * width, is_text(resolved) ? "text" : "blob");
  }
  return resolved;
}

}  // namespace fanlog::mysql_source
