#include "origin/postgres/origin.h"

#include <fstream>
#include <thread>

#include "origin/postgres/loader.h"
#include "origin/postgres/log_reader.h"
#include "origin/postgres/upkeep.h"
#include "support/log.h"
#include "support/pacing.h"
#include "support/text.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Job = OriginStatus::Job;

// Its presence is the operator's word that the stream may go on from a new slot.
std::filesystem::path teardown_note(const std::filesystem::path& folder) { return folder / "torn-down"; }

// Why the slot cannot give every change after the stream's end; empty if it can.
std::string gap_in_source(pg::Connection& source, const std::string& name, Lsn position) {
  const std::optional<Slot> slot = find_slot(source, name);
  if (!slot) return fmt::format("the slot {} is gone from the source", name);
  if (slot->is_lost) return fmt::format("the source has invalidated the slot {} (see max_slot_wal_keep_size)", name);
  if (slot->confirmed > position) {
    return fmt::format("the slot {} is at {}, beyond the queue's end at {}: it was recreated, or someone else read it",
                       name, lsn_text(slot->confirmed), lsn_text(position));
  }
  if (flushed_lsn(source) < position) return "the source's log ends before the queue's end: it was restored";
  if (!publication_is_whole(source, name)) return fmt::format("the publication {} was dropped or altered", name);
  return "";
}

class Capture {
 public:
  Capture(OriginShared& shared, std::filesystem::path folder, std::stop_token stop)
      : shared_(shared), live_(shared.live), folder_(std::move(folder)), stop_(std::move(stop)) {}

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
    const auto* refusal = dynamic_cast<const pg::SqlError*>(&trouble);
    const bool passes =
        dynamic_cast<const Unavailable*>(&trouble) != nullptr || (refusal != nullptr && refusal->sqlstate() == "55006");
    shared_.status.set_trouble(Job::Capture, fmt::format("cannot read the source: {}", trouble.what()), !passes);
  }

  void connect_and_read() {
    pg::Connection source = shared_.connect(stop_);
    if (const auto found = obstacles(source, shared_.slot); !found.empty()) throw Error("{}", join(found, "; "));
    if (!try_lock_origin(source, shared_.slot)) throw Unavailable("another process is reading it as {}", shared_.name);
    const std::string identity = source_identity(source);
    if (!live_.has_begun()) {
      live_.begin_stream(identity, set_up(source));
    } else if (identity != live_.scheme().source_identity) {
      throw Error(
          "it is another database than the one that this stream came from. Point `source` back at that one; or, to "
          "start a new stream, delete the folders of this origin and its relays and run `fanlog reload '*'`");
    } else if (std::filesystem::exists(teardown_note(folder_))) {
      go_on_from_new_slot(set_up(source));
    }
    live_.sync();
    std::filesystem::remove(teardown_note(folder_));
    const std::string gap = gap_in_source(source, shared_.slot, to_lsn(live_.lane().source_position()));
    if (!gap.empty()) {
      throw Error(
          "{}, so changes may be missing. Stop the origin, run `fanlog teardown {}` and start it: every sink "
          "then loads its tables again",
          gap, shared_.name);
    }
    LogReader(shared_, source, stop_).run();
  }

  // Returns the slot's position.
  std::string set_up(pg::Connection& source) {
    Every remark(5s);
    remark.due();
    set_up_source(source, shared_.slot, [&](const std::string& reason) {
      if (remark.due()) shared_.status.set_trouble(Job::Capture, reason, false);
      if (!rest(stop_, 100ms)) throw Unavailable("interrupted");
    });
    return to_source_position(find_slot(source, shared_.slot).value_or(Slot()).confirmed);
  }

  void go_on_from_new_slot(const std::string& position) {
    log::warning("going on from a new slot, so every sink loads its tables again");
    SchemeChange change{.raises_doubt = true};
    for (const auto& [id, definition] : live_.scheme().catalog.tables()) change.doubted.push_back(id);
    change.change.rewritten = change.doubted;
    live_.lane().begin({.source_position = position});
    live_.put_event(change);
    live_.commit(position);
  }

  OriginShared& shared_;
  LiveWriter& live_;
  std::filesystem::path folder_;
  std::stop_token stop_;
};

ControlReply answer(OriginShared& shared, const ControlRequest& request) {
  if (request.kind == ControlRequest::Kind::Preview) {
    try {
      return preview(request.document, shared.name, *shared.live.committed_scheme());
    } catch (const Error& malformed) {
      return {.error = malformed.what()};
    }
  }
  ControlReply reply = shared.requests.ask(request);
  if (reply.pending) shared.queue.wake();
  return reply;
}

}  // namespace

struct PostgresOrigin::State {
  OriginShared shared;
  std::jthread capture;
  std::jthread upkeep;
};

PostgresOrigin::PostgresOrigin(Node& node, const std::string& name, const std::string& url,
                               const std::filesystem::path& folder)
    : state_(new State{.shared = OriginShared(node, name, url, folder)}) {
  OriginShared& shared = state_->shared;
  end_unfinished_lanes(shared);
  node.on_request([&shared](const ControlRequest& request) { return answer(shared, request); });
  state_->capture = std::jthread(
      [&shared, folder](const std::stop_token& stop) { log::or_die([&] { Capture(shared, folder, stop).run(); }); });
  state_->upkeep =
      std::jthread([&shared](const std::stop_token& stop) { log::or_die([&] { run_upkeep(shared, stop); }); });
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
  tear_down_source(source, slot);
  if (std::filesystem::exists(folder) && !std::ofstream(teardown_note(folder)))
    throw_errno(teardown_note(folder).string());
}

}  // namespace fanlog
