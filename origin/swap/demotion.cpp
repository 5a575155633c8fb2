#include "origin/swap/demotion.h"

#include "origin/requests.h"
#include "origin/stream/checkpoint.h"
#include "origin/stream/live_writer.h"
#include "support/log.h"

namespace fanlog {
namespace {

// Returns nothing unless the folder and the queue both end with the last frame of a swap.
std::optional<HandoverState> handover_state_in(const std::filesystem::path& folder, StreamQueue& queue) {
  const std::optional<FrameNumber> last = OriginNotes(folder).last_frame();
  if (!last) return std::nullopt;
  try {
    const std::optional<Checkpoint> checkpoint = load_checkpoint(checkpoint_in(folder));
    const std::optional<Frame> frame = queue.read(kLiveLane, *last)->next();
    if (!checkpoint || !frame || checkpoint->position != Position{frame->header().epoch, *last + 1})
      return std::nullopt;
    return HandoverState{checkpoint->scheme.catalog.as_change(), checkpoint->scheme.document, header_after(*frame)};
  } catch (const Error& damage) {
    log::warning("{}", damage.what());
    return std::nullopt;
  }
}

}  // namespace

ControlReply Demotion::answer(const ControlRequest& request) {
  using Kind = ControlRequest::Kind;
  const Kind kind = request.kind;
  if (origin_.live.committed_scheme()->document.empty()) {
    return kind == Kind::Reopen ? ControlReply() : ControlReply{.error = "it has not begun to capture"};
  }
  if (kind == Kind::Close) {
    if (const auto last = notes_.last_frame()) return {.epoch = origin_.epoch(), .frame = *last};
  }
  const bool takes_inventory = !request.sink.empty();
  ControlReply reply = slow_.answer(request.id, [this, kind, takes_inventory](const std::stop_token& stop) {
    if (kind == Kind::Examine) return examine(takes_inventory, stop);
    return kind == Kind::Close ? close(stop) : reopen(stop);
  });
  if (kind != Kind::Close || reply.pending || !reply.error.empty()) return reply;
  // The source is closed, so the coordinator can order the last frame.
  origin_.queue.signals().wake();
  return requests_.ask(request);
}

std::unique_ptr<DemotionSession> Demotion::connect(const std::stop_token& stop) {
  std::unique_ptr<DemotionSession> session = source_.connect_for_demotion(stop);
  if (!session) throw Error("its kind of source cannot take part in a role swap");
  return session;
}

ControlReply Demotion::examine(bool takes_inventory, const std::stop_token& stop) {
  const std::unique_ptr<DemotionSession> session = connect(stop);
  ControlReply reply{.epoch = origin_.epoch()};
  try {
    std::optional<SourcePosition> stream_end;
    if (const std::optional<FrameNumber> last = notes_.last_frame()) {
      const std::optional<Frame> frame = origin_.queue.read(kLiveLane, *last)->next();
      if (!frame) throw Error("its queue lacks the stream's last frame");
      reply.frame = *last;
      stream_end = frame->header().source_position;
    }
    reply.lines = session->examine(stream_end);
    if (takes_inventory) reply.event = session->inventory(origin_.live.committed_scheme()->catalog);
  } catch (const Error& refusal) {
    reply = {.error = refusal.what(), .epoch = reply.epoch};
  }
  return reply;
}

ControlReply Demotion::close(const std::stop_token& stop) {
  const std::unique_ptr<DemotionSession> session = connect(stop);
  notes_.set_closed(true);
  // The proposals of sinks that are being applied must come before the last frame, and later ones see the note.
  { const std::lock_guard after_writes(writing_turn_); }
  session->close_to_writes();
  return {};
}

ControlReply Demotion::reopen(const std::stop_token& stop) {
  if (!notes_.is_closed()) return {};
  const std::unique_ptr<DemotionSession> session = connect(stop);
  const std::lock_guard no_handover(mutex_);
  notes_.set_last_frame(std::nullopt);
  session->open_to_writes();
  notes_.set_closed(false);
  log::info("the role swap is called off, and the source takes writes again");
  return {.lines = {fmt::format("The swap is called off, and the source of {} takes writes again.", origin_.name)}};
}

void Demotion::hand_over(const ControlRequest& request, LiveWriter& live) {
  const std::lock_guard no_reopening(mutex_);
  if (!notes_.is_closed()) return;
  if (live.scheme().is_catalog_stale) return requests_.retry(request.id);
  live.abort();
  const FrameNumber last = live.lane().mark();
  live.save();
  notes_.set_last_frame(last);
  require_no_handover(origin_);
}

void require_no_handover(const OriginContext& origin) {
  if (!OriginNotes(origin.folder).last_frame()) return;
  throw Halt(Remedy("If `fanlog promote` was interrupted, run it again; or call the swap off with `fanlog promote {}`",
                    origin.name),
             "the source is read-only, and capture has ended for a role swap");
}

// The teardown comes last, so a start that is cut short does all of this again.
void step_down(StandbySession& database, const std::filesystem::path& folder, StreamQueue& queue,
               const std::function<void(const HandoverState&)>& join) {
  if (!database.was_source()) return;
  database.seize();
  const OriginNotes notes(folder);
  std::optional<HandoverState> handover = handover_state_in(folder, queue);
  if (handover && database.was_written_after(handover->next.source_position)) {
    log::error("the database was written after it had stopped being the source, and the stream lacks those changes");
    handover.reset();
  }
  // Only the source's log shows whether anything was written after the last frame, so the answer is stored before that
  // log is released.
  if (!handover) notes.set_last_frame(std::nullopt);
  database.release_log();
  if (handover) join(*handover);
  notes.set_last_frame(std::nullopt);
  notes.set_closed(false);
  database.tear_down();
  log::info("this database is no longer a source, and stays read-only for applications");
}

}  // namespace fanlog
