#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>

#include "relay/control/report.h"
#include "sink/audit/table_comparison.h"
#include "sink/context.h"
#include "support/runtime/threads.h"

namespace fanlog {

// What the running audit has done about a table so far.
struct AuditTrail {
  // How often differing rows were repaired, or had moved away before they could be named.
  int rounds = 0;
  int times_out_of_room = 0;
  // What was found first, or why the table was loaded again.
  std::optional<AuditFinding> finding;
  // Why the target refused to change the table. It is empty if the target has not.
  std::string refusal;
};

// What the auditor has learnt that must outlive a rollback.
struct AuditMemory {
  std::map<TableId, AuditTrail> trails;
};

// Runs a sink's audits, one after the other, while the live lane goes on. For each table it asks for digests, then for
// the rows of the ranges that differ. Rows can move between the two, and a repair can miss, so only digests that agree
// end a table as equal or repaired. The target is scanned on another thread. Orders are noted in the target, so an
// audit starts again after a restart.
class Auditor {
 public:
  Auditor(const SinkContext& context, AuditMemory& memory);
  ~Auditor();

  // These take the live lane's events, each with the first frame of its transaction.
  void take(const AuditOrder& order, FrameNumber frame);
  void take(const AuditPoint& point, FrameNumber frame);
  void take(const AuditResult& result, FrameNumber frame);

  // The target has refused a repair of the table, or a change that adopted rows may be in the way of. The auditor acts
  // on that after the rollback that must follow.
  void note_refusal(TableId table, std::string reason);
  // Loads the adopted tables whose old rows were in the way of a change. Call it before the live lane goes on.
  void reload_refused_adoptions();
  // Starts what is due and concludes finished comparisons, between live transactions. Says whether there is news.
  bool work();

  // Stops needing the frames since the audits' points, as the disk has no room for them. The tables are asked for again
  // a few times, and then fail.
  void give_way();
  bool is_comparing() const;
  // The oldest frame that it will read again.
  std::optional<FrameNumber> oldest_needed_frame() const;
  void describe(RoleReport& report) const;

 private:
  // One question to the origin about one table. The answer is two events of the live lane: a point, at which the sink
  // opens a scan, and then a result.
  struct Check {
    AuditRequest request;
    bool rows_counted = false;
    // These are set at the point.
    uint64_t point = 0;
    FrameNumber frame = 0;
    TableViewPtr view;
    std::optional<uint64_t> drift;
    std::stop_source stop;
    std::unique_ptr<RowScan> scan;
    // These are set at the result.
    Snapshot snapshot;
    size_t range_count = 0;
    Task<Difference> comparison;
  };

  void save_orders();
  void begin_audit();
  void end_audit();
  void ask(TableId table, uint32_t range_count = 0, std::vector<uint32_t> ranges = {});
  // Returns nothing if the table was truncated, or is no longer what it was at the point.
  std::optional<std::vector<RowSection>> changes_since_point(const Check& check, FrameNumber until);
  void conclude(TableId table);
  void repair(TableId table, const Difference& difference, const std::vector<RowSection>& since_point);
  // Deals with a difference that cannot be mended row by row.
  void give_up_on_rows(TableId table, AuditFinding finding);
  void reload(TableId table, AuditFinding finding);
  // `equal` says that the table's digests agree.
  void finish(TableId table, std::optional<AuditFinding> finding, bool equal);
  AuditFinding finding_of(TableId table, AuditFinding::Verdict verdict, std::string summary) const;
  void fail(TableId table, const std::string& reason);

  TargetState& state_;
  StreamQueue& queue_;
  Recipient& recipient_;
  size_t ranges_asked_;
  // This is null if the target keeps no rows.
  StoredRows* stored_rows_;
  AuditMemory& memory_;
  std::vector<AuditOutcome> ended_;
  // The first order is running if `outcome_` is set.
  std::deque<AuditOrder> orders_;
  FrameNumber ordered_at_ = 0;
  std::optional<AuditOutcome> outcome_;
  std::map<TableId, Check> checks_;
  bool has_news_ = false;
};

}  // namespace fanlog
