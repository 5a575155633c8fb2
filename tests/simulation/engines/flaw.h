#pragma once

namespace fanlog::test {

// A mistake that the tests put between an engine and its fake database, to show that the checks would notice it.
enum class Flaw {
  None,
  // The sink commits its rows, and then its position in another transaction.
  PositionApartFromRows,
  // The changes that a load has to merge into its rows never reach them.
  NoMerge,
  // The sink lets go of its queue without having the target flush.
  NoFlush,
  // An audit's scan finds the rows that should be there, whatever the target holds.
  BlindAudit,
  // A load does not wait until the source shows the commits that it has logged.
  NoWaitForVisibility,
  // The source is told of positions that the origin has not synced.
  EarlyConfirmation,
  // The source's ledger of proposals now and then misses a commit that has their rows.
  ForgetfulLedger,
  // Applications may change the rows that the sink has locked.
  NoRowLocks,
};

}  // namespace fanlog::test
