#pragma once

#include <functional>
#include <map>
#include <string>

#include "support/error.h"
#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// What `promote` knows of the running tree, and its ways to ask.
class PromotionClient {
 public:
  // Asks the nodes that have an address, the sink and its origin. Throws an Error if none answers.
  PromotionClient(const TopologyFile& file, std::string sink_name, std::chrono::milliseconds timeout);

  // What `node` said of itself at that first look. Null if it was silent.
  const NodeReport* first_report(const std::string& node) const;
  // The latest epoch of the stream that any node has mentioned.
  Epoch latest_epoch() const;

  // Throws an Error if the node refuses or is silent.
  ControlReply ask(const std::string& node, ControlRequest request);
  // Asks the node for its own report until `lack` finds nothing in it. Throws an Error with its text at the deadline.
  void await(const std::string& node, const std::function<std::string(const NodeReport&)>& lack);
  // Gives the document to the nodes' folders on this host, and to the nodes that answered at first.
  void spread(const std::string& signed_document);

  const std::string sink;
  ClusterClient client;
  Deadline deadline;
  // The newest topology that any node has, and its document.
  Topology running;
  std::string document;
  std::string stream;

 private:
  std::map<std::string, Answer> answers_;
};

// Serves a forced promotion: has the sink fetch and apply the newest changes that any reachable node holds for it. That
// may take a new version of the topology, which the client then has. Says what it does, and with `dry_run` does no
// more.
void gather_newest_changes(PromotionClient& promotion, bool dry_run);

// Throws an Error unless the sink's tables are all there and equal, as far as it knows.
void require_in_sync(const NodeReport& sink);

}  // namespace fanlog
