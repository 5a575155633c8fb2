#pragma once

#include <string>
#include <vector>

#include "topology/file.h"
#include "topology/settings/setting.h"

namespace fanlog {

// A node as its own section describes it, before its parents are looked up. It points into the file's settings.
struct NodeDraft {
  NodeSpec spec;
  LocalSettings local;
  const DatabaseKinds* kinds = nullptr;
  const Setting* section = nullptr;
  const Setting* address = nullptr;
  const Setting* from = nullptr;
  bool has_keep = false;
};

// Checks the keys of [defaults], also those that no node uses.
void check_defaults(const Setting& defaults, const DatabaseKinds& kinds);

// What a node with no `listen` binds for one of its addresses.
Address default_listen(const NodeSpec& spec, const Address& address);

bool suits_every_role(const std::string& key);

// `defaults` may be null.
NodeDraft read_node(Role role, const Setting& section, const Setting* defaults, const DatabaseKinds& kinds);

}  // namespace fanlog
