// Between two connections, the source may have been restored, replaced or made to forget its log. Reading on would then
// leave a hole in the stream that no sink could see. So every connection first shows that it has the same database, and
// every change after the lane's end. If not, the origin halts until the operator lets all sinks load again.

#include "origin/capture.h"

#include "origin/notes.h"
#include "origin/recovery.h"
#include "origin/status.h"
#include "origin/stream/live_writer.h"
#include "origin/stream_end.h"
#include "origin/swap/demotion.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;

class Capture {
 public:
  Capture(const OriginContext& origin, Source& source, const CaptureOutput& output, const SinkPast& past,
          std::stop_token stop)
      : origin_(origin),
        source_(source),
        output_(output),
        live_(output.live),
        past_(past),
        notes_(origin.folder),
        stop_(std::move(stop)) {}

  void run() {
    live_.stop = stop_;
    Backoff backoff(2s);
    do {
      try {
        connect_and_read();
      } catch (Error& trouble) {
        if (!output_.status.has_capture_trouble()) backoff.reset();
        live_.abort();
        if (!stop_.stop_requested()) report(trouble);
      }
    } while (rest(stop_, backoff.next()));
  }

 private:
  void report(Error& trouble) {
    if (trouble.kind() != ErrorKind::Halt) trouble.add_context("cannot read the source");
    output_.status.set_capture_trouble(trouble, trouble.kind() != ErrorKind::Unavailable);
  }

  void connect_and_read() {
    if (live_.has_begun()) {
      require_no_handover(origin_);
      live_.sync();
    }
    const std::unique_ptr<CaptureSession> session = source_.connect_for_capture(origin_, stop_);
    const EpochStart start{.source_identity = session->identity(), .dialect = source_.traits().dialect};
    if (!live_.has_begun()) {
      begin(*session, start);
    } else if (start.source_identity != live_.scheme().source_identity) {
      throw another_database_error(origin_.folder);
    } else if (notes_.is_torn_down()) {
      go_on_after_teardown(set_up(*session));
    }
    live_.sync();
    finish_takeover(origin_, *session, past_);
    if (const std::string gap = session->find_gap(live_.lane().source_position()); !gap.empty()) {
      throw gap_error(origin_.name, gap);
    }
    live_.follow_mask_key();
    live_.resume_following();
    live_.resume_cascades();
    session->capture(output_);
  }

  // An origin with no stream may be a promoted sink, may have lost its folder, or may be new.
  void begin(CaptureSession& session, const EpochStart& start) {
    if (take_over(origin_, live_, session, start, past_, stop_, [&] { return set_up(session); })) return;
    if (recover_from_children(origin_, output_, source_, session, start, stop_)) return;
    live_.begin_stream(start, set_up(session));
    notes_.forget_gaps();
  }

  SourcePosition set_up(CaptureSession& session) {
    const Rules rules = origin_.node.active_topology()->topology.node(origin_.name).rules;
    // A short wait is usual, and is not shown.
    Every remark(5s);
    remark.due();
    return session.set_up(rules, [&](const std::string& reason) {
      if (remark.due()) output_.status.set_capture_trouble(Error("{}", reason), false);
      if (!rest(stop_, 100ms)) throw Unavailable("interrupted");
    });
  }

  void go_on_after_teardown(const SourcePosition& position) {
    log::warning("going on from a new {}, so every sink loads its tables again", source_.traits().reservation_name);
    live_.lane().begin({.source_position = position});
    live_.put_event(live_.scheme().mark_all_stale());
    live_.commit(position);
    live_.sync();
    notes_.forget_gaps();
  }

  const OriginContext& origin_;
  Source& source_;
  const CaptureOutput& output_;
  LiveWriter& live_;
  const SinkPast& past_;
  const OriginNotes notes_;
  const std::stop_token stop_;
};

}  // namespace

void run_capture(const OriginContext& origin, Source& source, const CaptureOutput& output, const SinkPast& past,
                 const std::stop_token& stop) {
  Capture(origin, source, output, past, stop).run();
}

}  // namespace fanlog
