#include "origin/origin.h"

#include "origin/capture.h"
#include "origin/coordinator.h"
#include "origin/load/load_job.h"
#include "origin/quorum_gate.h"
#include "origin/recovery.h"
#include "origin/requests.h"
#include "origin/status.h"
#include "origin/stream/live_writer.h"
#include "origin/swap/demotion.h"
#include "origin/writes/source_writer.h"
#include "support/log.h"
#include "support/runtime/threads.h"

namespace fanlog {

// Owns what the origin's threads use, and gives each of them only its own share.
class Origin::Parts {
 public:
  Parts(Node& node, std::unique_ptr<Source> source, OriginOptions options, const std::string& stream)
      : source_(std::move(source)),
        past_(std::move(options.past)),
        live_(node, stream, options.folder, options.limits, source_->traits().change_text,
              source_->traits().mask_native),
        origin_{node,         options.name, stream,         options.folder, options.limits, node.queue(stream),
                live_.view(), markers_,     recent_commits_},
        quorum_(node, stream),
        status_(origin_, quorum_),
        demotion_(origin_, *source_, requests_) {
    end_unfinished_load_lanes(origin_);
    live_.on_checkpoint = [this](FrameNumber frame, const std::string& checkpoint) {
      leave_checkpoint_copy(origin_, *source_, frame, checkpoint);
    };
    node.on_request([this, list = std::move(options.list_refused_writes)](const ControlRequest& request) {
      return request.kind == ControlRequest::Kind::RefusedWrites && list ? list(request) : answer(request);
    });
    capture_ = Thread([this](const std::stop_token& stop) {
      const CaptureOutput output{live_, recent_commits_, quorum_, status_, requests_};
      log::or_die([&] { run_capture(origin_, *source_, output, past_, stop); });
    });
    coordinator_ = Thread([this](const std::stop_token& stop) {
      log::or_die([&] { run_coordinator(origin_, *source_, status_, requests_, demotion_, stop); });
    });
    if (!source_->traits().takes_writes) return;
    source_writer_ = Thread([this](const std::stop_token& stop) {
      log::or_die(
          [&] { run_source_writer(origin_, *source_, status_, write_orders_, demotion_.writing_turn(), stop); });
    });
  }

  // Capture is told to stop first, so that it winds down while the coordinator thread is being joined.
  ~Parts() { capture_.request_stop(); }

 private:
  // This runs on the links' thread, and must not block.
  ControlReply answer(const ControlRequest& request) {
    using Kind = ControlRequest::Kind;
    switch (request.kind) {
      case Kind::Examine:
      case Kind::Close:
      case Kind::Reopen:
        return demotion_.answer(request);
      case Kind::Preview:
        return preview(request.document, origin_.stream, *origin_.live.committed_scheme(), *source_);
      case Kind::Describe: {
        const std::shared_ptr<const StreamScheme> scheme = origin_.live.committed_scheme();
        return {.event = encode_event(FullScheme{scheme->catalog.as_change(), scheme->document})};
      }
      case Kind::History:
        return {.history = origin_.live.history().encode()};
      case Kind::RetryWrites:
      case Kind::DismissWrites:
        if (!source_->traits().takes_writes) return {.error = "this kind of source takes no writes from sinks"};
        return write_orders_.ask(request);
      default: {
        ControlReply reply = requests_.ask(request);
        if (reply.pending) origin_.queue.signals().wake();
        return reply;
      }
    }
  }

  const std::unique_ptr<Source> source_;
  const SinkPast past_;
  LiveWriter live_;
  Markers markers_;
  RecentCommits recent_commits_;
  const OriginContext origin_;
  QuorumGate quorum_;
  OriginStatus status_;
  Requests requests_;
  Requests write_orders_;
  Demotion demotion_;
  // The threads come last, so that they end before what they use.
  Thread capture_;
  Thread coordinator_;
  Thread source_writer_;
};

Origin::Origin(Node& node, std::unique_ptr<Source> source, OriginOptions options) {
  const std::string stream = node.active_topology()->topology.node(options.name).stream();
  parts_ = std::make_unique<Parts>(node, std::move(source), std::move(options), stream);
}

Origin::~Origin() = default;

}  // namespace fanlog
