// A swap is decided by one signed topology. Before that it can be called off; after it the two nodes finish it by
// themselves. So a second call only has to look which side of that it is on.
#include <sys/stat.h>
#include <unistd.h>

#include "scheme/frames/epoch.h"
#include "support/runtime/file_system.h"
#include "support/text/text.h"
#include "support/text/units.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/client/promotion_client.h"
#include "tools/fanlog/client/swap_review.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/document.h"
#include "topology/names.h"
#include "topology/promotion.h"

namespace fanlog {
namespace {

using namespace std::chrono_literals;
using Kind = ControlRequest::Kind;
using Steady = std::chrono::steady_clock;

// After this long the swap is called off, so that the application can write again.
constexpr auto kLongestDrain = 30s;
constexpr auto kTimeToCallOff = 10s;

bool captures(const NodeReport* origin) {
  return origin != nullptr &&
         (origin->role.state == NodeState::Streaming || origin->role.state == NodeState::CatchingUp);
}

class Promotion {
 public:
  Promotion(const TopologyFile& file, const PromoteOptions& options)
      : file_(file), options_(options), sink_(options.sink), promotion_(file, options.sink, options.timeout) {}

  int run() {
    if (promotion_.running.find(sink_) == nullptr) {
      throw UsageError("the running topology has no node {}. `fanlog activate` adds it.", sink_);
    }
    if (promotion_.running.node(sink_).role == Role::Origin) return finish_earlier_call();
    require_promotable(promotion_.running, sink_);
    origin_ = promotion_.running.origin_of(promotion_.stream).name;
    require_swappable_databases();
    forced_ = options_.force && is_source_lost();
    if (options_.force && !forced_)
      remark("{} has its source, so the swap is a planned one and loses nothing.", origin_);
    require_file_as_running();
    const SwapReview review = examine();
    if (options_.sql) {
      for (const std::string& warning : review.warnings) remark("warning: {}", warning);
      fmt::print("{}", review.script.empty() ? "-- There is nothing to mend.\n" : review.script);
      return 0;
    }
    show_review(review, sink_);
    guard_roles(review);
    const std::string text = text_after_swap(forced_);
    const Topology wanted = parse_topology_file(text, file_.path, *file_.kinds).topology;
    show_plan(wanted);

    if (forced_) gather_newest_changes(promotion_, options_.dry_run);
    const Epoch epoch = epoch_after_promotion(promotion_.latest_epoch());
    const std::string document = sign_topology(promoted_version(promotion_.running, wanted, sink_, epoch, forced_),
                                               promotion_.client.operator_key());
    if (options_.dry_run) {
      say("Nothing was changed. Leave out --dry-run to promote {}.", sink_);
      return 0;
    }
    if (!forced_) drain();
    decide(document);
    write_file(text);
    promotion_.spread(document);
    await_capture(epoch);
    say_what_is_left();
    return 0;
  }

 private:
  // The URLs are not expanded, as this host need not have their variables. The two nodes refuse what those hide.
  void require_swappable_databases() const {
    for (const std::string& node : {origin_, sink_}) {
      const auto local = file_.local.find(node);
      if (local == file_.local.end() || swap_connector(local->second.database) != nullptr) continue;
      const std::string& url = local->second.database;
      throw UsageError("only a PostgreSQL target can become the source, and only in place of PostgreSQL. {} has {}.",
                       node,
                       node == origin_ ? "a " + source_connector(url).description.name + " source"
                                       : "a " + target_connector(url).description.name + " target");
    }
  }

  // --force also accepts roles that would be locked out. An operator who means only that must not lose commits because
  // capture happens to be interrupted, so a source that still answers is never given up.
  bool is_source_lost() {
    const NodeReport* origin = promotion_.first_report(origin_);
    if (origin == nullptr || captures(origin)) return origin == nullptr;
    ControlReply reply;
    try {
      const ControlRequest request{.kind = Kind::Examine, .id = random_id()};
      reply = promotion_.client.insist(origin_, request, promotion_.deadline).reply;
    } catch (const Error& silence) {
      throw Error("cannot tell whether the source of {0} is gone: {1} To give up its later commits, stop {0} first.",
                  origin_, silence.what());
    }
    promotion_.deadline = Steady::now() + options_.timeout;
    if (!reply.error.empty() && reply.epoch == 0) return true;
    if (reply.frame != 0) return false;
    throw Error(
        "{0} is not capturing, but its source still answers, and may hold commits that {1} lacks. See `fanlog status`, "
        "and try again once it captures. To give those commits up, stop {0} first.",
        origin_, sink_);
  }

  void guard_roles(const SwapReview& review) const {
    if (review.lockouts.empty() || options_.force || options_.ignore_roles) return;
    throw Error(
        "roles that write on the source would be locked out of {0}. Pipe `fanlog promote {0} --sql` to psql there, or "
        "accept that with --ignore-roles.",
        sink_);
  }

