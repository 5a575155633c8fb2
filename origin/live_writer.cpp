#include "origin/live_writer.h"

#include "origin/checkpoint.h"
#include "origin/frame_output.h"
#include "support/log.h"

namespace fanlog {
namespace {

// A start reads the queue from the checkpoint on, so this bounds its time.
constexpr uint64_t kBytesBetweenCheckpoints = uint64_t{128} << 20U;
constexpr std::chrono::seconds kTimeBetweenCheckpoints{2};

bool changes_scheme(const Event& event) {
  return std::holds_alternative<EpochStart>(event) || std::holds_alternative<Activation>(event) ||
         std::holds_alternative<SchemeChange>(event);
}

}  // namespace

LiveWriter::LiveWriter(Node& node, std::string stream, const std::filesystem::path& folder)
    : node_(node),
      stream_(std::move(stream)),
      queue_(node.queue(stream_)),
      checkpoint_path_(folder / "scheme.checkpoint"),
      routing_(stream_) {
  const std::optional<Frame> newest = queue_.newest(kLiveLane);
  adopt(newest ? recover_scheme(checkpoint_path_, queue_) : StreamScheme());
  if (newest) lane_.emplace(*newest, queue_output(node_, stream_));
}

void LiveWriter::begin_stream(const std::string& source_identity, const std::string& source_position) {
  if (!lane_)
    lane_.emplace(FrameHeader{.epoch = random_id(), .source_position = source_position}, queue_output(node_, stream_));
  lane_->begin({.source_position = source_position});
  put_event(EpochStart{.signing_key = node_.key().public_key(), .source_identity = source_identity});
  put_event(Activation{node_.governing()->document});
  commit(source_position);
}

std::shared_ptr<const StreamScheme> LiveWriter::committed_scheme() const {
  const std::lock_guard lock(mutex_);
  return committed_;
}

void LiveWriter::adopt(StreamScheme scheme) {
  scheme_ = std::move(scheme);
  scheme_uncommitted_ = false;
  auto copy = std::make_shared<const StreamScheme>(scheme_);
  const std::lock_guard lock(mutex_);
  committed_ = std::move(copy);
}

TableRouter& LiveWriter::router(TableId table) {
  if (routed_generation_ != generation_) routing_.update(scheme_);
  routed_generation_ = generation_;
  return routing_.router(table);
}

void LiveWriter::put_event(const Event& event, const Audience& audience) {
  lane_->put_event(event, audience);
  if (!changes_scheme(event)) return;
  scheme_.apply(event);
  scheme_uncommitted_ = true;
  ++generation_;
}

void LiveWriter::commit(std::string_view end) {
  if (scheme_uncommitted_) adopt(std::move(scheme_));
  lane_->commit(end);
}

void LiveWriter::abort() {
  if (!lane_) return;
  lane_->abort();
  lane_->void_all_early();
  if (!scheme_uncommitted_) return;
  adopt(*committed_scheme());
  ++generation_;
}

void LiveWriter::announce(const Event& event, const Audience& audience) {
  const std::string position = lane_->source_position();
  lane_->begin({.source_position = position});
  put_event(event, audience);
  commit(position);
}

std::string LiveWriter::sync() {
  lane_->flush();
  log::or_die([&] { queue_.sync(kLiveLane); });
  const Frame newest = queue_.newest(kLiveLane).value();
  if (!scheme_uncommitted_) checkpoint(newest.header());
  return newest.header().source_position;
}

// The queue keeps every frame whose events the checkpoint lacks.
void LiveWriter::checkpoint(const FrameHeader& newest) {
  const auto now = std::chrono::steady_clock::now();
  const bool stale = saved_generation_ != generation_;
  if ((stale && now - saved_at_ >= kTimeBetweenCheckpoints) ||
      newest.total_bytes - saved_total_bytes_ >= kBytesBetweenCheckpoints) {
    save_checkpoint(checkpoint_path_, scheme_, {newest.epoch, newest.number + 1});
    saved_generation_ = generation_;
    saved_total_bytes_ = newest.total_bytes;
    saved_at_ = now;
  }
  if (saved_generation_ == generation_) queue_.release(kLiveLane, newest.number + 1);
}

}  // namespace fanlog
