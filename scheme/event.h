#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "scheme/definition.h"
#include "scheme/writes/receipt.h"
#include "support/crypto.h"

// What a stream says besides rows. An event takes effect at its position, with the transaction that holds it.
namespace fanlog {

// Opens an epoch. A stream's first epoch forks from epoch 0.
struct EpochStart {
  Position fork;
  PublicKey signing_key;
  // This tells the source database from any other. Only the source's connector reads it.
  std::string source_identity;
  // What the stream calls the source's objects, where that differs from the source's own ids. Only the source's
  // connector reads it.
  std::string source_ids;
  // A sink may join after this event, so it takes the dialect from its catalog instead.
  SourceDialect dialect;

  bool operator==(const EpochStart&) const = default;
};

struct SchemeChange {
  // In `stale`, this says that the origin has lost definitions which the sinks may have. It sends no rows of a table
  // that it does not know, so no table of a sink is current from here on.
  static constexpr TableId kUnknownTables = 0;

  CatalogChange change;
  // Tables whose rows no longer fit their definitions. The origin sends none until it has read the source's whole
  // catalog again, and then lists them as rewritten.
  std::vector<TableId> stale;
  // The origin has just read the whole catalog, so nothing is stale any more.
  bool marks_catalog_fresh = false;
  // The source changed in some way that it could not describe.
  bool marks_catalog_stale = false;
  // Only an origin reads these two. The first is set when the origin begins to hash with another key, and is that
  // key's id. The second is a whole SchemeChange that only the origin can decrypt, of which sinks got masked versions.
  std::string mask_key_id;
  std::string unmasked_change;
};

// New rules: a topology.
struct Activation {
  std::string document;
  // Unless this is 0, the document is an excerpt with only what differs from that version. See topology/excerpt.h.
  uint64_t amended_version = 0;
  std::vector<std::string> removed_nodes;
};

// The whole scheme, for sinks that join the stream here and load every table.
struct FullScheme {
  CatalogChange catalog;
  std::string document;
  // The operator ordered this, so it holds for a sink that has already joined, and may replace a target's rows.
  bool is_reload = false;
  // If the operator ordered the sink to adopt the target's rows, this is the id of the audit that repairs them.
  uint64_t adoption = 0;
};

// The operator orders the section's sinks to load these tables again.
struct TableReload {
  std::vector<TableId> tables;
};

struct SequenceValues {
  std::vector<SequenceValue> values;
};

// Which transactions a read of the source saw.
struct Snapshot {
  TransactionId first_unseen = 0;
  // The read did not see these either, though they are below `first_unseen`. They are in ascending order.
  std::vector<TransactionId> open;

  // A read of the origin's own rows, as for `follow`, has no snapshot of the source. It saw exactly the commits that
  // the stream has before its anchor.
  bool is_of_stream() const { return first_unseen == 0; }
  bool saw(TransactionId transaction) const;
  bool operator==(const Snapshot&) const = default;
};

// Ends a run of one table's rows in a load lane.
struct LoadStep {
  TableId table = 0;
  // The requests that it serves. It may be empty after the first step.
  std::vector<uint64_t> attempts;
  // An attempt's steps count from 0.
  uint64_t index = 0;
  Snapshot snapshot;
  // A source position after every transaction that the snapshot saw.
  SourcePosition anchor;
  // A request with this token gets the rows after these. It is empty if the table cannot be read in ranges.
  std::string resume_token;
  uint64_t rows_expected = 0;
  bool ends_table = false;
  // Why the source refused the read, which ends the attempt.
  std::string failure;
  // A first step may say how many rows each of `attempts` gets. `rows_expected` is then 0 in all steps.
  std::vector<uint64_t> rows_expected_by_attempt;
  // A lane may open with a step for table 0, which says nothing but the tables that may follow in it.
  std::vector<TableId> lane_tables;
};

// The operator orders the section's sinks to audit these tables, or all if there are none.
struct AuditOrder {
  uint64_t id = 0;
  std::vector<TableId> tables;
  bool repair = false;
};

// The sinks with these requests hold on to the table's rows as they are here. The source is read afterwards.
struct AuditPoint {
  uint64_t id = 0;
  TableId table = 0;
  std::vector<uint64_t> attempts;
};

// What the source held, for one route.
struct AuditResult {
  uint64_t point = 0;
  TableId table = 0;
  // It saw every transaction before the point, and perhaps some after it.
  Snapshot snapshot;
  // If the request named no ranges, there is one digest for each range.
  std::vector<uint64_t> digests;
  // If it named some, these are their rows, each after its size, unless they were too many.
  std::string rows;
  bool too_many_rows = false;
  std::string failure;
};

// The operator orders the section's sink to pass over the transaction at which it is halted.
struct SkipOrder {
  Position position;
};

using Event = std::variant<EpochStart, SchemeChange, Activation, FullScheme, TableReload, SequenceValues, LoadStep,
                           AuditOrder, AuditPoint, AuditResult, SkipOrder, Receipts>;

std::string encode_event(const Event& event);
// Throws an Error if the bytes are malformed, or an event of a later version.
Event decode_event(std::string_view bytes);

std::string encode_definition(const Definition& definition);
Definition decode_definition(std::string_view bytes);

}  // namespace fanlog
