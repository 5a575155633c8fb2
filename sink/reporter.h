#pragma once

#include <chrono>
#include <string>

#include "relay/node/node.h"
#include "sink/apply/live_applier.h"
#include "sink/load/load_receiver.h"
#include "support/runtime/pacing.h"

namespace fanlog {

// Makes a sink's report, and logs what is new in it.
class Reporter {
 public:
  Reporter(Node& node, std::string stream) : node_(node), stream_(std::move(stream)) {}

  // Takes note of what a target holds that has just been opened.
  void note_opening(const TargetState& state);
  // Takes note of what the target has committed.
  void note_progress(const TargetState& state);
  Position position() const { return {report_.epoch, report_.position, report_.commit}; }

  void publish(const TargetState& state, const LiveApplier& live, const LoadReceiver& loads, const Auditor& auditor,
               bool urgent);
  // The next report carries this. A halted sink makes none, so for that there is `publish_writes`.
  void set_writes(WriteReport writes) { writes_ = std::move(writes); }
  void publish_writes();
  // The trouble stays in the report until `clear_trouble`. `halts` says that waiting will not mend it.
  void set_trouble(const Error& trouble, bool halts);
  // Warns of what the sink is mending by itself, if `clear_trouble` does not come within `grace`.
  void set_hindrance(std::string cause, std::chrono::milliseconds grace);
  void clear_trouble();
  // The reason is shown until the sink has loaded its tables again.
  void set_reason_for_reload(std::string reason) { reload_reason_ = std::move(reason); }

 private:
  Troubles& troubles() const { return node_.queue(stream_).signals().troubles(); }
  uint64_t join_request();
  bool awaits_unmasking(const TargetState& state) const;
  void describe_gate(const LiveApplier& live);
  void describe_tables(const TargetState& state, const LoadReceiver& loads);

  Node& node_;
  std::string stream_;
  RoleReport report_;
  WriteReport writes_;
  bool has_trouble_ = false;
  bool has_hindrance_ = false;
  std::string problems_;
  std::string reload_reason_;

  uint64_t join_request_ = 0;
  Instant next_join_request_;
  Backoff join_backoff_{std::chrono::seconds(3)};
};

}  // namespace fanlog
