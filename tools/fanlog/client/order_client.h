#pragma once

#include <chrono>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "tools/fanlog/client/cluster_status.h"

namespace fanlog {

// "name" becomes "public.name".
std::vector<std::string> qualified(std::vector<std::string> tables);

// The reverse of `to_string`.
std::optional<Position> parse_position(std::string_view text);

// The sinks that names or patterns choose. Throws a UsageError if one chooses none.
std::set<std::string> select_sinks(const Topology& running, const Topology& file,
                                   const std::vector<std::string>& patterns);

// The operator's orders to sinks. An order goes to the sink's origin, which puts it into the stream.
class OrderClient {
 public:
  // Asks the origins for the running topology.
  OrderClient(const std::filesystem::path& config, std::chrono::milliseconds timeout);

  ClusterClient& client() { return client_; }
  Deadline deadline() const { return deadline_; }

  // Without any pattern, it chooses every sink. Throws a UsageError if a pattern chooses none.
  std::set<std::string> choose_sinks(const std::vector<std::string>& patterns) const;
  // Chooses as `choose_sinks` does, but leaves out feeds, which cannot be audited: a pattern passes over them, and a
  // feed's name is refused.
  std::set<std::string> choose_sinks_with_rows(const std::vector<std::string>& patterns) const;
  const std::string& stream_of(const std::string& sink) const { return cluster_.topology().node(sink).stream(); }
  const std::string& origin_of(const std::string& sink) const;
  // The sink's report, once it is running and listens to the stream. Throws an Error if that takes some seconds.
  NodeReport await_sink(const std::string& sink);
  // A sink takes a new stream up at its head, and would miss an order given before. Returns once it receives its
  // origin's present stream, or cannot be reached. Throws an Error after a minute.
  void await_present_stream(const std::string& sink);

  // Returns the frame that comes after the order. Throws a UsageError if the origin refuses it.
  FrameNumber give(const std::string& origin, const ControlRequest& request);

 private:
  Deadline deadline_;
  TopologyFile file_;
  ClusterClient client_;
  ClusterStatus cluster_;
};

}  // namespace fanlog
