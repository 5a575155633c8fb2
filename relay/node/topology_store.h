#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "relay/net/network.h"
#include "relay/node/node.h"
#include "support/runtime/clock.h"
#include "support/runtime/file_system.h"

namespace fanlog::link {

// Holds the topology that is in force on a node, and answers who has which key and address. Only `active_topology` and
// `key` may be called from other threads.
class TopologyStore {
 public:
  struct Verdict {
    bool adopted = false;
    // Why the document was not adopted. It is empty too if the document is in force already.
    std::string refusal;
  };

  // Reads the stored topology from the node's folder, which must exist. Throws an Error if it is damaged.
  TopologyStore(TopologyFile file, std::string name, const SecretKey& key, FileSystem& disk, const Clock& clock);

  const std::string& name() const { return name_; }
  // The topology in force, which always lists this node.
  std::shared_ptr<const ActiveTopology> active_topology() const;
  const Topology& topology() const { return active_->topology; }
  SecretKey key() const;
  const std::optional<PublicKey>& operator_key() const { return keyed_.operator_key; }
  // This node's part of its `archive`.
  FileSystem::Path archive_folder() const {
    return file_.path.parent_path() / topology().node(name_).queue.archive / name_;
  }

  // The newest document and its version, which peers are to get. Unlike `active_topology`, it may have removed this
  // node.
  const std::string& document() const { return document_; }
  uint64_t version() const { return version_; }
  bool removed() const { return version_ != topology().version; }

  // Stores the document and puts it in force if it is newer and authentic.
  Verdict consider(const std::string& document);
  // Considers a `topology.new` in the node's folder, and deletes that file. Says whether it was adopted. A document
  // that the disk had no room for is tried again first.
  bool consider_dropped_file();
  // Reads this node's key again if the topology names another, and says whether it has changed.
  bool renew_key();

  void look_for_standby();
  bool has_standby() const { return has_standby_; }

  // The name of the node with this CURVE key, or kOperator. Null for a stranger.
  const std::string* identify(const Bytes32& curve_key);
  bool signed_by_origin(const Frame& frame, const std::string& stream);
  // The ways to try to reach a node, the topology's first. One with an empty host means that the node dials this one.
  std::vector<Endpoint> endpoints(const std::string& peer);
  // Whom to ask for a newer document when no parent answers, or a child of an origin is missing.
  std::set<std::string> informants() const;

 private:
  void load();
  void install(Topology topology, const std::string& document);
  bool keep_latest_pause(NodeSpec& self, const std::string& document);
  void warn_of_differences() const;
  std::optional<PublicKey> key_on_disk(const std::string& owner) const;
  void index_keys();
  void index_owners();
  void look_for_missing_keys();

  const TopologyFile file_;
  const std::string name_;
  FileSystem& disk_;
  const Clock& clock_;

  // Guards writing the next two members, and reading them on other threads.
  mutable std::mutex mutex_;
  std::shared_ptr<const ActiveTopology> active_;
  SecretKey key_;

  std::string document_;
  uint64_t version_ = 0;
  // The origins and the operator of the active topology, with the keys that it lacks taken from `keys_dir`.
  Topology keyed_;
  std::map<Bytes32, std::string> owners_;
  Instant look_for_keys_at_;
  bool warned_of_key_ = false;
  bool has_standby_ = false;
  // A dropped file that could not be read. It gets a second look, as it may have been half written.
  std::string unreadable_;
  // A document that the disk had no room for. Peers send each only once.
  std::string unstored_;
};

}  // namespace fanlog::link
