// The JSON Lines target and `fanlog tail`. tests/kafka folds every row case, and kills the sink under load.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using LineList = std::vector<std::string>;

// "OP TABLE BEFORE AFTER" for each line. Long ones are cut.
LineList summaries(const std::string& text, const std::string& ops = "cudtrs", bool with_source = false) {
  LineList result;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    const auto message = nlohmann::ordered_json::parse(line);
    const auto op = message.at("op").get<std::string>();
    if (!contains(ops, op)) continue;
    result.push_back(op + ' ' + message.at("source").at("table").get<std::string>());
    if (op != "s") result.back() += fmt::format(" {} {:.100}", message.at("before").dump(), message.at("after").dump());
    if (with_source) result.back() += ' ' + message.at("source").dump();
  }
  return result;
}

struct LinesTree {
  LinesTree() {
    source.sql("CREATE TABLE item (id int PRIMARY KEY, n int, secret text); INSERT INTO item VALUES (1, 0, 's')");
    tree.add_origin("hq", source.url());
    tree.add_relay("hub", "hq");
    tree.add_sink("out", "hub", "jsonl:out");
  }

  std::string written() const {
    tree.wait();
    return contents_of(tree.folder() / "out/0000000001.jsonl");
  }

  ScratchDatabase source{PostgresServer::shared()};
  Tree tree;
};

TEST_CASE_METHOD(LinesTree, "lines hold every change in order, and tail prints the same from any node", "[lines]") {
  tree.add_sink("lite", "hub", "sqlite:lite.db").settings =
      "[sink.lite.table.'public.item']\nrename = 'thing'\nwhere = 'id > 1'\nexclude_columns = ['secret']";
  source.sql("ALTER TABLE item REPLICA IDENTITY FULL");
  tree.start();
  tree.wait();
  source.sql(R"(
    CREATE TABLE note (id int PRIMARY KEY, body text);
    BEGIN; UPDATE item SET n = 1; INSERT INTO note VALUES (1, 'a'); UPDATE item SET id = 2; COMMIT;
    UPDATE note SET body = 'b'; DELETE FROM note; TRUNCATE note;
    ALTER TABLE item DROP n; INSERT INTO item VALUES (3, 't'))");
  const std::string lines = written();
  CHECK(summaries(lines) == LineList{
                                "s item",
                                "t item null null",
                                R"(r item null {"id":1,"n":0,"secret":"s"})",
                                "s note",
                                R"(u item {"id":1,"n":0,"secret":"s"} {"id":1,"n":1,"secret":"s"})",
                                R"(c note null {"id":1,"body":"a"})",
                                R"(d item {"id":1,"n":1,"secret":"s"} null)",
                                R"(c item null {"id":2,"n":1,"secret":"s"})",
                                R"(u note null {"id":1,"body":"b"})",
                                R"(d note {"id":1,"body":null} null)",
                                "t note null null",
                                "s item",
                                R"(c item null {"id":3,"secret":"t"})",
                            });
  const std::string after_load = lines.substr(lines.find('\n', lines.find(R"("op":"r")")) + 1);
  for (const char* node : {"hq", "hub", "out"}) {
    INFO(node);
    const std::string printed = tree.run({"tail", node});
    CHECK(summaries(printed, "cudt", true) == summaries(after_load, "cudt", true));
    CHECK(summaries(printed, "s") == summaries(lines, "s"));
  }
  CHECK(summaries(tree.run({"tail", "lite", "--table", "item"}), "cud") ==
        LineList{R"(c thing null {"id":2,"n":1})", R"(c thing null {"id":3})"});

  const size_t start = lines.find(R"("position":")", lines.find(R"("body":"b")")) + 12;
  const std::string position = lines.substr(start, lines.find('"', start) - start);
  CHECK(summaries(tree.run({"tail", "hub", "--from", position, "--table", "note"})).size() == 3);
  for (const Tree::Words& wrong : std::vector<Tree::Words>{{"tail", "hub", "--from", "7"},
                                                           {"tail", "hub", "--from", "1/99/0"},
                                                           {"tail", "hub", "--table", "nothing"},
                                                           {"compare", "out"},
                                                           {"adopt", "out"}}) {
    CHECK(tree.call(wrong).status == 2);
  }
  CHECK(contains(tree.run({"compare"}), "lite: equal"));

  source.sql("DELETE FROM item WHERE id = 2");
  tree.run({"reload", "out"});
  CHECK(summaries(written().substr(lines.size()), "tr") ==
        LineList{"t item null null", R"(r item null {"id":3,"secret":"t"})", "t note null null"});
}

