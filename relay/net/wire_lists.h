#pragma once

#include "relay/net/message.h"
#include "scheme/capnp_bytes.h"

// Lists in the link's messages. A heavy header: include it from source files only.
namespace fanlog::link {

template <typename Items>
unsigned count(const Items& items) {
  return static_cast<unsigned>(items.size());
}

template <typename List, typename Get>
auto get_each(List list, const Get& get_item) {
  using Item = decltype(get_item(list[0]));
  // An item can take no bytes in a message but still takes memory once decoded, so the length of a list is limited too.
  if (list.size() > kMaxMessageBytes / sizeof(Item)) throw Error("a list of {} items is over the limit", list.size());
  return read_list(list, get_item);
}

inline std::vector<std::string> get_texts(capnp::List<capnp::Text>::Reader list) {
  return get_each(list, [](capnp::Text::Reader text) { return to_string(text); });
}

}  // namespace fanlog::link
