// Rows move at random through three levels of `follow`, while nodes are killed and tables loaded. Starting 24 nodes
// takes longer than a seed does, so all seeds share one tree, and each activates rules for tables of its own.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "support/error.h"
#include "support/text/text.h"
#include "tests/e2e/rig/owner_history.h"
#include "tests/e2e/rig/seeds.h"
#include "tests/harness/compare/compare_lines.h"

namespace fanlog::test {
namespace {

constexpr size_t kShopsOnPostgres = 2;
constexpr size_t kShopCopies = 20;
// A copy shows only what it holds at the moment of a look. A feed shows every row that its rules ever let through.
constexpr size_t kShopFeeds = 2;
constexpr const char* kOneFeedFile = "rotate_at = '100GiB'\n";
constexpr size_t kMovesInSeed = 240;

std::string shop_sink(size_t index) { return fmt::format("shop{}", index); }

// The origin `hq`, the relay `hub`, and the sinks beneath either.
struct ShopTree {
  ShopTree() {
    tree.add_origin("hq", source.url()).environment = {"FANLOG_LOAD_PIECE_BYTES=60000"};
    tree.add_relay("hub", "hq");
    for (size_t i = 0; i < kShopCopies + kShopFeeds; ++i) {
      std::string target = i < kShopCopies ? file_of(i).url() : "jsonl:" + shop_sink(i);
      if (i < kShopsOnPostgres) {
        target = targets.emplace_back(target_server()).url();
        target_sessions.emplace_back(targets.back());
      }
      // A sink must never hold a seed's tables under other rules than that seed's.
      tree.add_sink(shop_sink(i), i % 4 == 0 ? "hq" : "hub", target).settings =
          std::string(i < kShopCopies ? "" : kOneFeedFile) + "tables = ['public.*']";
    }
    tree.start();
    tree.wait();
  }

  SqliteFile file_of(size_t sink) const { return SqliteFile(tree.folder() / (shop_sink(sink) + ".db")); }

