#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>

#include "tests/harness/postgres_server.h"

namespace {

// Slot names are shared by a whole cluster, so one that a test leaves behind would fail the next.
class SlotDropper : public Catch::TestEventListenerBase {
 public:
  using TestEventListenerBase::TestEventListenerBase;

  void testCaseEnded(const Catch::TestCaseStats& stats) override {
    TestEventListenerBase::testCaseEnded(stats);
    try {
      fanlog::test::PostgresServer::tidy_shared();
    } catch (const std::exception& error) {
      Catch::cerr() << "cannot tidy up after " << stats.testInfo.name << ": " << error.what() << "\n";
    }
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(SlotDropper)
