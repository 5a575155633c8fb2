#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "relay/control/report.h"
#include "topology/topology.h"

// What the operator's commands ask of a node.
namespace fanlog {

// One struct serves all kinds, as on the wire. Each kind below names the nodes that answer it and the fields that it
// uses, of the request and of the reply. The others stay empty.
struct ControlRequest {
  // These numbers go over the wire, so they must not change.
  enum class Kind : uint16_t {
    // Any node: `reports` and `document`.
    Status = 0,
    // Any node: adopt `document` and pass it on.
    Activate = 1,
    // An origin: `frame` comes after all that the source had committed when `id` was first asked.
    Barrier = 2,
    // An origin: tell `sink` to load `tables` again, or all if there are none. `frame` comes after the order.
    Reload = 3,
    // An origin: `lines` say what activating `document` would do to the source, and `error` why it cannot work.
    Preview = 4,
    // An origin: tell `sinks` to audit `tables`, or all, under the request's id. `frame` comes after the order.
    Compare = 5,
    // An origin: tell `sink` to take over its target as it is, and then audit and repair it under the request's id.
    Adopt = 6,
    // An origin: tell `sink` to pass over the transaction at `position`.
    Skip = 7,
    // An origin: `event` is its whole present scheme.
    Describe = 8,
    // An origin: `history` is its latest changes of scheme, encoded.
    History = 9,
    // Any node: `frame` is where its live frames from `position` on stop holding the rows of `sink`, as far as one look
    // goes. `event` is its newest frame, less the rows.
    Holdings = 16,
    // An origin or a sink: `error` says why it cannot swap roles, and `lines` warn. If `sink` is set, `event` is its
    // database's inventory of roles and rights. An origin sets `epoch` if it has reached its source.
    Examine = 17,
    // A sink: make its database read-only. An origin: the same, and then capture up to `frame` and no further.
    Close = 18,
    // An origin or a sink: undo Close.
    Reopen = 19,
    // A sink: `event` is up to `length` bytes, from `offset` on, of the page of its conflicts that follow the number
    // `after`. The page has `total_bytes`, and is encrypted for the public key in `document`.
    Conflicts = 24,
    // An origin: as Conflicts, for the page of the refused writes of `sinks` whose ids follow `after`.
    RefusedWrites = 25,
    // An origin: apply the refused writes of `sinks` that have the ids in `writes` again, or all of theirs if there are
    // none. Those that succeed leave the record. `total_bytes` counts them, and `lines` has one for each other.
    RetryWrites = 26,
    // An origin: the same, but they are only taken off the record.
    DismissWrites = 27,
  };

  Kind kind = Kind::Status;
  // A request that is repeated with the same id is carried out once.
  uint64_t id = 0;
  std::string document;
  std::string sink;
  std::vector<std::string> tables;
  std::vector<std::string> sinks;
  bool repair = false;
  Position position;
  uint64_t after = 0;
  uint64_t offset = 0;
  uint64_t length = 0;
  std::vector<uint64_t> writes;
};

// A reply does not say which kind of request it answers. Only `error` and `pending` mean the same for all.
struct ControlReply {
  // Why the request was refused.
  std::string error;
  // The request is still being carried out. Ask again with the same id.
  bool pending = false;
  // The reports of the node and of all nodes beneath it that it has heard of, for every stream.
  std::vector<NodeReport> reports;
  // The topology in force on the node; empty if that is still its file.
  std::string document;
  Epoch epoch = 0;
  FrameNumber frame = 0;
  std::vector<std::string> lines;
  // An encoded FullScheme in reply to Describe, and a frame in reply to Holdings.
  std::string event;
  std::string history;
  uint64_t total_bytes = 0;
};

// The operator's link to one node.
class ControlClient {
 public:
  ControlClient(const Address& address, const PublicKey& node_key, const SecretKey& operator_key);
  ~ControlClient();

  // Has the node pass all requests on to its parent or child, which has no address.
  void reach_parent(const std::string& name, const PublicKey& key);

  // Nothing if the connection ends, or if not a byte comes for as long as `patience` or as the link calls for.
  std::optional<ControlReply> ask(const ControlRequest& request, std::chrono::milliseconds patience);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fanlog
