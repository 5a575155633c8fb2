#pragma once

#include <cstdint>
#include <string>

#include "origin/mysql/ddl/server_facts.h"
#include "scheme/mysql/native_table.h"

// What is known of the types that columns have.
namespace fanlog::mysql_source {

using mysql::NativeColumn;
using mysql::NativeForeignKey;
using mysql::NativeIndex;
using mysql::NativeTable;
using mysql::NativeType;

// It is 0 for any type but the five of whole numbers.
unsigned integer_bits(const NativeType& type);
// The most bytes of a kind of TEXT or BLOB, or 0 for another type.
uint64_t lob_bytes(const NativeType& type);
// The name of the smallest kind of `family`, which is "text" or "blob", that holds so many bytes.
std::string lob_for(uint64_t bytes, const std::string& family);

// CHAR, VARCHAR or a kind of TEXT.
// Whether the origin can read values of the type.
bool is_known(const NativeType& type);
bool is_text(const NativeType& type);
// BINARY, VARBINARY or a kind of BLOB.
bool is_binary(const NativeType& type);
bool has_labels(const NativeType& type);
bool is_geometry(const NativeType& type);

bool is_ascii(std::string_view text);
// Whether UTF-8 text has a character beyond the Basic Multilingual Plane.
bool has_wide_characters(std::string_view text);

// Whether both store the same values alike. Display widths and collations do not matter.
bool stores_alike(const NativeType& one, const NativeType& other);

// Whether ALTER TABLE is sure to leave every value with the text that it had. Only widenings are.
bool keeps_values(const NativeType& from, const NativeType& to, const ServerFacts& server);

}  // namespace fanlog::mysql_source
