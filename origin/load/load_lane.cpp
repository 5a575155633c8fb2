#include "origin/load/load_lane.h"

#include <algorithm>
#include <map>
#include <utility>

#include "origin/stream/frame_output.h"
#include "scheme/rules/row_masker.h"
#include "scheme/rules/verbatim.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

// A sink has left a load when it neither asks for the table nor takes the lane for this long.
constexpr std::chrono::seconds kPatienceWithWorkingSink{5};
constexpr std::chrono::seconds kPatienceWithTroubledSink{600};
// A longer list of attempts would cost a sink more than the proof of a section of its own.
constexpr size_t kMostSharedAttempts = 24;

// Leaves each sink of `audience` only its own attempts. `askers` has the sink that made each.
std::map<SinkId, LoadStep> split_by_sink(LoadStep step, const std::vector<SinkId>& askers, const Audience& audience) {
  const std::vector<uint64_t> attempts = std::exchange(step.attempts, {});
  const std::vector<uint64_t> rows_expected = std::exchange(step.rows_expected_by_attempt, {});
  std::map<SinkId, LoadStep> steps;
  for (size_t i = 0; i < attempts.size(); ++i) {
    if (!std::binary_search(audience.begin(), audience.end(), askers[i])) continue;
    LoadStep& own = steps.try_emplace(askers[i], step).first->second;
    own.attempts.push_back(attempts[i]);
    if (i < rows_expected.size()) own.rows_expected_by_attempt.push_back(rows_expected[i]);
  }
  return steps;
}

LaneWriter::Output counting_output(const OriginContext& origin, uint64_t& total_bytes) {
  LaneWriter::Output output = queue_output(origin.node, origin.stream, origin.limits.lanes);
  output.take = [&total_bytes, append = std::move(output.take)](const Frame& frame) {
    total_bytes += frame.bytes().size();
    append(frame);
  };
  return output;
}

}  // namespace

LoadLane::LoadLane(LoadContext& context, LaneId id, const std::vector<LoadJob>& jobs)
    : context_(context),
      limits_(context.origin.limits),
      id_(id),
      addressees_(all_sinks(jobs)),
      writer_({.epoch = context.origin.epoch(), .lane = id, .addressees = addressees_},
              counting_output(context.origin, total_bytes_)),
      pace_(limits_.load_lead_frames, steady_now()),
      spool_(runtime().disk(), context.origin.folder / fmt::format("load-{}", id)) {
  for (const LoadJob& job : jobs) tables_.push_back(job.table);
}

void LoadLane::begin_table(const LoadJob& job, Routing::Views views) {
  job_ = &job;
  states_.reset();
  for (auto& [sink, taker] : takers_) taker.uninterested_since.reset();
  route_to(std::move(views));
}

// The rows were read for the columns and filters of that time. If those have changed in a way that matters, the sink
// starts again when its live lane gets there.
void LoadLane::resume(ParkedRead read) {
  std::erase_if(read.views,
                [&](const auto& view) { return !std::binary_search(audience_.begin(), audience_.end(), view.first); });
  route_to(std::move(read.views));
  // These views may be older than the scheme that `follow_sinks` has last compared the masks with.
  scheme_.reset();
  last_step_ = std::move(read.last_step);
  spool_ = std::move(read.spool);
}

void LoadLane::route_to(Routing::Views views) {
  if (views.empty()) throw ObsoleteLoad();
  views_ = std::move(views);
  router_ = std::make_unique<TableRouter>(views_);
  audience_.clear();
  for (const auto& [sink, view] : views_) audience_.push_back(sink);
  std::sort(audience_.begin(), audience_.end());
}

Audience LoadLane::end_table() {
  writer_.abort();
  spool_.clear();
  steps_sent_ = 0;
  last_step_.reset();
  return std::exchange(sent_to_, {});
}

void LoadLane::end() {
  if (writer_.next_frame() > 0) writer_.end_lane();
}

bool LoadLane::has_lost_interest(SinkId sink, const SinkStates& states, const std::vector<uint64_t>& attempts) {
  const auto found = states.find(sink);
  Taker& taker = takers_[sink];
  // Whether a sink has left the topology is for its view to say.
  if (found == states.end()) return false;
  const SinkState& state = found->second;
  const auto lane = state.lanes.find(id_);
  if (lane != state.lanes.end()) taker.applied = std::max(taker.applied, lane->second);
  const auto is_served_here = [&](uint64_t attempt) {
    return std::binary_search(attempts.begin(), attempts.end(), attempt);
  };
  if (!state.is_reachable || lane != state.lanes.end() ||
      std::any_of(state.attempts.begin(), state.attempts.end(), is_served_here)) {
    taker.uninterested_since.reset();
    return false;
  }
  if (!taker.uninterested_since) taker.uninterested_since = steady_now();
  return steady_now() >
         *taker.uninterested_since + (state.is_working ? kPatienceWithWorkingSink : kPatienceWithTroubledSink);
}

