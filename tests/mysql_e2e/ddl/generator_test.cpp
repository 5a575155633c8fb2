#include "tests/mysql_e2e/ddl/generator.h"

#include <catch2/catch.hpp>

#include "support/error.h"
#include "tests/e2e/rig/seeds.h"
#include "tests/mysql_e2e/ddl/migrated_tree.h"

namespace fanlog::test {
namespace {

constexpr int kGeneratedSteps = 40;

// The seed also chooses what the tree is doing meanwhile, and the second kind of target.
void run_generated_steps(MigratedTree& rig, MysqlGenerator& generator, uint32_t seed) {
  enum Circumstance : uint32_t { kStreaming, kStillLoading, kOriginDown, kCircumstances };
  const uint32_t circumstance = seed % kCircumstances;
  rig.add_mysql();
  if (seed % 2 == 0) rig.add_sqlite();
  if (seed % 2 == 1) rig.add_postgres();
  rig.tree.start();
  if (circumstance != kStillLoading) rig.require_equal();
  generator.run(kGeneratedSteps / 2);
  if (circumstance == kStreaming) rig.require_equal();
  if (circumstance == kOriginDown) rig.tree.kill("hq");
  generator.run(kGeneratedSteps / 2);
  rig.tree.start();
  rig.require_equal();
  // A load would hide a statement that the parser got wrong.
  const std::string log = rig.origin_log();
  for (const char* sign : {"not what its log told", "loads again: its rows", "not understood", "it has no column"}) {
    const size_t place = log.find(sign);
    if (place != std::string::npos) throw Error("the parser erred: {}", log.substr(log.rfind('\n', place) + 1, 200));
  }
}

void run_generated_mysql_script(uint32_t seed) {
  MigratedTree rig;
  MysqlGenerator generator(rig.source, seed);
  try {
    run_generated_steps(rig, generator, seed);
  } catch (const std::exception&) {
    // Not through Catch, which would wrap the lines.
    std::printf("-- The script of FANLOG_SEEDS=%u\n%s", seed, generator.script().c_str());
    throw;
  }
}

}  // namespace

TEST_CASE("generated DDL and DML of MySQL leave the copies equal", "[generator][sample]") {
  for_each_seed(chosen_seeds("1-6"), run_generated_mysql_script);
}

TEST_CASE("more generated DDL and DML of MySQL", "[slow]") { for_each_seed("7-40", run_generated_mysql_script); }

}  // namespace fanlog::test
