#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/control/control.h"
#include "topology/file.h"

namespace fanlog {

using TopologyPtr = std::shared_ptr<const Topology>;
using Deadline = std::chrono::steady_clock::time_point;

struct Answer {
  ControlReply reply;
  // The reply's document as read; null if it has none.
  TopologyPtr topology;
};

// Whether this user can read the operator's key. A service's user may well not, though it lies beside the node's.
bool is_operator(const TopologyFile& file);

// The operator's links to all nodes. The file may be ahead of what runs, or behind it, so a node is tried at each
// address and key that it has in the file, in the documents stored on this host, and in those of earlier replies.
// A node with no address is asked through its children and parents.
class ClusterClient {
 public:
  // Throws a UsageError if this host lacks the operator's key.
  explicit ClusterClient(const TopologyFile& file);

  const TopologyFile& file() const { return file_; }
  const SecretKey& operator_key() const { return operator_key_; }
  // The origins of the file and of the newest document seen.
  std::vector<std::string> origins() const;

  // Returns nothing if the node is silent, or if neither it nor a neighbour has an address.
  std::optional<Answer> ask(const std::string& node, const ControlRequest& request);
  // Asks side by side, so that silent nodes share one wait. The result leaves those out.
  std::map<std::string, Answer> ask_all(const std::vector<std::string>& nodes, const ControlRequest& request);
  // Asks until the reply is not pending. Throws an Error at the deadline, or after some seconds of silence.
  Answer insist(const std::string& node, const ControlRequest& request, Deadline deadline);

  // What to check when `node` is silent.
  std::string explain_silence(const std::string& node) const;

 private:
  struct Line {
    Address address;
    PublicKey key;
    // If the node has no address, `address` and `key` are those of a child or parent.
    std::string parent;
    PublicKey parent_key;
    std::unique_ptr<ControlClient> client;
  };
  // The ways to reach one node. The one that answered last comes first.
  using Lines = std::vector<Line>;

  void add_lines(const Topology& topology);
  void add_lines_through(const NodeSpec& neighbour, const NodeSpec& node);
  void add_line(const std::string& node, Line line);
  void read_stored_documents();
  TopologyPtr learn(const std::string& document);
  std::optional<ControlReply> try_lines(Lines& lines, const ControlRequest& request) const;

  const TopologyFile& file_;
  SecretKey operator_key_;
  std::map<std::string, Lines> lines_;
  std::map<std::string, TopologyPtr> documents_;
  TopologyPtr newest_;
};

}  // namespace fanlog
