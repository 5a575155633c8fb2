#include "origin/postgres/origin.h"

#include <thread>

#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/continuity.h"
#include "origin/postgres/coordinator.h"
#include "origin/postgres/loader.h"
#include "origin/postgres/lost_folder.h"
#include "origin/postgres/promotion/demote.h"
#include "origin/postgres/promotion/promote.h"
#include "origin/postgres/wal/synchronous.h"
#include "origin/postgres/wal/wal_reader.h"
#include "support/log.h"
#include "support/pacing.h"
#include "support/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Job = OriginStatus::Job;

class Capture {
 public:
  Capture(OriginShared& shared, const SinkPast& past, std::stop_token stop)
      : shared_(shared), past_(past), live_(shared.live), notes_(shared.folder), stop_(std::move(stop)) {}

  void run() {
    Backoff backoff(2s);
    do {
      try {
        connect_and_read();
      } catch (const Error& trouble) {
        if (shared_.status.is_capturing()) backoff.reset();
        live_.abort();
        if (!stop_.stop_requested()) report(trouble);
      }
    } while (rest(stop_, backoff.next()));
  }

 private:
  void report(const Error& trouble) {
    if (dynamic_cast<const Halt*>(&trouble) != nullptr)
      return shared_.status.set_trouble(Job::Capture, trouble.what(), true);
    const auto* refusal = dynamic_cast<const pg::SqlError*>(&trouble);
    const bool passes =
        dynamic_cast<const Unavailable*>(&trouble) != nullptr || (refusal != nullptr && refusal->sqlstate() == "55006");
    shared_.status.set_trouble(Job::Capture, fmt::format("cannot read the source: {}", trouble.what()), !passes);
  }

  void connect_and_read() {
    if (live_.has_begun()) {
      require_no_handover(shared_);
      live_.sync();
    }
    shared_.server.choose(shared_.options(stop_));
    pg::Connection source = shared_.connect(stop_);
    if (const auto found = obstacles(source, shared_.slot, shared_.name); !found.empty())
      throw Error("{}", join(found, "; "));
    if (!try_lock_origin(source, shared_.slot)) throw Unavailable("another process is reading it as {}", shared_.name);
    const std::string identity = source_identity(source);
    // After pg_upgrade the database counts as another, but the application's updates cannot wait for that to be
    // settled.
    if (const catalog::Publication publication(shared_.slot); publication.exists(source)) {
      prepare(source);
      publication.publish_generated_columns(source);
    }
    if (!live_.has_begun()) {
      begin(source, identity);
    } else if (identity != live_.scheme().source_identity) {
      throw Error(
          "it is another database than the one that this stream came from. Point `source` back at that one; or, to "
          "start a new stream, stop the origin, delete {} and run `fanlog reload '*'` once it runs again",
          (shared_.folder / "streams").string());
    } else if (notes_.is_torn_down()) {
      go_on_from_new_slot(set_up(source));
    }
    live_.sync();
    finish_takeover(shared_, source, past_, stop_);
    const std::string gap =
        shared_.server.follow(source, to_lsn(live_.lane().source_position()), shared_.options(stop_));
    if (!gap.empty()) {
      throw Error(
          "{}, so changes may be missing. Stop the origin, run `fanlog teardown {}` and start it: every sink "
          "then loads its tables again",
          gap, shared_.name);
    }
    try {
      WalReader(shared_, source, stop_).run();
    } catch (const ForkedLog& fork) {
      notes_.set_fork(fork.what());
      throw;
    }
  }

  void begin(pg::Connection& source, const std::string& identity) {
    if (take_over(shared_, source, past_, stop_, [&] { return set_up(source); })) return;
    if (recover_from_children(shared_, source, stop_)) return;
    live_.begin_stream(identity, set_up(source));
    notes_.forget_gaps();
  }

  void prepare(pg::Connection& source) {
    const bool polls = prepare_capture(source, shared_.name, shared_.ddl);
    if (shared_.polls.exchange(polls) != polls && polls) log::info("following DDL by polling the source's catalog");
  }

