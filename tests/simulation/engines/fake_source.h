#pragma once

#include "origin/source.h"
#include "tests/simulation/engines/flaw.h"
#include "tests/simulation/engines/source_database.h"

namespace fanlog::test {

// What all sessions of the fake source's connector use. It outlives the origin's processes.
struct SourceAccess {
  Connection connect(const std::stop_token& stop) const {
    return {scheduler, database.server, [stop] { return stop.stop_requested(); }};
  }

  SourceDatabase& database;
  Scheduler& scheduler;
  Dice& dice;
  Trace& trace;
  Flaw flaw = Flaw::None;
  // The origin then has one more thread, which changes what a seed does.
  bool takes_writes = false;
  // The rows in one range of a table.
  size_t range_rows = 0;
  // Called before the source forgets its log up to this place.
  std::function<void(LogIndex)> on_confirm;
};

constexpr std::string_view kFakeSourceIdentity = "the fake source";

// A source of no kind that Fanlog knows.
SourceDialect fake_dialect();
Definition definition_of(const Table& table);

std::unique_ptr<Source> open_fake_source(const SourceAccess& access);

// The sessions, each of which has a file of its own.
std::unique_ptr<CaptureSession> open_fake_capture(const SourceAccess& access, const OriginContext& origin,
                                                  const std::stop_token& stop);
std::unique_ptr<ReadSession> open_fake_reads(const SourceAccess& access, const std::stop_token& stop);
void write_fake_marker(const SourceAccess& access, const Connection& connection, MarkerId id);

}  // namespace fanlog::test
