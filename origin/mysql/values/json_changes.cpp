// Under binlog_row_value_options = PARTIAL_JSON, an update logs a list of changes in place of the new document. They
// are made here to the old one, of which only the containers on the changes' paths are unpacked.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "origin/mysql/values/binary_json.h"
#include "origin/mysql/values/format.h"
#include "origin/mysql/values/packed_reader.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

enum class JsonEdit : uint8_t { Replace = 0, Insert = 1, Remove = 2 };

constexpr int kMostPathSteps = 100;

[[noreturn]] void throw_unfit_change() { throw UnreadableValue("a partial update of JSON does not fit the old value"); }

struct JsonNode {
  std::string key;
  JsonValue value;
  // Once this is set, `members` holds the contents, and `value` tells only an object from an array.
  bool is_unpacked = false;
  std::vector<JsonNode> members;

  void unpack() {
    if (std::exchange(is_unpacked, true)) return;
    value.for_each([&](std::string_view name, JsonValue member) { members.push_back({std::string(name), member}); });
  }

  void append_to(std::string& out, size_t most_bytes) const {
    if (!is_unpacked) return value.append_to(out, most_bytes);
    out += value.is_object() ? '{' : '[';
    for (const JsonNode& member : members) {
      if (&member != members.data()) out += ", ";
      if (value.is_object()) {
        append_json_string(out, member.key);
        out += ": ";
      }
      member.append_to(out, most_bytes);
    }
    out += value.is_object() ? '}' : ']';
  }
};

// Where a step of a path leads among a container's members, or where such a member would be inserted.
struct JsonSlot {
  size_t index = 0;
  bool exists = false;
  std::string key;
};

// A key is bare, or in quotes with JSON's escapes.
std::string take_path_key(std::string_view& path) {
  size_t size = std::min(path.find_first_of(".["), path.size());
  const bool is_quoted = path.starts_with('"');
  if (is_quoted) {
    for (size = 1; size < path.size() && path[size] != '"';) size += path[size] == '\\' ? 2 : 1;
    size = std::min(size + 1, path.size());
  }
  const std::string_view text = path.substr(0, size);
  path.remove_prefix(size);
  if (!is_quoted) return std::string(text);
  const auto key = nlohmann::json::parse(text, nullptr, false);
  if (!key.is_string()) throw_unfit_change();
  return key.get<std::string>();
}

// An object's keys are ordered by length, and then by their bytes.
JsonSlot take_member_step(std::string_view& path, const std::vector<JsonNode>& members) {
  std::string key = take_path_key(path);
  const auto found = std::ranges::find_if(members, [&](const JsonNode& member) {
    return member.key.size() == key.size() ? member.key >= key : member.key.size() > key.size();
  });
  return {static_cast<size_t>(found - members.begin()), found != members.end() && found->key == key, std::move(key)};
}

// An index is N, last or last-N.
JsonSlot take_element_step(std::string_view& path, size_t count) {
  const bool from_end = ascii::skip(path, "last");
  int32_t number = 0;
  if ((!from_end || ascii::skip(path, '-')) && !ascii::take_number(path, 1, 9, number)) throw_unfit_change();
  if (!ascii::skip(path, ']')) throw_unfit_change();
  const auto distance = static_cast<size_t>(number);
  if (distance >= count) return {from_end ? 0 : count, false};
  return {from_end ? count - 1 - distance : distance, true};
}

JsonSlot take_step(std::string_view& path, JsonNode& node) {
  const bool is_object = node.value.is_object();
  if ((!is_object && !node.value.is_array()) || !ascii::skip(path, is_object ? '.' : '[')) throw_unfit_change();
  node.unpack();
  return is_object ? take_member_step(path, node.members) : take_element_step(path, node.members.size());
}

void edit_json(JsonNode& top, JsonEdit edit, std::string_view path, JsonValue value) {
  if (!ascii::skip(path, '$')) throw_unfit_change();
  JsonNode* parent = &top;
  JsonSlot slot = take_step(path, top);
  for (int steps = 1; !path.empty(); ++steps) {
    if (!slot.exists || steps == kMostPathSteps) throw_unfit_change();
    parent = &parent->members[slot.index];
    slot = take_step(path, *parent);
  }
  const auto at = parent->members.begin() + static_cast<ptrdiff_t>(slot.index);
  if (edit == JsonEdit::Insert && (!slot.exists || parent->value.is_array())) {
    parent->members.insert(at, {std::move(slot.key), value});
  } else if (edit == JsonEdit::Replace && slot.exists) {
    *at = {std::move(slot.key), value};
  } else if (edit == JsonEdit::Remove && slot.exists) {
    parent->members.erase(at);
  } else {
    throw_unfit_change();
  }
}

}  // namespace

void append_changed_json(std::string& out, std::string_view stored, std::string_view changes) {
  JsonNode top{.value = JsonValue::of(stored)};
  for (ByteReader reader(changes); !reader.done();) {
    const auto edit = static_cast<JsonEdit>(reader.byte());
    const std::string_view path = take_packed_string(reader);
    edit_json(top, edit, path, edit == JsonEdit::Remove ? JsonValue() : JsonValue::of(take_packed_string(reader)));
  }
  top.append_to(out, out.size() + most_json_text(stored.size() + changes.size()));
}

}  // namespace fanlog::mysql_source
