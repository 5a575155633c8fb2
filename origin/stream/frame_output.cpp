#include "origin/stream/frame_output.h"

#include <map>
#include <utility>

#include "scheme/frames/seal.h"
#include "support/log.h"

namespace fanlog {
namespace {

// A key for each audience, made anew with each topology.
class RouteKeys {
 public:
  std::shared_ptr<const RouteKey> key_for(const Audience& audience, const Node& node, const std::string& stream) {
    if (auto present = node.active_topology(); present != active_) {
      active_ = std::move(present);
      keys_.clear();
      sink_keys_.clear();
    }
    if (audience.empty() || !active_->topology.origin_of(stream).seal) return nullptr;
    std::shared_ptr<const RouteKey>& key = keys_[audience];
    if (!key) key = std::make_shared<const RouteKey>(RouteKey::generate(keys_of(audience)));
    return key;
  }

 private:
  std::vector<std::optional<PublicKey>> keys_of(const Audience& audience) {
    if (sink_keys_.empty()) {
      for (const auto& [name, spec] : active_->topology.nodes) {
        if (spec.role == Role::Sink) sink_keys_[sink_id(name)] = spec.key;
      }
    }
    std::vector<std::optional<PublicKey>> keys;
    for (const SinkId sink : audience) keys.push_back(sink_keys_[sink]);
    return keys;
  }

  std::shared_ptr<const ActiveTopology> active_;
  std::map<Audience, std::shared_ptr<const RouteKey>> keys_;
  std::map<SinkId, std::optional<PublicKey>> sink_keys_;
};

// `previous` is 0 at the first frame since a start.
void log_change_of_format(FrameFormat previous, const Frame& frame) {
  if (previous == 0 || previous == frame.format()) return;
  const char* reason = frame.format() > previous ? "which every node reads"
                                                 : "as a node is not known to read more; `fanlog status` names it";
  log::info("from frame {} on, writing frame format {}, {}", frame.header().number, frame.format(), reason);
}

}  // namespace

LaneWriter::Output queue_output(Node& node, const std::string& stream, const LaneLimits& limits,
                                std::function<SyncedBy()> synced_by) {
  return {.key = [&node] { return node.key(); },
          .take =
              [&queue = node.queue(stream), syncer = std::move(synced_by),
               previous = FrameFormat()](const Frame& frame) mutable {
                if (frame.header().lane == kLiveLane)
                  log_change_of_format(std::exchange(previous, frame.format()), frame);
                log::or_die([&] { queue.append(frame, syncer()); });
              },
          .route_key = [&node, stream, keys = RouteKeys()](
                           const Audience& audience) mutable { return keys.key_for(audience, node, stream); },
          .compression =
              [&node, stream] {
                const auto active_topology = node.active_topology();
                const NodeSpec* origin = active_topology->topology.find_origin(stream);
                return origin == nullptr ? Compression::Lz4 : origin->compression;
              },
          .format = [&node, stream] { return node.frame_format(stream); },
          .limits = limits};
}

}  // namespace fanlog
