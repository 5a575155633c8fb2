// Drives a Follower as the live lane's writer does, with no source: rows change in any order and keep no foreign key,
// transactions are aborted, and restarts lose frames.
#include "origin/follow/follower.h"

#include <catch2/catch.hpp>
#include <random>

#include "tests/harness/temp_dir.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {
namespace {

// The id, the parent's id, and an amount. A shop's parent is its owner, and a line's id is no key.
using FamilyRow = std::vector<std::string>;
using FamilyRows = std::multiset<FamilyRow>;
constexpr size_t kFamilyLevels = 3;
constexpr size_t kFamilySinks = 4;

struct FamilyWorld {
  std::array<FamilyRows, kFamilyLevels> source;
  std::array<std::array<FamilyRows, kFamilyLevels>, kFamilySinks> sinks;
};

// Sink N keeps the shops of owner N. The last one also wants only the sales of the amount 1.
class FollowerRig final : public RouteOutput {
 public:
  explicit FollowerRig(uint32_t seed) : random_(seed) {
    const std::array names{"shop", "sale", "line"};
    for (size_t level = 0; level < kFamilyLevels; ++level) {
      Table table =
          sketch_table(TableId(level + 1), names.at(level),
                       {{"id", ValueKind::Integer}, {"parent", ValueKind::Decimal}, {"amount", ValueKind::Integer}});
      table.logs_old_rows = true;
      if (level > 0) table.foreign_keys.push_back({"key", {2}, TableId(level), {1}});
      if (level == 2) table.key.clear();
      define(scheme_.catalog, {table});
    }
    for (size_t sink = 0; sink < kFamilySinks; ++sink) {
      Rules& rules = scheme_.topology.nodes[std::to_string(sink)].rules;
      rules.feed = true;
      rules.table_rules["public.shop"].where = "parent = " + std::to_string(sink);
      rules.table_rules["public.sale"] = {.where = sink + 1 == kFamilySinks ? "amount = 1" : "",
                                          .follow = {"public.shop"}};
      rules.table_rules["public.line"].follow = {"public.sale"};
      const Shape shape = project(scheme_.catalog, {}, rules);
      for (const auto& [id, view] : shape.tables) {
        views_[id].emplace_back(SinkId(static_cast<uint32_t>(sink)), view);
      }
    }
    REQUIRE(start().size() == 1);
    commit();
    const std::shared_ptr<const FollowState> state = view_->state();
    for (const auto& [spec, index] : state->indexes) {
      IndexCatchUp progress{.index = index.id};
      REQUIRE(follower_->catch_up(progress));
    }
    commit();
    end_frame();
    sync();
  }

  void change(size_t level, const FamilyRow& before, const FamilyRow& after) {
    if (!before.empty()) world.source.at(level).erase(world.source.at(level).find(before));
    if (!after.empty()) world.source.at(level).insert(after);
    const Operation operation = before.empty()  ? Operation::Insert
                                : after.empty() ? Operation::Delete
                                                : Operation::Update;
    routers_.at(TableId(level + 1))->route(operation, cells_of(before), cells_of(after), *this);
  }

  // Builds the index of the shops anew, from a read that meets no row, while one of them changes.
  void rebuild_shops(const FamilyRow& before, const FamilyRow& after) {
    const auto shops = [this] { return view_->state()->indexes.begin()->second.id; };
    follower_->rebuild(shops());
    commit();
    change(0, before, after);
    commit();
    IndexCatchUp progress{.index = shops()};
    REQUIRE(follower_->catch_up(progress));
    commit();
  }

  void change_at_random() {
    const size_t level = below(kFamilyLevels);
    const FamilyRows& rows = world.source.at(level);
    FamilyRow before;
    if (!rows.empty() && below(5) >= 2) before = *std::next(rows.begin(), static_cast<ptrdiff_t>(below(rows.size())));
    if (!before.empty() && below(3) == 0) return change(level, before, {});
    FamilyRow after{std::to_string(below(level == 2 ? 2 : 8)), std::to_string(below(level == 0 ? kFamilySinks : 8)),
                    std::to_string(below(2))};
    if (below(3) == 0) after[1] += ".00";
    if (below(10) == 0) after[1] = "NULL";
    if (!before.empty() && below(3) != 0) after[0] = before[0];
    const auto takes_id = [&](const FamilyRow& other) { return other != before && other[0] == after[0]; };
    if (level == 2 || std::ranges::none_of(rows, takes_id)) change(level, before, after);
  }

  void commit() {
    follower_->settle(*this);
    follower_->commit(FrameNumber(frames_.size()));
    committed_ = world;
  }

  void abort() {
    follower_->abort();
    world = committed_;
  }

  void end_frame() {
    follower_->sync_commits();
    frames_.push_back(committed_);
  }

  void sync() { follower_->forget_before(FrameNumber(synced_ = frames_.size())); }

  // The queue keeps any number of its unsynced frames.
  void restart() {
    frames_.resize(synced_ + below(frames_.size() - synced_ + 1));
    world = committed_ = frames_.back();
    REQUIRE(start().empty());
    commit();
  }

  // Puts the store back to where it was before `changes`, and returns what the next start has sinks load again.
  Follower::Reloads restart_without(const std::function<void()>& changes) {
    const std::filesystem::path store = folder_.path() / "follow";
    const std::filesystem::path backup = folder_.path() / "backup";
    follower_.reset();
    std::filesystem::copy(store, backup);
    REQUIRE(start().empty());
    changes();
    follower_.reset();
    std::filesystem::remove_all(store);
    std::filesystem::rename(backup, store);
    return start();
  }

