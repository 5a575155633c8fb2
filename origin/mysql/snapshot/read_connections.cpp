#include "origin/mysql/snapshot/read_connections.h"

#include "origin/mysql/snapshot/selection.h"
#include "support/runtime/pacing.h"

namespace fanlog::mysql_source {

ReadConnections::ReadConnections(const OriginContext& origin, SourceServer& server, std::stop_token stop)
    : origin_(origin),
      server_(server),
      stop_(std::move(stop)),
      moves_(server.moves()),
      reading_(server.connect(stop_)),
      asking_(server.connect(stop_)),
      charsets_([this](const std::string& query) { return asking().execute(query).string(); }) {
  prepare_to_select(reading());
  asking().execute("set lock_wait_timeout = 1");
  // A scan may find no row for long. A server that has stopped is noticed sooner, by the questions beside the scan.
  reading().limit_silence(std::chrono::minutes(10));
  asking().limit_silence(std::chrono::seconds(30));
}

BinlogPlace ReadConnections::await_capture(BinlogPlace place, const std::function<void()>& meanwhile) {
  using namespace std::chrono_literals;
  if (const BinlogPlace visible = server_.await_visible(asking(), stop_); visible >= place) return visible;
  const PendingMarker marker = origin_.markers.order(*this, [](LiveWriter& /*live*/) {});
  for (const Instant began = steady_now(); marker.is_under_way();) {
    if (server_.moves() != moves_) throw Unavailable("the source has moved to another server");
    if (meanwhile) meanwhile();
    if (!rest(stop_, std::clamp<Instant::duration>((steady_now() - began) / 4, 1ms, 100ms))) {
      throw Unavailable("interrupted");
    }
  }
  return server_.await_visible(asking(), stop_);
}

}  // namespace fanlog::mysql_source