void LoadLane::follow_sinks() {
  std::shared_ptr<const SinkStates> states = context_.sinks.states();
  if (states == std::exchange(states_, states)) return;
  Audience wanting = context_.planner.still_asking(*job_);
  if (auto scheme = context_.origin.live.committed_scheme(); scheme != std::exchange(scheme_, scheme)) {
    const Routing::Views flowing = context_.sinks.flowing_views(job_->table, wanting);
    wanting.clear();
    // A sink whose masks have changed starts again when it gets there, and must not get rows under the old ones
    // meanwhile.
    std::map<SinkId, std::string_view> masks;
    for (const auto& [sink, view] : views_) masks[sink] = view->mask_identity;
    for (const auto& [sink, view] : flowing) {
      if (masks[sink] == view->mask_identity) wanting.push_back(sink);
    }
    std::sort(wanting.begin(), wanting.end());
  }
  std::vector<uint64_t> attempts = job_->attempts;
  std::sort(attempts.begin(), attempts.end());
  Routing::Views views = views_;
  std::erase_if(views, [&](const auto& view) {
    return !std::binary_search(wanting.begin(), wanting.end(), view.first) ||
           has_lost_interest(view.first, *states, attempts);
  });
  if (views.size() != views_.size()) route_to(std::move(views));

  LanePace::Sinks sinks{.slowest = kNoFrame};
  for (const SinkId sink : audience_) {
    sinks.fastest = std::max(sinks.fastest, takers_[sink].applied);
    sinks.slowest = std::min(sinks.slowest, takers_[sink].applied);
    if (states->contains(sink)) sinks.smallest_queue = std::min(sinks.smallest_queue, states->at(sink).smallest_queue);
  }
  pace_.note_sinks(sinks, steady_now());
}

bool LoadLane::announce() {
  if (writer_.next_frame() > 0) return false;
  writer_.begin({});
  writer_.put_event(LoadStep{.lane_tables = tables_}, addressees_);
  writer_.commit({});
  return true;
}

bool LoadLane::send_spooled_step() {
  if (spool_.empty() || !has_room() || !pace_.takes_step()) return false;
  const bool is_binary = spool_.is_next_binary();
  std::string rows;
  LoadStep step = spool_.take_step(rows);
  writer_.begin({});
  std::vector<Cell> row;
  for (ByteReader reader(rows); !reader.done();) {
    if (is_binary) {
      writer_.put_binary(job_->table, audience_, StepSpool::take_binary_rows(reader));
    } else {
      StepSpool::take_row(reader, row);
      router_->route(Operation::Insert, {}, row, writer_);
    }
  }
  write_step(std::move(step));
  return true;
}

void LoadLane::begin_step() {
  is_step_spooled_ = !is_ready_for_direct_step();
  if (!is_step_spooled_) writer_.begin({});
}

void LoadLane::put_row(const std::vector<Cell>& row) {
  if (is_step_spooled_) return spool_.add_row(row);
  router_->route(Operation::Insert, {}, row, writer_);
}

// Binary rows bypass the router, so all sinks must get the very same rows, untouched by any rule.
std::vector<ColumnId> LoadLane::binary_columns() const {
  const bool has_old_nodes = context_.origin.node.frame_format(context_.origin.stream) == kOldestFrameFormat;
  const bool is_verbatim =
      std::all_of(views_.begin(), views_.end(), [](const auto& view) { return keeps_rows_verbatim(*view.second); });
  if (!job_->takes_binary || has_old_nodes || !is_verbatim || router_->routes().size() != 1) return {};
  return router_->routes().front().columns;
}

void LoadLane::put_binary_rows(const BinaryRows& rows) {
  if (is_step_spooled_) return spool_.add_binary_rows(rows);
  writer_.put_binary(job_->table, audience_, rows);
}

void LoadLane::end_step(const LoadStep& step) {
  if (is_step_spooled_) return spool_.end_step(step);
  write_step(step);
}

void LoadLane::send_failure(std::string failure, const SourcePosition& anchor) {
  writer_.abort();
  spool_.clear();
  writer_.begin({});
  write_step({.anchor = anchor, .failure = failure_for_sinks(views_, std::move(failure))});
}

// The token of a step in the key's order is all that its sinks need.
void LoadLane::leave_rest_for_later() {
  if (!last_step_ || !last_step_->resume_token.empty() || spool_.empty()) return;
  LoadStep step = *last_step_;
  step.rows_expected_by_attempt.clear();
  step.resume_token = context_.parked.park({job_->table, views_, step, spool_}, job_->attempts);
  writer_.begin({});
  write_step(std::move(step));
}

void LoadLane::write_step(LoadStep step) {
  if (steps_sent_ == 0) sent_to_ = audience_;
  step.table = job_->table;
  step.index = steps_sent_++;
  // The list grows with the number of sinks, and only those of the release 0.1.0 need it in every step.
  const bool has_old_nodes = context_.origin.node.frame_format(context_.origin.stream) == kOldestFrameFormat;
  step.attempts = step.index == 0 || has_old_nodes ? job_->attempts : std::vector<uint64_t>();
  if (step.attempts.size() > kMostSharedAttempts && !has_old_nodes) {
    writer_.put_own_steps(split_by_sink(step, job_->askers, audience_));
  } else {
    writer_.put_event(step, audience_);
  }
  writer_.commit({});
  pace_.note_sent(writer_.next_frame(), total_bytes_);
  last_step_ = std::move(step);
}

}  // namespace fanlog
