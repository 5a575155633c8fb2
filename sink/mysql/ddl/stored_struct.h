#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/bytes.h"
#include "support/tagged.h"

// The bytes of a struct that lists its members in a static function `members(self, visit)`.
namespace fanlog::mysql_sink {

struct StructWriter {
  std::string bytes;

  template <typename... Members>
  void operator()(const Members&... members) {
    (put(members), ...);
  }

  void put(const std::string& text) { put_sized(bytes, text); }

  template <typename Tag, typename Number>
  void put(Tagged<Tag, Number> id) {
    put_varint(bytes, id.value());
  }

  template <typename Item>
  void put(const std::vector<Item>& items) {
    put_varint(bytes, items.size());
    for (const Item& item : items) put(item);
  }

  template <typename Value>
  void put(const Value& value) {
    if constexpr (std::is_class_v<Value>) {
      Value::members(value, *this);
    } else {
      put_varint(bytes, static_cast<uint64_t>(value));
    }
  }
};

struct StructReader {
  ByteReader bytes;

  template <typename... Members>
  void operator()(Members&... members) {
    (take(members), ...);
  }

  void take(std::string& text) { text = bytes.sized(); }

  template <typename Tag, typename Number>
  void take(Tagged<Tag, Number>& id) {
    id = Tagged<Tag, Number>(static_cast<Number>(bytes.varint()));
  }

  template <typename Item>
  void take(std::vector<Item>& items) {
    for (uint64_t left = bytes.varint(); left > 0; --left) take(items.emplace_back());
  }

  template <typename Value>
  void take(Value& value) {
    if constexpr (std::is_class_v<Value>) {
      Value::members(value, *this);
    } else {
      value = static_cast<Value>(bytes.varint());
    }
  }
};

template <typename Struct>
std::string encode_struct(const Struct& value) {
  StructWriter writer;
  writer.put(value);
  return std::move(writer.bytes);
}

// Throws an Error if the bytes end early.
template <typename Struct>
Struct decode_struct(std::string_view bytes) {
  Struct value;
  StructReader{ByteReader(bytes)}.take(value);
  return value;
}

}  // namespace fanlog::mysql_sink