  // Throws unless the file matches the running topology. The sink's addresses may differ, because the operator may have
  // added one in order to reach it without its parent.
  void require_file_as_running() {
    NodeSpec& successor = promotion_.running.nodes.at(sink_);
    successor.address = file_.topology.node(sink_).address;
    successor.spare_addresses = file_.topology.node(sink_).spare_addresses;
    const std::vector<std::string> lines = differences(promotion_.running, file_.topology);
    if (lines.empty()) return;
    throw UsageError("the file differs from the running topology ({}). Undo that, or run `fanlog activate` first.",
                     lines.front());
  }

  std::string text_after_swap(bool forced) const {
    const std::filesystem::path folder = std::filesystem::canonical(file_.path).parent_path();
    if (!options_.dry_run && access(folder.c_str(), W_OK) != 0) {
      throw UsageError("cannot update the topology file, as this user may not write to {}.", folder.string());
    }
    return promoted_text(read_small_file(file_.path, kMaxTopologyFileBytes).value_or(""), file_, sink_, forced);
  }

  // Sinks with `privileges` copy them from the current source, and would lose them if the promoted sink has not
  // replicated them. So this refuses such a swap, or warns if it is forced.
  void guard_privileges() const {
    if (promotion_.running.node(sink_).rules.privileges) return;
    std::vector<std::string> followers = promotion_.running.sinks_of(promotion_.stream);
    std::erase_if(followers, [&](const std::string& name) { return !promotion_.running.node(name).rules.privileges; });
    if (followers.empty()) return;
    const std::string harm =
        fmt::format("{} would lose the grants, policies and row security that {} lacks", join(followers, ", "), sink_);
    if (forced_) return remark("warning: {}. Set them up on the new source.", harm);
    throw Error("{}. Set `privileges = true` on {}, and run `fanlog activate` first.", harm, sink_);
  }

  SwapReview examine() {
    if (!forced_ && promotion_.first_report(origin_) == nullptr) {
      throw Error("{} If its source is gone for good, add --force.", promotion_.client.explain_silence(origin_));
    }
    const NodeReport* successor = promotion_.first_report(sink_);
    if (successor == nullptr) {
      throw Error("{} If its parents are gone, give it an `address` and start it again.",
                  promotion_.client.explain_silence(sink_));
    }
    require_in_sync(*successor);
    // Rights are compared as they are once the sink has the latest GRANT.
    if (!forced_ && promotion_.running.node(sink_).rules.privileges && captures(promotion_.first_report(origin_))) {
      await_applied(promotion_.ask(origin_, {.kind = Kind::Barrier}));
    }
    const ControlReply fitness = promotion_.ask(sink_, {.kind = Kind::Examine, .sink = sink_});
    for (const std::string& line : fitness.lines) remark("warning: {}", line);
    guard_privileges();
    if (forced_) {
      return {.warnings = {fmt::format("without the source, roles and rights cannot be compared. Make sure that "
                                       "applications can log in to {}: a role that `privileges` made is NOLOGIN",
                                       sink_)}};
    }

    const NodeReport* origin = promotion_.first_report(origin_);
    const ControlReply reply =
        promotion_.client
            .insist(origin_, {.kind = Kind::Examine, .id = random_id(), .sink = sink_}, promotion_.deadline)
            .reply;
    has_handed_over_ = reply.frame != 0;
    if (!has_handed_over_ && !captures(origin)) {
      const std::string& reason = reply.error.empty() ? origin->role.error : reply.error;
      throw Error("{} is not capturing: {}. If its source is gone for good, add --force.", origin_,
                  reason.empty() ? "it is starting" : reason);
    }
    if (!reply.error.empty()) throw Error("{} refuses: {}", origin_, reply.error);
    for (const std::string& line : reply.lines) remark("warning: {}", line);
    return review_inventories(file_, sink_, reply.event, fitness.event);
  }

  void show_plan(const Topology& wanted) const {
    say("To make {} the origin of the stream {}:", sink_, promotion_.stream);
    if (forced_) {
      say("  fetch the newest changes that a reachable node holds, and give up any later ones of {}", origin_);
      say("  move the sequences of {} on by a margin", sink_);
      if (const uint64_t pending = promotion_.first_report(sink_)->role.writes.pending(); pending > 0) {
        say("  put the {} pending local commits of {} on top of those changes, and load their tables again", pending,
            sink_);
      }
    } else {
      say("  make the databases of {} and {} read-only, and end their sessions", sink_, origin_);
      say("  wait until {} has applied every change and sequence value", sink_);
    }
    say("  start capture on {}, and let its database take writes", sink_);
    for (const std::string& line : differences(promotion_.running, wanted)) say("  {}", line);
  }

  void await_applied(const ControlReply& mark) {
    promotion_.await(sink_, [&](const NodeReport& report) {
      require_in_sync(report);
      if (report.role.epoch == mark.epoch && report.role.position > mark.frame) return std::string();
      return fmt::format("has applied {} of {} frames", report.role.position, mark.frame + 1);
    });
  }

