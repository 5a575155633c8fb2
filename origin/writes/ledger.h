#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "origin/writes/write_session.h"

// The source remembers which proposals it has decided, in the transaction that decides them. A sink may so send any of
// them again at any time. Numbers alone would not do: a copy that is restored from a backup uses them again, and may
// hold changes that the source has applied since under other numbers. So a sink's proposals form a tree, whose branches
// are told apart by their chains, and the ledger also knows each by the stamps of its changes.
namespace fanlog {

// What the ledger says of a proposal.
enum class Standing : uint8_t {
  New,
  // It is in the ledger.
  Decided,
  // It was decided under another id, which is now to be entered too.
  Renumbered,
  // The source may have applied some or all of it. It is refused, and so left to the operator.
  Doubtful,
  // It is older than the ledger, but a later proposal will show whether it is on the branch that was decided.
  Deferred,
  // The sink must send all its proposals again.
  OutOfTurn,
};

// One sink's part of the ledger, for the length of one transaction.
class SinkLedger {
 public:
  struct Series {
    // These two are as in ProposalBatch.
    ProposalId settled;
    uint64_t newest = 0;
    // Whether the sink is known to be on another branch than the horizon. `examine` keeps it up to date.
    bool& has_left_horizon;
  };

  static std::string head_key(const std::string& sink) { return 'h' + sink; }
  // `head` is the record of that key, or empty. At least `length` proposals are remembered.
  SinkLedger(WriteSession& session, std::string sink, std::string_view head, uint64_t length);

  // Takes successive proposals, each as if those before it had been decided. It ends after one that is OutOfTurn.
  std::vector<Standing> examine(std::span<const Proposal* const> proposals, const Series& series);
  void enter(const Proposal& proposal);
  // Adds what has changed to `records`.
  void save(LedgerRecords& records);

  const ProposalId& latest() const { return latest_; }
  // The head of a ledger that knows only that `id` and all before it were decided, by `time`.
  static std::string head_at_horizon(const ProposalId& id, int64_t time);

 private:
  struct Entry {
    uint64_t chain = 0;
    uint64_t stamp = 0;
    uint64_t last_stamp = 0;
  };

  // Successive proposals of one branch.
  struct Span {
    uint64_t first = 0;
    // The latest time of any of them.
    int64_t time = 0;
    std::vector<Entry> entries;

    ProposalId last() const { return {first + entries.size() - 1, entries.back().chain}; }
    bool contains(const ProposalId& id) const;
    std::string encode() const;
    static Span decode(std::string_view bytes);
  };

  std::string span_key(uint64_t last_number) const;
  bool contains(const ProposalId& id);
  std::vector<std::pair<uint64_t, uint64_t>> read_stamps();
  void close_tail();
  void prune();

  WriteSession& session_;
  const std::string sink_;
  const uint64_t length_;

  // The head holds these. Its tail is the newest span, which gets a record of its own once it is long enough.
  ProposalId latest_;
  uint64_t highest_number_ = 0;
  int64_t latest_time_ = 0;
  // A proposal that was made after this time cannot be on another branch too.
  int64_t fork_time_ = INT64_MIN;
  // The spans up to here are forgotten. Their proposals were made by `horizon_time_`.
  ProposalId horizon_;
  int64_t horizon_time_ = 0;
  // A branch has left the forgotten part, so a proposal that was made by this time may be there under any number.
  int64_t doubt_time_ = INT64_MIN;
  uint64_t pruned_at_ = 0;
  Span tail_;

  bool is_changed_ = false;
  LedgerRecords changes_;
  // The spans that may hold the numbers from `window_start_` on, as far as one span reaches.
  std::optional<uint64_t> window_start_;
  std::vector<Span> window_;
};

// The latest proposal that was decided of each sink.
std::vector<Receipt> read_heads(WriteSession& session);
std::vector<Receipt> heads_in(const LedgerRecords& records);

// A ledger's heads outlive it in the origin's folder, when a sink is promoted and when the source is torn down.
std::string encode_heads(const std::vector<Receipt>& heads);
// Replaces the ledger with one that knows only those heads.
void adopt_heads(WriteSession& session, std::string_view encoded);

}  // namespace fanlog
