#include "tests/simulation/engines/scenario.h"

#include <algorithm>

#include "origin/origin.h"
#include "sink/sink.h"
#include "support/runtime/threads.h"
#include "tests/simulation/engines/application.h"
#include "tests/simulation/engines/fake_source.h"
#include "tests/simulation/engines/fake_target.h"
#include "tests/simulation/engines/operator.h"
#include "tests/simulation/engines/writes/shops.h"

namespace fanlog::test {
namespace {

using namespace std::chrono_literals;

// Each limit is either out of reach, or so low that tables of a few dozen rows cross it.
size_t low_or_usual(Dice& dice, size_t least, size_t most, size_t usual) {
  return dice.one_in(3) ? usual : least + dice.below(most - least + 1);
}

OriginLimits choose_origin_limits(Dice& dice, bool has_small_disks, bool has_writes) {
  OriginLimits limits;
  limits.load_step_bytes = low_or_usual(dice, 100, 600, limits.load_step_bytes);
  limits.load_lead_frames = low_or_usual(dice, 9, 40, limits.load_lead_frames);
  limits.lanes.frame_bytes = low_or_usual(dice, 400, 2000, limits.lanes.frame_bytes);
  limits.lanes.bytes_past_early = low_or_usual(dice, 1000, 20'000, limits.lanes.bytes_past_early);
  limits.loads_at_once = low_or_usual(dice, 1, 2, limits.loads_at_once);
  limits.audits_at_once = low_or_usual(dice, 1, 2, limits.audits_at_once);
  if (dice.one_in(6)) limits.audited_row_bytes = dice.below(300);
  limits.bytes_between_checkpoints = low_or_usual(dice, 2000, 20'000, limits.bytes_between_checkpoints);
  if (has_small_disks) limits.lanes.frame_bytes = 400 + dice.below(400);
  if (!has_writes) return limits;
  limits.proposal_bytes = low_or_usual(dice, 1, 4000, limits.proposal_bytes);
  limits.changes_at_once = low_or_usual(dice, 1, 12, limits.changes_at_once);
  if (dice.one_in(3)) limits.ledger_length = 4 + dice.below(40);
  return limits;
}

SinkLimits choose_sink_limits(Dice& dice) {
  SinkLimits limits;
  limits.frames_in_batch = low_or_usual(dice, 1, 10, limits.frames_in_batch);
  limits.load_steps_in_turn = low_or_usual(dice, 1, 8, limits.load_steps_in_turn);
  limits.load_steps_in_batch = low_or_usual(dice, 1, 2, limits.load_steps_in_batch);
  limits.apply_connections = 1 + dice.below(4);
  limits.slice_bytes = low_or_usual(dice, 1, 600, limits.slice_bytes);
  if (!dice.one_in(4)) limits.most_slicing_cost = 1000;
  limits.batched_transaction_bytes = low_or_usual(dice, 500, 5000, limits.batched_transaction_bytes);
  limits.read_ahead_bytes = low_or_usual(dice, 1, 4000, limits.read_ahead_bytes);
  if (dice.one_in(8)) limits.audit_ranges_asked = 0;
  return limits;
}

// A sink's target and the check of it, which outlive the sink's processes.
struct SinkSite {
  SinkSite(const std::string& name, World& world, const SourceDatabase& source, Flaw flaw)
      : model(name, source, database, world.cluster, world.trace),
        access{.database = database,
               .scheduler = world.scheduler,
               .dice = world.dice,
               .trace = world.trace,
               .flaw = flaw,
               .batch_bytes = low_or_usual(world.dice, 1, 2000, SIZE_MAX),
               .has_sides = !world.dice.one_in(3),
               .expected_rows = [this](TableId table) { return model.expected_rows(table); }},
        options{.name = name,
                .folder = world.cluster.file.node_dir(name),
                .open = [this](const TargetOptions& target) { return open_fake_target(access, target); },
                .limits = choose_sink_limits(world.dice)} {
    database.on_commit = [this] { model.check_commit(); };
  }

  TargetDatabase database;
  TargetModel model;
  TargetAccess access;
  SinkOptions options;
  Thread apply;
};

class EngineWorkload final : public Workload {
 public:
  EngineWorkload(World& world, Flaw flaw, bool has_writes)
      : world_(world),
        cluster_(world.cluster),
        dice_(world.dice),
        trace_(world.trace),
        flaw_(flaw),
        source_(cluster_),
        application_(source_, dice_, trace_, world.has_small_disks),
        source_access_{.database = source_,
                       .scheduler = world.scheduler,
                       .dice = dice_,
                       .trace = trace_,
                       .flaw = flaw,
                       .takes_writes = has_writes,
                       .range_rows = low_or_usual(dice_, 3, 15, SIZE_MAX),
                       .on_confirm = [this](LogIndex index) { check_confirmation(index); }},
        origin_limits_(choose_origin_limits(dice_, world.has_small_disks, has_writes)),
        operator_(world, source_) {
    cluster_.runs_threads = true;
    if (has_writes) shops_.emplace(source_, books_.emplace(source_, trace_), cluster_, dice_, trace_);
    world.scheduler.delay_rarity = 10 + dice_.below(100);
    world.scheduler.longest_delay = dice_.up_to(400ms);
    for (const std::string& name : cluster_.file.topology.sinks_of(kOrigin)) add_site(name);
    Topology& topology = cluster_.file.topology;
    // A sink without an address gets frames with short proofs. Two linked nodes cannot both be without one.
    const auto has_address = [](const auto& node) { return node.second.address.has_value(); };
    if (std::ranges::all_of(topology.nodes, has_address) && dice_.one_in(2)) {
      topology.nodes.at(world.names.back()).address.reset();
    }
    NodeSpec& origin = topology.nodes.at(kOrigin);
    origin.seal = dice_.one_in(20);
    origin.copies = dice_.one_in(3) ? 2 : 1;
    if (topology.keepers_of(kOrigin).empty()) origin.copies = 1;
  }

  std::vector<Fault> faults() override {
    using Kind = ControlRequest::Kind;
    const auto at_source = [](const std::function<void()>& inject) {
      return [inject](const std::string&) { inject(); };
    };
    const auto at_sink = [this](const std::function<void(const std::string&, SinkSite&)>& inject) {
      return [this, inject](const std::string&) {
        auto& [name, site] = dice_.pick(sinks_);
        world_.turn_to(name);
        inject(name, site);
      };
    };
    const Fault restore{"backup or restore",
                        at_sink([this](auto& name, SinkSite& site) { back_up_or_restore(name, site); }), !shops_};
    std::vector<Fault> kinds{
        {"source outage", at_source([this] { source_.server.go_down(soon()); })},
        {"source crash", at_source([this] { crash_source(); })},
        {"source failover", at_source([this] { fail_source_over(); })},
        {"failed read", at_source([this] { source_.refuses_a_read = true; })},
        {"lost answer to a marker", at_source([this] { source_.loses_an_answer = true; })},
        {"lost origin queue", at_source([this] { lose_origin_queue(); }), true},
        {"late sink", at_source([this] { add_late_sink(); })},
        {"target outage", at_sink([this](auto&, SinkSite& site) { site.database.server.go_down(soon()); })},
        {"target crash", at_sink([this](auto& name, SinkSite& site) { crash_target(name, site); })},
        {"lost answer to a commit", at_sink([](auto&, SinkSite& site) { site.database.loses_an_answer = true; })},
        {"refused change", at_sink([this](auto&, SinkSite& site) { site.database.refusals = 1 + dice_.below(4); })},
        {"drift", at_sink([this](auto& name, SinkSite& site) { tamper(name, site); })},
        restore,
        {"new rules", at_sink([this](auto& name, SinkSite&) { change_rules(name); })},
        {"order to reload", at_sink([this](auto& name, SinkSite&) { order_reload(name); })},
        {"order to adopt", at_sink([this](auto& name, SinkSite&) { operator_.order(Kind::Adopt, name); }), true}};
    // Only a few of a writable copy's restores leave the origin in doubt, so restores come more often.
    if (shops_) kinds.insert(kinds.end(), 3, restore);
    return kinds;
  }

  void step() override {
    source_.show_commits(cluster_.now());
    if (world_.has_faults) {
      if (shops_) shops_->step();
      if (shops_ && dice_.one_in(8)) back_up_untaken_commits(dice_.pick(sinks_).second.database);
      if (!shops_ || dice_.one_in(8)) application_.step();
      if (!dice_.one_in(audit_rarity_)) return;
      // Compilers evaluate arguments in different orders, so no call may draw the dice in two of them.
      const bool repair = dice_.one_in(2);
      operator_.order_audit(dice_.pick(sinks_).first, repair);
      return;
    }
    application_.commit_all();
    source_.refuses_a_read = false;
    for (auto& [name, site] : sinks_) {
      site.database.refusals = 0;
      site.database.loses_an_answer = false;
    }
  }

  void start(const std::string& name) override {
    Node& node = cluster_.node(name);
    // A node of an earlier release makes the whole stream change its format.
    if (has_old_nodes_ && !shops_ && dice_.one_in(3))
      node.links().stream(kOrigin).board().claim_format(kOldestFrameFormat);
    if (name == kOrigin) {
      origin_.emplace(node, open_fake_source(source_access_),
                      OriginOptions{.name = name, .folder = cluster_.file.node_dir(name), .limits = origin_limits_});
    } else if (const auto site = sinks_.find(name); site != sinks_.end()) {
      site->second.apply = Thread([&node, &options = site->second.options](const std::stop_token& stop) {
        log::or_die([&] { run_sink(node, options, stop); });
      });
    }
  }

  void stop(const std::string& name) override {
    if (name == kOrigin) origin_.reset();
    if (const auto site = sinks_.find(name); site != sinks_.end()) site->second.apply = {};
  }

  void end_turn(const std::string& name) override {
    most_synced_[name] =
        std::max(most_synced_[name], cluster_.queue(name).state(kLiveLane).value_or(LaneState()).synced);
    operator_.visit(name);
  }

  void on_sent_by_origin(const Frame& frame) override {
    const FrameHeader& header = frame.header();
    if (header.lane != kLiveLane) return;
    const SentFrame sent{frame.hash(), index_of(header.source_position)};
    const SentFrame& first = sent_.try_emplace({header.epoch, header.number}, sent).first->second;
    trace_.expect(first.hash == sent.hash, "has sent two frames with the number {}", header.number);
  }

  // An engine logs an error when it halts or gives up on the changes that it lacks, and each needs an excuse.
  void on_log(const std::string& name, log::Level level, std::string_view line) override {
    if (!world_.scheduler.is_in_thread()) return;
    const auto has = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
    if (line.starts_with("deleting the changes before an order")) world_.allow_gaps(name);
    if (line.starts_with("resuming the load")) trace_.count("load resumed");
    if (line.starts_with("recovered the stream")) trace_.count("stream recovered");
    if (line.starts_with("fetching a transaction again")) trace_.count("early pieces fetched again");
    if (has("cannot be fetched again")) trace_.count("tables loaded for lost pieces");
    if (has("since its load began fill")) trace_.count("load restarted for room");
    if (has("Changes are missing")) trace_.count("sink starts over");
    if (level != log::Level::Error && !has("Fetching the frames again")) return;
    if (has("without being archived") && cluster_.disk(name).capacity != UINT64_MAX) return;
    const World::Member& node = world_.members.at(name);
    trace_.expect(node.may_have_gaps || node.may_fail || has(kRefusalOfAChange) || has("the source cannot read"),
                  "is in trouble that no fault explains: {}", line);
  }

  // With the lowest limits, a row or a change comes with its share of a frame's header and of a load's step.
  uint64_t bytes_to_come() override {
    constexpr uint64_t kBytesOfARow = 200;
    uint64_t rows = 0;
    for (const auto& [id, table] : source_.visible()) rows += sinks_.size() * table->rows.size();
    for (const auto& transaction : source_.open()) rows += transaction->writes.size();
    for (LogIndex index = source_.confirmed.value_or(0); index < source_.log().size(); ++index) {
      if (source_.log()[index].kind != LogEntry::Kind::Progress) rows += source_.log()[index].writes;
    }
    return rows * kBytesOfARow;
  }

  std::string unsettled() override {
    std::string reason = operator_.finish();
    if (reason.empty() && books_) books_->check_end();
    return reason;
  }

 private:
  Instant soon() { return cluster_.now() + dice_.up_to(dice_.one_in(2) ? 100ms : 3s); }

  void add_site(const std::string& name) {
    set_rules(name);
    SinkSite& site = sinks_.try_emplace(name, name, world_, source_, flaw_).first->second;
    operator_.watch(name, site.model);
    if (!shops_) return;
    shops_->add_copy(name, site.database);
    site.database.on_commit = [this, &site] {
      site.model.check_commit();
      books_->check_commit(site.database.committed());
    };
  }

  void set_rules(const std::string& name) {
    Rules& rules = cluster_.file.topology.nodes.at(name).rules = choose_rules(dice_);
    if (shops_) shops_->add_rules(rules);
  }

  void add_late_sink() {
    const std::string name = "late";
    if (sinks_.contains(name)) return;
    world_.add(name, Role::Sink, world_.choose_parents(world_.names.size()));
    add_site(name);
    if (world_.members.at(kOrigin).may_have_gaps) sinks_.at(name).model.allow_stale_catalog();
    operator_.activate_file();
  }

  // New rules could leave the origin with no node that counts as a copy.
  void change_rules(const std::string& name) {
    if (cluster_.file.topology.node(kOrigin).copies > 1) return;
    set_rules(name);
    operator_.activate_file();
  }

  void order_reload(const std::string& name) {
    std::vector<std::string> tables;
    if (dice_.one_in(2)) tables = {dice_.pick(source_.visible()).second->definition->name.text()};
    operator_.order(ControlRequest::Kind::Reload, name, std::move(tables));
  }

  void crash_source() {
    source_.server.go_down(soon());
    application_.abort_all();
    source_.show_commits(Instant::max());
  }

  void fail_source_over() {
    crash_source();
    source_.fail_over();
  }

  void lose_origin_queue() {
    world_.wipe(kOrigin);
    for (auto& [name, site] : sinks_) site.model.allow_stale_catalog();
  }

  void crash_target(const std::string& name, SinkSite& site) {
    site.database.server.go_down(soon());
    site.database.crash(dice_);
    if (books_) books_->note_crash(name, site.database.committed());
    site.model.note_change_from_outside();
  }

  void tamper(const std::string& name, SinkSite& site) {
    const std::optional<TableId> table = site.database.tamper(dice_);
    if (!table) return;
    trace_.note(fmt::format("a row of t{} is changed by hand", *table));
    site.model.note_change_from_outside();
    if (dice_.one_in(2)) operator_.order_audit(name, dice_.one_in(2));
  }

  // After a restore, the sink may join and number these otherwise than it did before.
  static void back_up_untaken_commits(TargetDatabase& database) {
    if (database.committed().outbox.empty()) return;
    database.flush();
    database.take_backup();
  }

  void back_up_or_restore(const std::string& name, SinkSite& site) {
    // A backup with a commit that a crash then undoes would bring that commit back.
    if (books_) site.database.flush();
    if (!site.database.restore_backup()) return site.database.take_backup();
    trace_.note("its target is restored from a backup");
    if (books_) books_->note_restore(name, site.database.committed());
    site.database.server.go_down(soon());
    site.model.note_change_from_outside();
    world_.allow_gaps(name);
  }

  // The source may forget only what the origin has synced, and with `copies` what another node has synced too. The
  // origin sends only synced frames, so the positions of all that others have are known.
  void check_confirmation(LogIndex index) {
    DiskQueue& queue = cluster_.queue(kOrigin);
    const Frame newest = queue.newest(kLiveLane).value();
    const bool is_synced = queue.state(kLiveLane)->synced > newest.header().number;
    trace_.expect(is_synced && index_of(newest.header().source_position) >= index,
                  "confirms {} to the source before it has synced that", index);
    if (cluster_.file.topology.node(kOrigin).copies == 1 || world_.members.at(kOrigin).may_have_gaps) return;
    const auto has_a_copy = [&](const std::string& name) {
      const auto frame = sent_.find({newest.header().epoch, most_synced_[name] - 1});
      return name != kOrigin && frame != sent_.end() && frame->second.position >= index;
    };
    trace_.expect(std::ranges::any_of(world_.names, has_a_copy),
                  "confirms {} to the source before another node has synced that", index);
  }

  struct SentFrame {
    Hash hash{};
    LogIndex position = 0;
  };

  World& world_;
  Cluster& cluster_;
  Dice& dice_;
  Trace& trace_;
  const Flaw flaw_;
  SourceDatabase source_;
  Application application_;
  const SourceAccess source_access_;
  const OriginLimits origin_limits_;
  const unsigned audit_rarity_ = 60 + dice_.below(400);
  const bool has_old_nodes_ = dice_.one_in(3);
  std::optional<Books> books_;
  std::optional<Shops> shops_;
  std::optional<Origin> origin_;
  std::map<std::string, SinkSite> sinks_;
  Operator operator_;
  std::map<std::pair<Epoch, FrameNumber>, SentFrame> sent_;
  std::map<std::string, FrameNumber> most_synced_;
};

}  // namespace

Scenario engines_scenario(Flaw flaw) {
  return {.make_workload = [flaw](World& world) { return std::make_unique<EngineWorkload>(world, flaw, false); },
          .most_relays = 2,
          .most_sinks = 2,
          .time_of_faults = 20s,
          .time_to_settle = 240s,
          .calm = 2};
}

Scenario writes_scenario(Flaw flaw) {
  return {.make_workload = [flaw](World& world) { return std::make_unique<EngineWorkload>(world, flaw, true); },
          .most_relays = 1,
          .most_sinks = 3,
          .time_of_faults = 12s,
          .time_to_settle = 240s,
          .calm = 2};
}

}  // namespace fanlog::test
