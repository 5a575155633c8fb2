#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "topology/settings/setting.h"
#include "topology/topology.h"

// The topology file names sources and targets, but this folder knows no kind of either. Each connector describes its
// own kind, and whoever reads a file passes the descriptions in.
namespace fanlog {

struct NodeDraft;

// A key of the topology file that only one kind of database takes.
struct ConnectorKey {
  std::string_view name;
  // Refuses a bad value. A good one is kept in `LocalSettings::connector_settings`, for the connector to read.
  void (*check)(const Setting&);
  // A node's own value adds to its template's, instead of replacing it.
  bool merges = false;
};

// How one kind of source or target is written in the topology file.
class DatabaseKind {
 public:
  struct Description {
    // What messages call it, such as "SQLite".
    std::string name;
    // A URL for messages to suggest.
    std::string example;
    // It passes changes on and keeps no rows. Other hosts must know that, so a variable may not hide the URL's scheme.
    bool is_feed = false;
    // It takes `sqlite_types`. That is a rule and not one of `keys`, as it takes effect at a position of the stream.
    bool has_column_forms = false;
    // It takes `writes` and `read_only`.
    bool is_writable = false;
    // For a feed, an example URL that shows where a variable may be used.
    std::string example_with_variable;
    std::vector<ConnectorKey> keys;
  };

  explicit DatabaseKind(Description given) : description(std::move(given)) {}
  virtual ~DatabaseKind() = default;

  // Whether the URL is meant to be of this kind, well formed or not. Here and below, it may still hold ${NAME}.
  virtual bool recognises(std::string_view url) const = 0;
  // Throws a UsageError that does not repeat the URL, which may hold a password.
  virtual void check_url(std::string_view url) const = 0;
  // Returns the expanded and checked URL, with a relative path in it starting at `folder`.
  virtual std::string resolve_url(std::string url, const std::filesystem::path& /*folder*/) const { return url; }

  // Refuses a node whose keys do not go together. `title` is its section's, such as "[sink.paris]".
  virtual void check_node(const NodeDraft& /*node*/, const std::string& /*title*/) const {}
  // Something that the node makes in its database and that no other node of the file may make too, in words that
  // follow "would share". Empty if there is no such thing.
  virtual std::string exclusive_claim(const std::string& /*node*/) const { return {}; }
  // What is valid but worth saying about all the file's nodes of this kind.
  virtual std::vector<std::string> warn_of(const std::vector<const NodeDraft*>& /*nodes*/) const { return {}; }

  // Whether a URL as the file spells it is of this kind, or may turn out to be once its variables are expanded.
  bool may_match(std::string_view url) const { return url.starts_with("${") ? !description.is_feed : recognises(url); }

  const Description description;
};

// All kinds that a file may name, in the order in which messages list them.
struct DatabaseKinds {
  std::vector<const DatabaseKind*> sources;
  std::vector<const DatabaseKind*> targets;
  // The URLs that a message suggests when a `source` or a `target` is missing.
  std::string sample_source;
  std::string sample_target;

  const std::vector<const DatabaseKind*>& of(Role role) const { return role == Role::Origin ? sources : targets; }
};

}  // namespace fanlog
