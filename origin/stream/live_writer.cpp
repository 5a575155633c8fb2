#include "origin/stream/live_writer.h"

#include "origin/cascade/cascade_tracker.h"
#include "origin/stream/checkpoint.h"
#include "origin/stream/frame_output.h"
#include "scheme/frames/epoch.h"
#include "scheme/handover_state.h"
#include "scheme/rules/mask_key.h"
#include "support/log.h"
#include "support/runtime/disk_full.h"
#include "support/runtime/file_system.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr std::chrono::seconds kTimeBetweenCheckpoints{2};
constexpr std::chrono::milliseconds kPauseForRoom{50};

}  // namespace

LiveWriter::LiveWriter(Node& node, std::string stream, const std::filesystem::path& folder, const OriginLimits& limits,
                       ChangeText change_text, NativeMasker mask_native)
    : node_(node),
      stream_(std::move(stream)),
      queue_(node.queue(stream_)),
      checkpoint_path_(checkpoint_in(folder)),
      checkpoint_room_(checkpoint_path_),
      recovery_path_(folder / "recovering"),
      limits_(limits),
      view_(folder / "scheme.history", std::move(change_text)),
      mask_native_(std::move(mask_native)),
      mask_key_(std::make_shared<const MaskKey>(node.key())),
      routing_(stream_),
      follower_(folder / "follow", view_.follow_, queue_.signals().troubles(),
                {.router = [this](TableId table) -> TableRouter& { return router(table); },
                 .pace = [this] { await_room_in_transaction(); }}),
      cascades_(std::make_shared<CascadeTracker>(*this, folder / "cascades", view_.cascades_,
                                                 queue_.signals().troubles(),
                                                 [this] { await_room_in_transaction(); })) {
  if (runtime().disk().open(recovery_path_)) queue_.start_over();
  std::optional<Frame> newest = queue_.newest(kLiveLane);
  // A promoted node's queue holds the frames that it got as a sink, until the checkpoint of its fork is saved.
  if (newest && promoted_at() != 0 &&
      promotions_before(load_checkpoint(checkpoint_path_).value_or(Checkpoint()).position.epoch) <
          promotions_before(promoted_at())) {
    newest.reset();
  }
  const SecretKey key = node.key();
  // A frame is deleted or archived only once it is released, and so has no event that the checkpoint lacks.
  adopt(newest ? recover_scheme(checkpoint_path_, queue_, queue_.first_unarchived(), &key) : StreamScheme());
  if (newest) view_.history_.load(newest->header().number + 1);
  newest ? follower_.recover(newest->header().number + 1, scheme_) : follower_.start_over();
  newest ? cascades_->recover(newest->header().number + 1) : cascades_->start_over();
  if (newest) open_lane(header_after(*newest));
}

// A sink joins only once the origin has heard from it and from the nodes above it, and an old node then keeps the lane
// in format 1. So no old node holds a position in a lane that is new, or that ends in a later format.
void LiveWriter::open_lane(FrameHeader next) {
  node_.await_unheard_nodes(stream_, next.format_1_from != next.number);
  LaneWriter::Output output = queue_output(node_, stream_, limits_.lanes, [this] { return synced_by_; });
  output.take = [this, append = std::move(output.take)](const Frame& frame) {
    follower_.sync_commits();
    cascades_->sync_commits();
    append(frame);
  };
  lane_.emplace(std::move(next), std::move(output));
}

void LiveWriter::begin_stream(EpochStart start, const SourcePosition& source_position) {
  if (!lane_) {
    if (queue_.state(kLiveLane)) queue_.start_over();
    end_recovery();
    // The new stream's epoch keeps the count of promotions. Otherwise the keys of earlier origins would be valid for
    // its frames.
    const Epoch epoch = promoted_at() - stream_part(promoted_at()) + first_epoch().value();
    open_lane({.epoch = epoch, .source_position = source_position});
  }
  lane_->begin({.source_position = source_position});
  start.signing_key = node_.key().public_key();
  put_event(start);
  put_event(Activation{node_.active_topology()->document});
  commit(source_position);
}