TEST_CASE_METHOD(LinesTree, "tail leaves no hole, wherever the queue begins", "[lines]") {
  tree.node("hub").settings = "max_queue = '32MiB'\nretention = 'linear'\nkeep = '1h'";
  tree.start();
  tree.wait();
  Session open(source);
  open.sql(
      "BEGIN; INSERT INTO item SELECT g, 0, (SELECT string_agg(md5(g || '-' || h), '') FROM generate_series(1, 1000) "
      "h) "
      "FROM generate_series(100, 399) g");
  source.sql("INSERT INTO item VALUES (2)");
  tree.wait();
  open.sql("COMMIT");
  source.sql("INSERT INTO item VALUES (3)");
  const LineList all = summaries(written(), "c");
  tree.stop("hub");
  std::set<std::filesystem::path> segments;
  for (const auto& file : std::filesystem::directory_iterator(tree.data_of("hub") / "streams/hq/live")) {
    if (file.path().extension() == ".seg") segments.insert(file.path());
  }
  REQUIRE(segments.size() > 2);
  CHECK(summaries(tree.run({"tail", "hub"}), "c") == all);
  for (; segments.size() > 1; segments.erase(segments.begin())) {
    std::filesystem::remove(*segments.begin());
    const LineList printed = summaries(tree.run({"tail", "hub"}), "c");
    CHECK(std::equal(printed.rbegin(), printed.rend(), all.rbegin()));
  }
}

TEST_CASE_METHOD(LinesTree, "tail follows, prints a large transaction only at its commit, and outlasts deletion",
                 "[lines]") {
  tree.node("hub").settings = "max_queue = '32MiB'";
  tree.start();
  tree.wait();
  Command command = tree.command({"tail", "hq", "--follow"});
  command.log = tree.folder() / "followed";
  const Process follower(command);
  const std::string insert =
      "INSERT INTO item SELECT g, 0, (SELECT string_agg(md5(g || '-' || h), '') FROM generate_series(1, 1000) h) FROM "
      "generate_series";
  Session(source).sql("BEGIN;" + insert + "(1000, 1100) g; ROLLBACK");
  Session open(source);
  open.sql("BEGIN;" + insert + "(100, 299) g");
  source.sql("INSERT INTO item VALUES (2)");
  tree.wait();
  open.sql("COMMIT");
  const LineList expected = summaries(written(), "c", true);
  REQUIRE(expected.size() == 201);
  CHECK(contains(expected.front(), R"("id":2,)"));
  eventually([&] { return summaries(contents_of(command.log), "c", true) == expected; }, "tail to print the same");

  const auto first_segment = tree.data_of("hub") / "streams/hq/live/00000000000000000000.seg";
  eventually([&] { return !std::filesystem::exists(first_segment); }, "the relay to delete its first frames");
  source.sql("INSERT INTO item VALUES (3)");
  tree.wait();
  CHECK(summaries(tree.run({"tail", "hub"})).back() == R"(c item null {"id":3,"n":null,"secret":null})");
  tree.stop("hq");
  const Outcome without_origin = tree.call({"tail", "hub"});
  CHECK(without_origin.status == 1);
  CHECK(contains(without_origin.err, "no longer holds their definitions"));
}

}  // namespace
}  // namespace fanlog::test
