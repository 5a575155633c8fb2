#include "relay/control/trouble.h"

#include <catch2/catch.hpp>

namespace fanlog {
namespace {

using namespace std::chrono_literals;

struct TroubleRig : Clock {
  Instant now() const override { return time; }
  int64_t wall_time() const override { return 0; }

  std::vector<std::string> causes() {
    std::vector<std::string> found;
    for (const Trouble& trouble : troubles.list()) found.push_back(trouble.cause);
    return found;
  }

  Instant time = Instant() + 1h;
  Troubles troubles{*this};
};

TEST_CASE_METHOD(TroubleRig, "a trouble keeps its age across tries, and the worst is listed first") {
  troubles.raise({Activity::Load, "t", Severity::Error, "refused"});
  time += 7s;
  troubles.raise({Activity::Link, "eu", Severity::Warning, "slow"});
  troubles.raise({Activity::Load, "t", Severity::Error, "refused again", "Let it in"});
  troubles.raise({Activity::Apply, "", Severity::Halt, "stuck"});
  CHECK(causes() == std::vector<std::string>{"stuck", "refused again", "slow"});
  CHECK(troubles.list()[1].seconds == 7);
  CHECK(troubles.list()[1].text() == "refused again. Let it in");
  troubles.cure(Activity::Apply);
  troubles.keep_only(Activity::Load, [](const std::string& table) { return table != "t"; });
  CHECK(causes() == std::vector<std::string>{"slow"});
}

TEST_CASE_METHOD(TroubleRig, "a wait shows once it has outlasted its grace, and a short one after it does not") {
  {
    const TroubleScope waiting(troubles, {Activity::Apply, "lock", Severity::Warning, "waiting"}, 5s);
    time += 4s;
    CHECK(causes().empty());
    time += 1s;
    CHECK(causes() == std::vector<std::string>{"waiting"});
  }
  CHECK(causes().empty());
  const TroubleScope waiting(troubles, {Activity::Apply, "lock", Severity::Warning, "waiting"}, 5s);
  CHECK(causes().empty());
}

TEST_CASE_METHOD(TroubleRig, "a trouble that keeps coming back shows between its tries too") {
  for (int attempt = 0; attempt < 10; ++attempt) {
    troubles.raise({Activity::Audit, "", Severity::Error, "refused"});
    troubles.cure(Activity::Audit);
    time += 3s;
    CHECK(causes().empty() == (attempt < 2));
  }
  time += 3s;
  CHECK(causes().empty());
}

TEST_CASE_METHOD(TroubleRig, "troubles beyond the limit of a report are counted") {
  for (int table = 0; table < 20; ++table)
    troubles.raise({Activity::Load, std::to_string(table), Severity::Error, "no"});
  REQUIRE(causes().size() == Troubles::kMostListed);
  CHECK(causes().back() == "13 more troubles are in the node's log");
}

}  // namespace
}  // namespace fanlog
