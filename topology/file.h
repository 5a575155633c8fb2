#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "topology/database_kind.h"
#include "topology/limits.h"
#include "topology/topology.h"

namespace fanlog {

// What only a node's own host reads. It may hold secrets, and never enters the stream.
struct LocalSettings {
  // Where the node binds: its `listen`, else its `address`.
  std::optional<Address> listen;
  // Without `listen`, a host that cannot bind the first address tries these, one for each spare address.
  std::vector<Address> spare_listens;
  // An origin's `source` or a sink's `target`, with ${NAME} still in it.
  std::string database;
  // The node's settings that belong to some connector, likewise, with those of [defaults] first. A connector reads its
  // own keys from them, and passes over the rest.
  std::vector<Setting> connector_settings;
};

struct TopologyFile {
  // These three are absolute.
  std::filesystem::path path;
  std::filesystem::path data_dir;
  std::filesystem::path keys_dir;
  // It includes the public keys that `keys_dir` holds.
  Topology topology;
  std::map<std::string, LocalSettings> local;
  // What is valid but worth saying, each with its file and line.
  std::vector<std::string> warnings;
  // The kinds of database that it was read with.
  const DatabaseKinds* kinds = nullptr;

  std::filesystem::path node_dir(const std::string& name) const { return data_dir / name; }
  // The node's `database` with ${NAME} expanded, and a path in it made absolute. Throws a UsageError if a variable
  // is not set.
  std::string database_of(const std::string& name) const;
};

// Throws a UsageError with the file, the line and a suggestion. `kinds` must outlive the result.
TopologyFile read_topology_file(const std::filesystem::path& path, const DatabaseKinds& kinds);
// Reads the file as if it held `text`.
TopologyFile parse_topology_file(std::string_view text, const std::filesystem::path& path, const DatabaseKinds& kinds);

}  // namespace fanlog