void LiveWriter::set_recovering() {
  if (recovering_) return;
  runtime().disk().replace_file(recovery_path_, "");
  queue_.start_over();
  recovering_ = true;
}

void LiveWriter::end_recovery() {
  if (!runtime().disk().open(recovery_path_)) return;
  runtime().disk().remove(recovery_path_);
  runtime().disk().sync_folder(recovery_path_.parent_path());
}

void LiveWriter::fork(StreamScheme scheme, FrameHeader next, Epoch epoch, EpochStart start,
                      const std::vector<Event>& events, const SourcePosition& position) {
  start.fork = {next.epoch, next.number};
  start.signing_key = node_.key().public_key();
  if (std::exchange(next.epoch, epoch) != epoch) next.epoch_first = next.number;
  // A failure ends the process, because a fork that is half done would leave a lane in memory that looks as if it had
  // begun.
  log::or_die([&] {
    follower_.start_over();
    cascades_->start_over();
    adopt(std::move(scheme));
    open_lane(std::move(next));
    lane_->begin({.source_position = position});
    put_event(start);
    for (const Event& event : events) put_event(event);
    commit(position);
    save();
    end_recovery();
  });
}

void LiveWriter::adopt(StreamScheme scheme) {
  scheme_ = std::move(scheme);
  scheme_.mask_key = mask_key_;
  scheme_uncommitted_ = false;
  pace_ = FleetPace(scheme_.topology, stream_);
  view_.set_committed_scheme(std::make_shared<const StreamScheme>(scheme_));
}

Routing& LiveWriter::routing() {
  if (routed_generation_ == generation_) return routing_;
  follower_.forget_routers();
  routing_.update(scheme_);
  routed_generation_ = generation_;
  return routing_;
}

TableRouter& LiveWriter::router(TableId table) {
  TableRouter& router = routing().router(table);
  if (router.is_observed() || !follower_.observes(table)) return router;
  router.set_observer([this, table](Operation operation, auto before, auto after, RouteOutput& out) {
    follower_.change(table, lane_->open_commit().transaction, operation, before, after, out);
  });
  return router;
}

void LiveWriter::settle_following() {
  if (!follower_.is_unsettled()) return;
  // This must not end the routers' lives in the middle of the follower's work.
  routing();
  follower_.settle(*lane_);
}

void LiveWriter::put_reloads(const Follower::Reloads& reloads) {
  for (const auto& [sinks, reload] : reloads) put_event(reload, sinks);
}

void LiveWriter::announce_reloads(const Follower::Reloads& reloads) {
  const SourcePosition position = lane_->source_position();
  lane_->begin({.source_position = position});
  put_reloads(reloads);
  commit(position);
}

void LiveWriter::resume_following() {
  follower_.set_stop(stop);
  if (!follower_.is_concerned_by(scheme_)) return;
  const Follower::Reloads reloads = follower_.take_scheme(scheme_, routing().following_views(), {});
  if (!reloads.empty())
    log::warning("the origin lacks the rows of some tables for `follow`, so sinks load those again");
  announce_reloads(reloads);
}

void LiveWriter::resume_cascades() {
  cascades_->set_stop(stop);
  if (!cascades_->is_concerned_by(scheme_.catalog)) return;
  const SourcePosition position = lane_->source_position();
  lane_->begin({.source_position = position});
  cascades_->take_scheme(scheme_.catalog, routing(), {});
  commit(position);
}

bool LiveWriter::catch_up_index(IndexCatchUp& progress) {
  const bool is_done = follower_.catch_up(progress);
  // The rows beneath a table that wakes count as the marker's own, which places them for loads.
  lane_->begin(last_commit_);
  commit(SourcePosition(lane_->source_position()));
  lane_->mark_soon();
  return is_done;
}

void LiveWriter::rebuild_index(IndexId index) { announce_reloads(follower_.rebuild(index)); }

// The queue can only delete what a sync has released.
void LiveWriter::await_room_in_transaction() {
  for (; !queue_.has_room(kLiveLane); await_room()) sync_what_fits();
}

