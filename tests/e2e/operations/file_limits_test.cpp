#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tests/harness/poll.h"
#include "tests/harness/tree.h"

namespace fanlog::test {
namespace {

TEST_CASE("every command and a running monitor refuse a file that is nested too deep", "[commands]") {
  Tree tree;
  tree.add_origin("hq", "postgresql://127.0.0.1:1/none");
  tree.save();
  Command command = tree.command({"monitor", "--listen", fmt::format("127.0.0.1:{}", free_port())});
  command.log = tree.log_of("monitor");
  const Process monitor(command);
  eventually([&] { return contains(tail_of(command.log, 10), "http://"); }, "the monitor to start");

  std::string key;
  for (int part = 0; part < 500'000; ++part) key += "a.";
  put_contents(tree.file(), key + "b = 1\n");
  for (const Tree::Words& words : std::vector<Tree::Words>{{"keys"},
                                                           {"check"},
                                                           {"check", "--sql", "hq"},
                                                           {"run", "hq"},
                                                           {"up"},
                                                           {"status"},
                                                           {"monitor"},
                                                           {"wait"},
                                                           {"activate"},
                                                           {"reload", "s"},
                                                           {"compare"},
                                                           {"adopt", "s"},
                                                           {"pause", "s"},
                                                           {"resume", "s"},
                                                           {"skip", "s", "1/1.1"},
                                                           {"tail", "hq"},
                                                           {"promote", "s"},
                                                           {"teardown", "s"}}) {
    const Outcome refusal = tree.call(words);
    CAPTURE(words, refusal.err);
    CHECK(refusal.status == 2);
    CHECK(contains(refusal.err, "nested more than 8 deep"));
  }
  eventually([&] { return contains(tail_of(command.log, 10), "nested more than 8 deep"); }, "the monitor's refusal");
  CHECK(monitor.running());
}

TEST_CASE("a node refuses a stored document that is past its limit", "[commands]") {
  Tree tree;
  tree.add_origin("hq", "postgresql://127.0.0.1:1/none");
  tree.save();
  std::filesystem::create_directories(tree.data_of("hq"));
  put_contents(tree.data_of("hq") / "topology", std::string(17 << 20, '\1'));
  const Outcome refusal = tree.call({"run", "hq"});
  CHECK(refusal.status == 2);
  CHECK(contains(refusal.err, "larger than the limit of 16.0 MiB"));
  CHECK(contains(tree.call({"check"}).out, "larger than the limit of 16.0 MiB"));
}

}  // namespace
}  // namespace fanlog::test
