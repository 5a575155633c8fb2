#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "topology/settings/feed_settings.h"
#include "topology/topology.h"

namespace fanlog {

constexpr size_t kMaxTopologyFileBytes = size_t{4} << 20U;
constexpr size_t kMaxNodes = 4096;

// How an origin learns of DDL: from event triggers, by polling the catalog, or from triggers where they are allowed.
enum class DdlCapture : uint8_t { Auto, Triggers, Poll };

// What only a node's own host reads. It may hold secrets, and never enters the stream.
struct LocalSettings {
  // `listen`, else `address`.
  std::optional<Address> listen;
  // Without `listen`: the same for each spare address, for a host that cannot bind the first.
  std::vector<Address> spare_listens;
  // An origin's `source` or a sink's `target`, with ${NAME} still in it.
  std::string database;
  // With ${NAME} still in them.
  FeedSettings feed;
  DdlCapture ddl = DdlCapture::Auto;
};

struct TopologyFile {
  // Absolute paths.
  std::filesystem::path path;
  std::filesystem::path data_dir;
  std::filesystem::path keys_dir;
  // With the public keys that `keys_dir` holds.
  Topology topology;
  std::map<std::string, LocalSettings> local;
  // What is valid but worth saying, each with its file and line.
  std::vector<std::string> warnings;

  std::filesystem::path node_dir(const std::string& name) const { return data_dir / name; }
  // The node's `database` with ${NAME} expanded, and a path in it made absolute. Throws a UsageError if a variable
  // is not set. The result is a PostgreSQL connection string, "kafka://BROKERS", "sqlite:/PATH" or "jsonl:/PATH".
  std::string database_of(const std::string& name) const;
  // The sink's `feed`, expanded likewise.
  FeedSettings feed_of(const std::string& name) const;
};

// Throws a UsageError with the file, the line and a suggestion.
TopologyFile read_topology_file(const std::filesystem::path& path);
// The same, as if the file held `text`.
TopologyFile parse_topology_file(std::string_view text, const std::filesystem::path& path);

}  // namespace fanlog