void LiveWriter::put_event(const Event& event, const Audience& audience) {
  // A receipt comes after all the rows of its transaction, and so after those that follow them.
  if (StreamScheme::is_changed_by(event) || std::holds_alternative<Receipts>(event)) settle_following();
  const std::vector<AddressedEvent> versions =
      masked_versions(event, audience, scheme_, stream_, mask_native_, node_.key());
  if (versions.empty()) lane_->put_event(event, audience);
  for (const AddressedEvent& version : versions) lane_->put_event(version.event, version.audience);
  const auto* audit = std::get_if<AuditResult>(&event);
  if (audit != nullptr && (!audit->rows.empty() || audit->too_many_rows)) cascades_->distrust(audit->table);
  if (std::holds_alternative<FullScheme>(event) || std::holds_alternative<Activation>(event)) ++view_.fresh_starts_;
  if (!StreamScheme::is_changed_by(event)) return;
  scheme_.apply(event);
  changed_at_ = lane_->next_frame() - 1;
  if (!std::exchange(scheme_uncommitted_, true)) before_change_ = view_.committed_scheme();
  ++generation_;
  const CatalogChange none;
  const auto* scheme_change = std::get_if<SchemeChange>(&event);
  const CatalogChange& change = scheme_change != nullptr ? scheme_change->change : none;
  if (cascades_->is_concerned_by(scheme_.catalog)) cascades_->take_scheme(scheme_.catalog, routing(), change);
  if (!follower_.is_concerned_by(scheme_)) return;
  put_reloads(follower_.take_scheme(scheme_, routing().following_views(), change.rewritten));
}

void LiveWriter::commit(const SourcePosition& end) {
  settle_following();
  const std::shared_ptr<const StreamScheme> before = scheme_uncommitted_ ? view_.committed_scheme() : nullptr;
  if (before) adopt(std::move(scheme_));
  last_commit_ = lane_->open_commit();
  // The order matters: an index for `follow` is not read while its table waits for one of the others.
  cascades_->commit(lane_->next_frame());
  follower_.commit(lane_->next_frame());
  lane_->commit(end);
  if (before) view_.history_.note(*before, scheme_, lane_->next_frame());
}

void LiveWriter::abort() {
  if (!lane_) return;
  follower_.abort();
  cascades_->abort();
  lane_->abort();
  lane_->void_all_early();
  if (!scheme_uncommitted_) return;
  adopt(*view_.committed_scheme());
  ++generation_;
}

void LiveWriter::announce(const Event& event, const Audience& audience) {
  const SourcePosition position = lane_->source_position();
  lane_->begin({.source_position = position});
  put_event(event, audience);
  commit(position);
}

void LiveWriter::follow_mask_key() {
  if (auto key = std::make_shared<const MaskKey>(node_.key()); key->id() != mask_key_->id()) {
    mask_key_ = std::move(key);
    adopt(scheme_);
    ++generation_;
  }
  const std::vector<AddressedEvent> events = events_for_new_mask_key(scheme_, stream_);
  if (events.size() > 1 && (!scheme_.mask_key_id.empty() || promoted_at() != 0)) {
    log::warning(
        "the origin's key is not the one that made the sinks' hashes, so tables with hashed columns load again");
  }
  for (const AddressedEvent& next : events) announce(next.event, next.audience);
}

std::chrono::milliseconds LiveWriter::bundle_interval() {
  if (pace_.sinks() <= FleetPace::kFewSinks || !lane_->has_bundle()) return {};
  return pace_.interval(lane_->count_bundled_sinks(pace_.sinks() - FleetPace::kFewSinks));
}

std::chrono::milliseconds LiveWriter::bundle_wait() {
  if (!paced_at_) return {};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(*paced_at_ + bundle_interval() - steady_now());
  return std::max(left, std::chrono::milliseconds::zero());
}

void LiveWriter::require_no_fence() const {
  if (const std::optional<Fence> fence = queue_.signals().fence()) throw Halt("{}", fence->message);
}