  ScratchDatabase source{PostgresServer::shared()};
  std::deque<ScratchDatabase> targets;
  Session session{source};
  std::vector<Session> target_sessions;
  OwnerHistory history{source};
  // How much of its file has been read, by feed.
  std::map<size_t, std::streamoff> feed_offsets;
  Tree tree;
};

// What one sink keeps in one seed.
struct ShopRules {
  // The `where` of each table that it keeps, beginning with the shops. It may be empty.
  std::vector<std::string> wheres;
  std::string excluded_column;
  // All that its rules have allowed during the seed.
  OwnerSet owners = 0;
  std::set<RowVersion> held;
};

std::vector<std::string> lines_in(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

class FollowSeed {
 public:
  FollowSeed(ShopTree& shops, uint32_t seed) : shops_(shops), tree_(shops.tree), mover_(shops.source, seed) {}

  void run() {
    begin();
    for (size_t move = 0; move < kMovesInSeed; ++move) {
      mover_.step();
      if (mover_.below(kMovesInSeed / 8) == 0) disturb();
      if (mover_.below(6) == 0) look_at(mover_.below(kShopCopies));
    }
    mover_.come_to_rest();
    launch_killed();
    tree_.wait();
    if (mover_.committed() < kMovesInSeed / 8) throw Error("only {} statements were committed", mover_.committed());
    require_equal_to_joins();
    require_no_strangers();
    if (mover_.below(4) == 0) tree_.run({"compare", shop_sink(mover_.below(kShopCopies)), "--timeout", "40s"});
    shops_.session.query(fmt::format("DROP SCHEMA {} CASCADE", mover_.schema()));
  }

  const std::string& script() const { return mover_.script(); }

 private:
  // The rules come before the tables, before their rows, or after both.
  void begin() {
    for (size_t sink = 0; sink < rules_.size(); ++sink) choose_rules(sink);
    const size_t order = mover_.below(3);
    if (order == 0) activate();
    mover_.create_tables();
    if (order == 1) activate();
    mover_.fill_tables();
    if (order == 2) activate();
    if (mover_.below(4) == 0) return;
    mover_.note("wait");
    tree_.wait();
  }

  void activate() {
    mover_.note("activate");
    tree_.activate();
  }

  void choose_rules(size_t sink) {
    const size_t owner = mover_.below(kShopOwners);
    const std::array others{fmt::format("parent % 3 = {}", owner % 3),
                            fmt::format("parent BETWEEN {} AND {}", owner, owner + 2),
                            fmt::format("parent IS DISTINCT FROM {}", owner), std::string()};
    ShopRules& rules = rules_.at(sink);
    rules.wheres = {mover_.below(3) == 0 ? others.at(mover_.below(others.size())) : fmt::format("parent = {}", owner)};
    const size_t levels = mover_.below(8) == 0 ? kShopTables.size() - 1 : kShopTables.size();
    while (rules.wheres.size() < levels) rules.wheres.emplace_back(mover_.below(8) == 0 ? "amount >= 2" : "");
    rules.excluded_column = std::array{"parent", "body", "", "", "", "", "", ""}.at(mover_.below(8));
    rules.owners |= static_cast<OwnerSet>(shops_.session.number(
        fmt::format("SELECT sum(1 << n) FROM generate_series(0, {0}) n, nullif(n, {0}) parent WHERE {1}", kShopOwners,
                    rules.wheres[0].empty() ? "true" : rules.wheres[0])));
    tree_.node(shop_sink(sink)).settings = (sink < kShopCopies ? "" : kOneFeedFile) + settings_of(rules);
  }

  std::string settings_of(const ShopRules& rules) const {
    std::vector<std::string> tables;
    std::string settings;
    for (size_t level = 0; level < rules.wheres.size(); ++level) {
      tables.push_back(quote_text(mover_.table(level)));
      const auto set = [&](std::string_view key, const std::string& value) {
        settings += fmt::format("table.{}.{} = {}\n", tables.back(), key, value);
      };
      if (!rules.wheres[level].empty()) set("where", quote_text(rules.wheres[level]));
      if (!rules.excluded_column.empty()) set("exclude_columns", fmt::format("['{}']", rules.excluded_column));
      if (level == 0) continue;
      const ParentKey& key = mover_.key(level);
      set("follow", key.has_rival ? fmt::format("{{ table = {}, columns = ['parent'{}] }}", tables[level - 1],
                                                key.to == ParentKey::To::IdAndZone ? ", 'parent_zone'" : "")
                                  : tables[level - 1]);
    }
    return fmt::format("tables = [{}]\n{}", join(tables, ", "), settings);
  }

  void launch_killed() {
    for (const std::string& node : std::exchange(killed_, {})) {
      mover_.note("launch " + node);
      tree_.launch(node);
    }
  }

  // A node that is killed stays down until the next disturbance.
  void disturb() {
    const size_t choice = mover_.below(10);
    const size_t sink = mover_.below(rules_.size());
    launch_killed();
    if (choice < 6) {
      const std::string node = choice < 2 ? "hq" : choice < 3 ? "hub" : shop_sink(sink);
      mover_.note("kill " + node);
      tree_.kill(node);
      killed_.push_back(node);
    } else if (choice < 9) {
      Tree::Words words{"reload", shop_sink(sink)};
      const size_t level = mover_.below(rules_.at(sink).wheres.size());
      if (choice < 8) words.insert(words.end(), {"--table", mover_.table(level)});
      mover_.note(join(words, " "));
      tree_.run(words);
    } else {
      mover_.note("new rules for " + shop_sink(sink));
      choose_rules(sink);
      activate();
    }
  }

  std::vector<std::string> rows_on(size_t sink, size_t level, const std::string& columns) {
    const std::string query = fmt::format("SELECT {} FROM {}{}{}", columns, mover_.schema(),
                                          sink < kShopsOnPostgres ? '.' : '_', kShopTables.at(level));
    return lines_in(sink < kShopsOnPostgres ? shops_.target_sessions[sink].sql(query)
                                            : shops_.file_of(sink).sql(query));
  }

  void look_at(size_t sink) {
    for (size_t level = 0; level < kShopTables.size(); ++level) {
      try {
        for (const std::string& row : rows_on(sink, level, "id, stamp")) {
          rules_.at(sink).held.insert({level, std::stoll(row), std::stoll(row.substr(row.find('|') + 1))});
        }
      } catch (const Error& failure) {
        if (!contains(failure.what(), "no such table") && !contains(failure.what(), "does not exist")) throw;
      }
    }
  }

  // The join that defines what a sink keeps of a table.
  std::string kept_rows(const ShopRules& rules, size_t level) const {
    std::string condition = rules.wheres[level].empty() ? "true" : rules.wheres[level];
    if (level > 0) {
      const bool has_zone = mover_.key(level).to == ParentKey::To::IdAndZone;
      condition += fmt::format(" AND (parent{}) IN (SELECT {}{} {})", has_zone ? ", parent_zone" : "",
                               mover_.key(level).referenced(), has_zone ? ", zone" : "", kept_rows(rules, level - 1));
    }
    return fmt::format("FROM {} WHERE {}", mover_.table(level), condition);
  }

  void require_equal_to_joins() {
    std::string differences;
    size_t compared = 0;
    for (size_t sink = 0; sink < kShopCopies; ++sink) {
      const ShopRules& rules = rules_.at(sink);
      std::vector<std::string> names{"id", "code", "parent", "parent_zone", "other", "amount", "stamp", "body"};
      std::erase(names, rules.excluded_column);
      const std::string columns = join(names, ", ");
      for (size_t level = 0; level < rules.wheres.size(); ++level) {
        const std::string query = fmt::format("SELECT {} {}", columns, kept_rows(rules, level));
        const std::vector<std::string> wanted = lines_in(shops_.session.sql(query));
        differences += line_difference(shop_sink(sink) + ", " + query, wanted, rows_on(sink, level, columns));
        if (level > 0) compared += wanted.size();
      }
    }
    if (!differences.empty()) throw Error("copies differ from their joins:\n{}", differences);
    if (compared == 0) throw Error("no sink has a row that follows another");
  }

  // Takes the lines that the feed has written since the last seed.
  void read_feed(size_t sink) {
    std::ifstream file(tree_.folder() / shop_sink(sink) / "0000000001.jsonl");
    std::streamoff& offset = shops_.feed_offsets[sink];
    if (!file.seekg(offset)) throw Error("{} has no file of lines", shop_sink(sink));
    for (std::string line; std::getline(file, line) && !file.eof(); offset += std::ssize(line) + 1) {
      const nlohmann::json message = nlohmann::json::parse(line);
      if (message.at("op") == "s" || message.at("source").at("schema") != mover_.schema()) continue;
      const std::string table = message.at("source").at("table");
      size_t level = 0;
      while (!table.starts_with(kShopTables.at(level))) ++level;
      for (const nlohmann::json* row : {&message.at("before"), &message.at("after")}) {
        if (row->is_object() && row->at("stamp").is_number()) {
          rules_.at(sink).held.insert({level, row->at("id").get<int64_t>(), row->at("stamp").get<int64_t>()});
        }
      }
    }
  }

  void require_no_strangers() {
    std::map<RowVersion, OwnerSet> history = shops_.history.read(mover_);
    for (size_t sink = 0; sink < rules_.size(); ++sink) {
      sink < kShopCopies ? look_at(sink) : read_feed(sink);
      for (const RowVersion& row : rules_.at(sink).held) {
        if ((history[row] & rules_.at(sink).owners) != 0) continue;
        throw Error("{} got {} {} with the stamp {}, whose owners were {:#b} and none of its own, {:#b}. It has\n{}",
                    shop_sink(sink), kShopTables.at(row.level), row.id, row.stamp, history[row], rules_.at(sink).owners,
                    tree_.node(shop_sink(sink)).settings);
      }
    }
  }

  ShopTree& shops_;
  Tree& tree_;
  RowMover mover_;
  std::array<ShopRules, kShopCopies + kShopFeeds> rules_;
  std::vector<std::string> killed_;
};

TEST_CASE("rows move at random beneath `follow`: each sink ends equal to its join and gets no other rows",
          "[rules][follow]") {
  std::unique_ptr<ShopTree> spare;
  for (const uint32_t seed : seeds_in(chosen_seeds("1-4"))) {
    // A failure ends the tree, which then prints its logs, and the next seed starts another.
    const auto run = [&] {
      std::unique_ptr<ShopTree> shops = spare ? std::move(spare) : std::make_unique<ShopTree>();
      FollowSeed one(*shops, seed);
      try {
        one.run();
      } catch (const std::exception&) {
        fmt::print("--- the statements of seed {}\n{}", seed, one.script());
        throw;
      }
      spare = std::move(shops);
    };
    CAPTURE(seed);
    CHECK_NOTHROW(run());
  }
}

}  // namespace
}  // namespace fanlog::test