  // Waits until the sink has applied the source's commits so far, and has the source's answer to its own.
  void await_both_ways() {
    const ControlReply mark = promotion_.ask(origin_, {.kind = Kind::Barrier});
    await_applied(mark);
    std::optional<uint64_t> newest;
    promotion_.await(sink_, [&](const NodeReport& report) -> std::string {
      const WriteReport& writes = report.role.writes;
      if (has_writes() && writes.looked_from <= mark.frame) return "has not looked for its local commits";
      if (!newest) newest = writes.newest;
      return writes.settled >= *newest ? "" : fmt::format("has {} local commits pending", *newest - writes.settled);
    });
  }

  bool has_writes() const { return !promotion_.running.node(sink_).rules.writes.empty(); }

  // The sink is closed first, or applications that look for a writable server would move to it too early.
  void drain() {
    if (!has_handed_over_) await_both_ways();
    closed_at_ = Steady::now();
    promotion_.deadline = closed_at_ + std::min<Steady::duration>(options_.timeout, kLongestDrain);
    try {
      promotion_.ask(sink_, {.kind = Kind::Close});
      if (!has_handed_over_ && has_writes()) await_both_ways();
      await_applied(promotion_.ask(origin_, {.kind = Kind::Close}));
      promotion_.ask(origin_, {.kind = Kind::Examine});
    } catch (const Error& failure) {
      remark("fanlog: {}", failure.what());
      promotion_.deadline = Steady::now() + kTimeToCallOff;
      call_off(origin_);
      throw Error("{} was not promoted.", sink_);
    }
  }

  void call_off(const std::string& origin) {
    for (const std::string& line : promotion_.ask(origin, {.kind = Kind::Reopen}).lines) say("{}", line);
    promotion_.client.ask_all(promotion_.running.sinks_of(promotion_.stream),
                              {.kind = Kind::Reopen, .id = random_id()});
  }

  // Unless the swap is forced, the old origin gets the new topology first, so that it cannot be reopened for writes
  // once the sink may have taken over.
  void decide(const std::string& document) {
    promotion_.deadline = Steady::now() + options_.timeout;
    try {
      promotion_.ask(forced_ ? sink_ : origin_, {.kind = Kind::Activate, .document = document});
    } catch (const Error& failure) {
      throw Error("{} The swap may have begun: run this command again.", failure.what());
    }
  }

  void write_file(const std::string& text) const {
    const std::filesystem::path path = std::filesystem::canonical(file_.path);
    struct stat old = {};
    if (stat(path.c_str(), &old) != 0) throw_errno("cannot read " + path.string());
    real_file_system().replace_file(path, text,
                                    static_cast<std::filesystem::perms>(old.st_mode) & std::filesystem::perms::all);
    if (chown(path.c_str(), old.st_uid, old.st_gid) != 0) remark("warning: {} has a new owner.", path.string());
  }

  void await_capture(Epoch epoch) {
    promotion_.await(sink_, [&](const NodeReport& report) {
      return report.role.epoch >= epoch && captures(&report) ? "" : "is the origin, but does not capture yet";
    });
  }

  void say_what_is_left() const {
    if (forced_) {
      say("{} is the origin, and its database takes writes.", sink_);
      say("If {0} comes back, it halts until `fanlog adopt {0}` or `fanlog reload {0}`.", origin_);
    } else {
      say("{} is the origin, and its database takes writes. They were unavailable for at most {}.", sink_,
          format_duration(std::chrono::ceil<std::chrono::milliseconds>(Steady::now() - closed_at_)));
    }
    say("Point applications at it, and copy {} to the other hosts.", file_.path.string());
    if (forced_) return;
    say("A client that says BEGIN READ WRITE can still write to {0}, and only `fanlog compare {0}` shows that.",
        origin_);
  }

  int finish_earlier_call() {
    const NodeSpec& self = promotion_.running.node(sink_);
    const bool file_is_behind = file_.topology.node(sink_).role == Role::Sink && !self.predecessors.empty();
    if (options_.sql) throw UsageError("{} is the origin already. Name a sink.", sink_);
    if (options_.dry_run) {
      say("{} is the origin already. Without --dry-run, this {}.", sink_,
          file_is_behind ? "updates the file" : "calls off a swap that was interrupted, if there is one");
      return 0;
    }
    if (file_is_behind) write_file(text_after_swap(self.predecessors.front().forced));
    promotion_.spread(promotion_.document);
    call_off(sink_);
    await_capture(self.promoted_at());
    say("{} is the origin, and its database takes writes.{}", sink_, file_is_behind ? " The file is updated." : "");
    return 0;
  }

  const TopologyFile& file_;
  const PromoteOptions& options_;
  const std::string& sink_;
  PromotionClient promotion_;
  std::string origin_;
  bool forced_ = false;
  bool has_handed_over_ = false;
  Steady::time_point closed_at_;
};

}  // namespace

int promote_command(const PromoteOptions& options) {
  const TopologyFile file = read_topology_file(options.config);
  // No other name is suggested, as an operator who took the suggestion would swap the wrong database in.
  if (file.topology.find(options.sink) == nullptr) {
    throw UsageError("the topology has no node {}. `fanlog status` lists the sinks.", shown(options.sink));
  }
  if (options.sql && options.force) throw UsageError("--sql needs the source, so it does not go with --force.");
  return Promotion(file, options).run();
}

}  // namespace fanlog
