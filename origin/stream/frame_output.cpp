#include "origin/stream/frame_output.h"

#include <map>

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
    }
    if (audience.empty() || !active_->topology.origin_of(stream).seal) return nullptr;
    std::shared_ptr<const RouteKey>& key = keys_[audience];
    if (!key) key = std::make_shared<const RouteKey>(RouteKey::generate(keys_of(audience)));
    return key;
  }

 private:
  std::vector<std::optional<PublicKey>> keys_of(const Audience& audience) const {
    std::map<SinkId, std::optional<PublicKey>> known;
    for (const auto& [name, spec] : active_->topology.nodes) {
      if (spec.role == Role::Sink) known[sink_id(name)] = spec.key;
    }
    std::vector<std::optional<PublicKey>> keys;
    for (const SinkId sink : audience) keys.push_back(known[sink]);
    return keys;
  }

  std::shared_ptr<const ActiveTopology> active_;
  std::map<Audience, std::shared_ptr<const RouteKey>> keys_;
};

}  // namespace

LaneWriter::Output queue_output(Node& node, const std::string& stream) {
  return {.key = [&node] { return node.key(); },
          .take = [&queue = node.queue(stream)](const Frame& frame) { log::or_die([&] { queue.append(frame); }); },
          .route_key = [&node, stream, keys = RouteKeys()](
                           const Audience& audience) mutable { return keys.key_for(audience, node, stream); },
          .compression =
              [&node, stream] {
                const auto active_topology = node.active_topology();
                const NodeSpec* origin = active_topology->topology.find_origin(stream);
                return origin == nullptr ? Compression::Lz4 : origin->compression;
              }};
}

}  // namespace fanlog
