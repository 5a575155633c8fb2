#include <thread>

#include "support/error.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/commands/commands.h"

namespace fanlog {
namespace {

Position position_of(const RoleReport& role) { return {role.epoch, role.position, role.commit}; }

}  // namespace

int skip_command(const SkipOptions& options) {
  OrderClient orders(options.config, options.timeout);
  const NodeSpec* named = orders.client().file().topology.find(options.sink);
  const bool is_origin = named != nullptr && named->role == Role::Origin;
  const std::set<std::string> sinks = is_origin ? std::set{options.sink} : orders.choose_sinks({options.sink});
  if (sinks.size() != 1) throw UsageError("{} names several sinks, and a position belongs to one.", options.sink);
  const std::string& sink = *sinks.begin();
  const RoleReport halted = orders.await_sink(sink).role;
  const Position position = position_of(halted);
  if (halted.state != NodeState::Halted) throw UsageError("{} is not halted, so there is nothing to skip.", sink);
  if (to_string(position) != options.position) {
    throw UsageError("{} is halted at {}, not at {}. See `fanlog status`.", sink, to_string(position),
                     options.position);
  }
  if (halted.error.find("fanlog skip") == std::string::npos) {
    throw UsageError("{} is not halted by a row, and only rows can be skipped: {}", sink, halted.error);
  }

  orders.give(orders.origin_of(sink),
              {.kind = ControlRequest::Kind::Skip, .id = random_id(), .sink = sink, .position = position});
  while (position_of(orders.await_sink(sink).role) == position) {
    if (std::chrono::steady_clock::now() > orders.deadline())
      throw Error("{} has not moved on. See `fanlog status`.", sink);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (is_origin) {
    say("{} passed over the transaction, whose tables load again. `fanlog wait` returns when that is done.", sink);
    return 0;
  }
  say("{} skipped the transaction at {}, and saved it in the folder `skipped` beside its queue.", sink,
      options.position);
  const NodeSpec* spec = orders.client().file().topology.find(sink);
  const bool is_feed = spec != nullptr && spec->rules.feed;
  say("Its tables are out of sync until `fanlog {}` has mended them.",
      is_feed ? "reload " + sink : "compare " + sink + " --repair");
  return 0;
}

}  // namespace fanlog
