#include "sink/sqlite/writes/proposed_text.h"

#include "scheme/value.h"
#include "sink/sqlite/json_arrays.h"

namespace fanlog::sqlite {
namespace {

// JSON's writers differ in the spaces that they put between the elements.
std::string without_spaces_between_values(std::string_view json) {
  std::string compact;
  bool is_in_string = false;
  bool is_escaped = false;
  for (const char next : json) {
    if (is_in_string || std::string_view(" \t\r\n").find(next) == std::string_view::npos) compact += next;
    if (next == '"' && !is_escaped) is_in_string = !is_in_string;
    is_escaped = next == '\\' && !is_escaped;
  }
  return compact;
}

}  // namespace

std::string proposed_text(const StoredColumn& column, const Value& stored) {
  if (stored.storage == Storage::Integer) return std::to_string(stored.integer);
  if (stored.storage == Storage::Real) return value::float_text(stored.real);
  if (column.kind == ValueKind::Bytes) return value::bytes_text(stored.bytes);
  if (column.kind == ValueKind::Uuid && stored.storage == Storage::Blob && stored.bytes.size() == value::kUuidBytes) {
    return value::uuid_text(stored.bytes);
  }
  if (column.kind == ValueKind::Other && column.form != ColumnForm::Exact) {
    const std::optional<std::string> array = array_of_json(without_spaces_between_values(stored.bytes), column.element);
    if (array) return *array;
  }
  return std::string(stored.bytes);
}

}  // namespace fanlog::sqlite