// The caller must sync next.
void LiveWriter::flush() {
  require_no_fence();
  // An old node cannot start until there is a frame that it reads, so a step back does not wait for a change.
  const bool steps_back = lane_->ends_in_later_format() && node_.frame_format(stream_) == kOldestFrameFormat;
  if (steps_back) lane_->mark_soon();
  if (bundle_interval().count() > 0) paced_at_ = steady_now();
  synced_by_ = SyncedBy::Caller;
  lane_->flush();
  synced_by_ = SyncedBy::Queue;
}

// Returns false if some frames are not on the disk yet.
bool LiveWriter::sync_queue() {
  require_no_fence();
  bool is_all_synced = false;
  log::or_die([&] { is_all_synced = queue_.sync(kLiveLane); });
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  // Another thread may have written one of those frames since.
  if (!newest || (!is_all_synced && newest->header().number >= queue_.state(kLiveLane)->synced)) return false;
  synced_position_ = newest->header().source_position;
  follower_.forget_before(newest->header().number + 1);
  cascades_->forget_before(newest->header().number + 1);
  checkpoint(newest->header());
  checkpoint_room_.take_back();
  return is_all_synced;
}

void LiveWriter::await_room() const {
  if (!rest(stop, kPauseForRoom)) throw Unavailable("interrupted");
}

SourcePosition LiveWriter::sync() {
  flush();
  while (!sync_queue()) await_room();
  return synced_position_;
}

SourcePosition LiveWriter::sync_what_fits() {
  flush();
  return sync_written();
}

SourcePosition LiveWriter::sync_written() {
  sync_queue();
  return synced_position_;
}

void LiveWriter::save() {
  for (sync();; await_room()) {
    try {
      return write_checkpoint(queue_.newest(kLiveLane).value().header());
    } catch (const DiskFull& full) {
      log::debug("{}", full.what());
    }
  }
}

void LiveWriter::write_checkpoint(const FrameHeader& newest) {
  on_checkpoint(newest.number + 1, checkpoint_room_.save(checkpoint_path_, scheme_, {newest.epoch, newest.number + 1}));
  saved_generation_ = generation_;
  saved_total_bytes_ = newest.total_bytes;
  saved_at_ = steady_now();
}

// The queue keeps every frame whose events the checkpoint lacks. `newest` is synced, and later frames may exist only in
// memory.
void LiveWriter::checkpoint(const FrameHeader& newest) try {
  if (newest.number < changed_at_) return;
  const bool is_within_change = before_change_ && newest.is_continued() && newest.first_piece <= changed_at_;
  is_within_change ? checkpoint_within_change(newest) : checkpoint_between_changes(newest);
} catch (const DiskFull& full) {
  // The frames stay until a later try succeeds, and the queue says that it is full.
  log::debug("{}", full.what());
}

bool LiveWriter::is_checkpoint_due() const {
  return steady_now() - saved_at_ >= kTimeBetweenCheckpoints || !queue_.has_room(kLiveLane);
}

void LiveWriter::checkpoint_between_changes(const FrameHeader& newest) {
  if ((saved_generation_ != generation_ && is_checkpoint_due()) ||
      newest.total_bytes - saved_total_bytes_ >= limits_.bytes_between_checkpoints) {
    write_checkpoint(newest);
    view_.history_.save();
  }
  if (saved_generation_ == generation_) queue_.release(kLiveLane, newest.number + 1);
}

// A migration may create a table and fill it with more than the disk holds, so even the frames of a transaction that
// has changed the scheme must be released. Both of its outcomes are saved first. The frame that tells which of them
// holds is kept until the next ordinary checkpoint, as this leaves `saved_generation_` behind.
void LiveWriter::checkpoint_within_change(const FrameHeader& newest) {
  if (saved_uncommitted_generation_ != generation_) {
    if (!is_checkpoint_due()) return;
    checkpoint_room_.save(checkpoint_path_, *before_change_, {newest.epoch, newest.first_piece});
    checkpoint_room_.save(uncommitted_checkpoint_of(checkpoint_path_), scheme_, {newest.epoch, newest.number + 1});
    saved_uncommitted_generation_ = generation_;
    saved_at_ = steady_now();
  }
  queue_.release(kLiveLane, newest.number + 1);
}

}  // namespace fanlog
