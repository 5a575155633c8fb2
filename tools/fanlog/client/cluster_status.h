#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// What the nodes say of the tree at one moment.
class ClusterStatus {
 public:
  explicit ClusterStatus(ClusterClient& client) : client_(&client), file_(&client.file()) {}
  // Without a client, it can ask only the nodes on this host.
  explicit ClusterStatus(const TopologyFile& file) : file_(&file) {}

  // Asks those of `nodes` that have not been asked.
  void ask(const std::vector<std::string>& nodes);
  // Asks the nodes that no answer so far vouches for: those beneath a silent one.
  void ask_the_unheard();
  // Asks those of `nodes` that run here, through their folders.
  void ask_on_this_host(const std::vector<std::string>& nodes);

  // The newest topology that a node runs on, else the file's.
  const Topology& topology() const { return running_ ? *running_ : file_->topology; }
  const std::string& origin_of(const std::string& stream) const;
  bool file_differs() const;
  bool answered(const std::string& node) const { return answered_.contains(node); }
  std::vector<std::string> answerers() const { return {answered_.begin(), answered_.end()}; }
  // The freshest report about the node. Null if nobody has heard of it.
  const NodeReport* report(const std::string& node, const std::string& stream) const;
  bool is_reachable(const std::string& node, const std::string& stream) const;

 private:
  void take(const std::string& node, Answer answer);
  void note_origin(const std::string& node, const std::string& stream);

  ClusterClient* client_ = nullptr;
  const TopologyFile* file_;
  TopologyPtr running_;
  std::set<std::string> asked_;
  std::set<std::string> answered_;
  std::map<std::pair<std::string, std::string>, NodeReport> reports_;
  // For each stream, the nodes that are its origin by their own topology.
  std::map<std::string, std::vector<std::string>> origins_;
};

// Returns a text such as "3 tables, 1.2M of 4.0M rows (30%)".
std::string describe_load(const RoleReport& role);

}  // namespace fanlog