  void require_joins() const {
    for (size_t sink = 0; sink < kFamilySinks; ++sink) {
      std::set<int> parents{static_cast<int>(sink)};
      for (size_t level = 0; level < kFamilyLevels; ++level) {
        FamilyRows wanted;
        std::set<int> ids;
        for (const FamilyRow& row : world.source.at(level)) {
          const bool is_filtered = level == 1 && sink + 1 == kFamilySinks && row[2] != "1";
          if (is_filtered || row[1] == "NULL" || !parents.contains(std::stoi(row[1]))) continue;
          wanted.insert(row);
          ids.insert(std::stoi(row[0]));
        }
        if (world.sinks.at(sink).at(level) != wanted) FAIL("sink " << sink << " differs at level " << level);
        parents = ids;
      }
    }
  }

  void put(const Route& route, const Change& change) override {
    for (const SinkId sink : route.audience) {
      FamilyRows& rows = world.sinks.at(sink.value()).at(route.table.value() - 1);
      if (change.operation != Operation::Insert) {
        const auto old = rows.find(texts_of(change.before));
        if (old == rows.end()) FAIL("a change meets no row");
        rows.erase(old);
      }
      if (change.operation == Operation::Delete) continue;
      rows.insert(texts_of(change.after));
      ever_sent.at(sink.value()).insert(texts_of(change.after));
    }
  }

  size_t below(size_t bound) { return random_() % bound; }

  FamilyWorld world;
  std::array<std::set<FamilyRow>, kFamilySinks> ever_sent;

 private:
  static FamilyRow texts_of(Row row) {
    std::vector<Cell> cells;
    unpack(row, cells);
    FamilyRow texts;
    for (const Cell cell : cells) texts.emplace_back(cell.is_null() ? "NULL" : cell.bytes);
    return texts;
  }

  Follower::Reloads start() {
    follower_.reset();
    follower_.emplace(folder_.path() / "follow", view_.emplace(), troubles_,
                      Cascade::Outlets{[this](TableId id) -> TableRouter& { return *routers_.at(id); }, [] {}});
    follower_->recover(FrameNumber(frames_.size()), scheme_);
    Routing::Views following;
    for (const auto& entry : views_) {
      routers_[entry.first] = std::make_unique<TableRouter>(entry.second);
      routers_[entry.first]->set_observer(
          [this, id = entry.first](Operation operation, auto before, auto after, RouteOutput& out) {
            follower_->change(id, 1, operation, before, after, out);
          });
      if (entry.first > 1) following.insert(following.end(), entry.second.begin(), entry.second.end());
    }
    return follower_->take_scheme(scheme_, following, {});
  }

  std::mt19937 random_;
  TempDir folder_;
  StreamScheme scheme_;
  Troubles troubles_;
  std::map<TableId, Routing::Views> views_;
  std::map<TableId, std::unique_ptr<TableRouter>> routers_;
  std::optional<FollowView> view_;
  std::optional<Follower> follower_;
  FamilyWorld committed_;
  // The world after each frame.
  std::vector<FamilyWorld> frames_;
  size_t synced_ = 0;
};

TEST_CASE("a follower keeps each sink equal to its join, through aborts and restarts") {
  FollowerRig rig(GENERATE(1, 2, 3, 4));
  for (int transaction = 0; transaction < 600; ++transaction) {
    for (size_t changes = 1 + rig.below(8); changes > 0; --changes) {
      rig.change_at_random();
      if (rig.below(30) == 0) rig.end_frame();
    }
    const size_t fate = rig.below(60);
    fate == 0 ? rig.restart() : fate < 8 ? rig.abort() : rig.commit();
    rig.require_joins();
    if (rig.below(8) == 0) rig.end_frame();
    if (rig.below(30) == 0) rig.sync();
  }
  for (const std::set<FamilyRow>& sent : rig.ever_sent) CHECK(sent.size() > 20);
}

TEST_CASE("a parent that dodges the read of its index is not lost") {
  FollowerRig rig(1);
  rig.change(0, {}, {"1", "0", "0"});
  rig.commit();
  rig.rebuild_shops({"1", "0", "0"}, {"1", "0", "1"});
  rig.change(1, {}, {"5", "1", "0"});
  rig.commit();
  CHECK(rig.world.sinks[0][1] == FamilyRows{{"5", "1", "0"}});
}

TEST_CASE("a store that is older than the queue is read anew") {
  FollowerRig rig(1);
  const Follower::Reloads reloads = rig.restart_without([&] {
    rig.change(0, {}, {"1", "0", "0"});
    rig.commit();
    rig.end_frame();
  });
  REQUIRE(reloads.size() == 1);
  CHECK(reloads.begin()->second.tables.size() == 2);
}

TEST_CASE("a renumbering of parents passes no row through another's sink") {
  FollowerRig rig(1);
  rig.change(0, {}, {"1", "0", "0"});
  rig.change(0, {}, {"2", "1", "0"});
  rig.change(1, {}, {"5", "1", "0"});
  rig.change(1, {}, {"6", "2", "0"});
  rig.commit();
  rig.ever_sent = {};
  rig.change(0, {"2", "1", "0"}, {"3", "1", "0"});
  rig.change(0, {"1", "0", "0"}, {"2", "0", "0"});
  rig.change(1, {"6", "2", "0"}, {"6", "3", "0"});
  rig.change(1, {"5", "1", "0"}, {"5", "2", "0"});
  rig.commit();
  rig.require_joins();
  CHECK(rig.ever_sent[0] == std::set<FamilyRow>{{"2", "0", "0"}, {"5", "2", "0"}});
}

}  // namespace
}  // namespace fanlog::test