  // Returns the slot's position.
  SourcePosition set_up(pg::Connection& source) {
    prepare(source);
    const Rules rules = shared_.node.active_topology()->topology.node(shared_.name).rules;
    Every remark(5s);
    remark.due();
    set_up_source(source, shared_.slot, rules, shared_.polls, [&](const std::string& reason) {
      if (remark.due()) shared_.status.set_trouble(Job::Capture, reason, false);
      if (!rest(stop_, 100ms)) throw Unavailable("interrupted");
    });
    notes_.set_publication_version(publication_version(source, shared_.slot));
    shared_.server.forget_history();
    return to_source_position(find_slot(source, shared_.slot).value_or(Slot()).confirmed);
  }

  void go_on_from_new_slot(const SourcePosition& position) {
    log::warning("going on from a new slot, so every sink loads its tables again");
    live_.lane().begin({.source_position = position});
    live_.put_event(live_.scheme().mark_all_stale());
    live_.commit(position);
    live_.sync();
    notes_.forget_gaps();
  }

  OriginShared& shared_;
  const SinkPast& past_;
  LiveWriter& live_;
  SourceNotes notes_;
  std::stop_token stop_;
};

ControlReply answer(OriginShared& shared, SlowRequests& slow, const ControlRequest& request) {
  using Kind = ControlRequest::Kind;
  if (request.kind == Kind::Examine || request.kind == Kind::Close || request.kind == Kind::Reopen) {
    return answer_swap_request(shared, slow, request);
  }
  if (request.kind == ControlRequest::Kind::Preview) {
    try {
      return preview(request.document, shared.stream, *shared.live.committed_scheme());
    } catch (const Error& malformed) {
      return {.error = malformed.what()};
    }
  }
  if (request.kind == ControlRequest::Kind::Describe) {
    const std::shared_ptr<const StreamScheme> scheme = shared.live.committed_scheme();
    return {.event = encode_event(FullScheme{scheme->catalog.restate(), scheme->document})};
  }
  if (request.kind == ControlRequest::Kind::History) return {.history = shared.live.history().encode()};
  ControlReply reply = shared.requests.ask(request);
  if (reply.pending) shared.queue.wake();
  return reply;
}

}  // namespace

struct PostgresOrigin::State {
  OriginShared shared;
  SinkPast past;
  SlowRequests slow;
  std::jthread capture;
  std::jthread coordinator;
};

PostgresOrigin::PostgresOrigin(Node& node, const std::string& name, const std::string& url, DdlCapture ddl,
                               const std::filesystem::path& folder, SinkPast past)
    : state_(new State{.shared = OriginShared(node, name, url, ddl, folder), .past = std::move(past)}) {
  OriginShared& shared = state_->shared;
  end_unfinished_lanes(shared);
  shared.live.on_checkpoint = [&shared](FrameNumber frame, const std::string& checkpoint) {
    leave_checkpoint_copy(shared, frame, checkpoint);
  };
  node.on_request([this, &shared](const ControlRequest& request) { return answer(shared, state_->slow, request); });
  state_->capture = std::jthread([this, &shared](const std::stop_token& stop) {
    log::or_die([&] { Capture(shared, state_->past, stop).run(); });
  });
  state_->coordinator =
      std::jthread([&shared](const std::stop_token& stop) { log::or_die([&] { run_coordinator(shared, stop); }); });
}

PostgresOrigin::~PostgresOrigin() { state_->capture.request_stop(); }

void teardown_postgres_source(const std::string& name, const std::string& url, const std::filesystem::path& folder) {
  const std::string slot = slot_name(name);
  pg::Connection source(url, {.application_name = slot});
  // The server takes a moment to notice an origin that has just stopped.
  for (int tries = 0; !try_lock_origin(source, slot); ++tries) {
    if (tries == 20) throw Error("{} is running: stop it first", name);
    std::this_thread::sleep_for(100ms);
  }
  source.execute("set synchronous_commit = local");
  if (may_be_synchronous_standby(source, slot)) {
    log::warning(
        "the source's commits may wait for {} until it runs again or is taken out of synchronous_standby_names", slot);
  }
  tear_down_source(source, slot);
  if (!std::filesystem::exists(folder)) return;
  const SourceNotes notes(folder);
  notes.set_torn_down();
  notes.set_last_frame(std::nullopt);
  notes.set_closed(false);
}

}  // namespace fanlog
