#pragma once

#include <capnp/message.h>
#include <capnp/serialize-packed.h>
#include <kj/io.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/ids.h"
#include "support/error.h"

// Cap'n Proto messages as packed bytes. A heavy header: include it from source files only.
namespace fanlog {

inline capnp::Data::Reader as_data(std::string_view bytes) {
  return {reinterpret_cast<const kj::byte*>(bytes.data()), bytes.size()};
}
inline capnp::Text::Reader as_text(const std::string& text) { return {text.c_str(), text.size()}; }
inline std::string_view view(capnp::Data::Reader data) {
  return {reinterpret_cast<const char*>(data.begin()), data.size()};
}
inline std::string to_string(capnp::Data::Reader data) { return std::string(view(data)); }
inline std::string to_string(capnp::Text::Reader text) { return {text.cStr(), text.size()}; }

inline capnp::Data::Reader as_data(const SourcePosition& position) { return as_data(position.bytes); }

template <typename Number>
kj::ArrayPtr<const Number> as_list(const std::vector<Number>& numbers) {
  return {numbers.data(), numbers.size()};
}
template <typename Tag, typename Number>
kj::Array<const Number> as_list(const std::vector<Tagged<Tag, Number>>& numbers) {
  return kj::heapArray<Number>(numbers.begin(), numbers.end());
}

// What `read` makes of each item of a list.
template <typename List, typename Read>
auto read_list(List list, const Read& read) {
  std::vector<decltype(read(list[0]))> items;
  items.reserve(list.size());
  for (const auto item : list) items.push_back(read(item));
  return items;
}

template <typename Number = uint64_t, typename List>
std::vector<Number> read_numbers(List list) {
  return read_list(list, [](auto number) { return Number(number); });
}

inline std::vector<std::string> read_texts(capnp::List<capnp::Text>::Reader in) {
  return read_list(in, [](capnp::Text::Reader text) { return to_string(text); });
}

inline void write_texts(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& texts) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, as_text(texts[i]));
}

// Fills a list of structs that has the size of `items`.
template <typename List, typename Items, typename Write>
void write_list(List list, const Items& items, const Write& write) {
  unsigned index = 0;
  for (const auto& item : items) write(list[index++], item);
}

// The bytes of a `Root` that `fill` has built.
template <typename Root, typename Fill>
std::string write_message(const Fill& fill) {
  capnp::MallocMessageBuilder message(256);
  fill(message.initRoot<Root>());
  kj::VectorOutputStream out(1024);
  capnp::writePackedMessage(out, message);
  return to_string(capnp::Data::Reader(out.getArray()));
}

// What `read` makes of the `Root` in `bytes`. Throws an Error if they are malformed, or would unpack to more than
// `limit` bytes; that is refused before memory is allocated. So is a claim of more than `bytes` can unpack to.
template <typename Root, typename Read>
auto read_message(std::string_view bytes, size_t limit, const Read& read) {
  // At best a byte packs 1,024 zeros, and a part that is read twice counts twice.
  limit = std::min(limit, 2048 * (bytes.size() + 1));
  try {
    kj::ArrayInputStream in(as_data(bytes));
    capnp::PackedMessageReader message(in, {.traversalLimitInWords = limit / sizeof(capnp::word), .nestingLimit = 16});
    return read(message.getRoot<Root>());
  } catch (const kj::Exception& failure) {
    throw Error("a malformed message: {}", failure.getDescription().cStr());
  }
}

}  // namespace fanlog
