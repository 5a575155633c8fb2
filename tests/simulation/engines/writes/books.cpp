#include "tests/simulation/engines/writes/books.h"

#include "sink/records.h"
#include "tests/simulation/engines/fake_target.h"
#include "tests/simulation/engines/writes/tables.h"

namespace fanlog::test {

Books::Books(SourceDatabase& source, Trace& trace) : source_(source), trace_(trace) {
  source.on_proposals_decided = [this](const SourceTransaction& transaction, const auto& refusals) {
    note_decisions(transaction, refusals);
  };
}

void Books::note_commit(const std::string& sink, const Values& sale, bool is_apart) {
  commits_[sale[kIdColumn]] = {.sink = sink, .sale = sale, .is_apart = is_apart};
}

void Books::note_crash(const std::string& sink, const TargetContents& contents) {
  for (auto& [token, commit] : commits_) {
    if (commit.sink != sink || commit.is_lost || contents.tokens.contains(token)) continue;
    commit.is_lost = commit.is_undone = true;
    trace_.expect(!commit.is_applied && !commit.is_refused, "sent token {} before it was durable", token);
  }
}

void Books::note_restore(const std::string& sink, const TargetContents& contents) {
  for (auto& [token, commit] : commits_) {
    if (commit.sink != sink) continue;
    commit.was_restored = true;
    commit.is_lost = !contents.tokens.contains(token);
  }
}

Books::Commit& Books::decide(uint32_t token) {
  Commit& commit = commits_[token];
  trace_.expect(!commit.sink.empty() && !commit.is_undone, "decides token {}, which no copy has committed", token);
  commit.decided_at = std::min(commit.decided_at, source_.log().size() + 1);
  return commit;
}

// The origin cannot always tell which commits of a backup it has seen. It may refuse those once more, but must not try
// to apply them.
void Books::note_refusal(const RefusedWrite& refused) {
  trace_.note(fmt::format("refuses {} of {}: {}", refused.proposal.id.number, refused.sink, refused.detail));
  trace_.count("refusal for " + refused.reason);
  for (const ProposedChange& change : refused.proposal.changes) {
    const ProposedLayout& layout = refused.proposal.layouts.at(change.layout);
    if (layout.table != kSaleTable) continue;
    const uint32_t token = read_row(change.after, layout.columns)[kIdColumn];
    Commit& commit = decide(token);
    const bool was_tried = refused.reason != "restored";
    trace_.expect((!commit.is_applied && !commit.is_refused) || (commit.was_restored && !was_tried),
                  "decides token {} twice", token);
    commit.is_refused = true;
  }
}

void Books::note_decisions(const SourceTransaction& transaction,
                           const std::vector<std::shared_ptr<const RefusedWrite>>& refusals) {
  for (const Write& write : transaction.writes) {
    if (write.table->id != kSaleTable) continue;
    const uint32_t token = write.after.value()[kIdColumn];
    Commit& commit = decide(token);
    trace_.note(fmt::format("applies token {} of {}", token, commit.sink));
    trace_.count("local commit applied");
    trace_.expect(!commit.is_applied && !commit.is_refused, "decides token {} twice", token);
    commit.is_applied = true;
  }
  for (const std::shared_ptr<const RefusedWrite>& refused : refusals) note_refusal(*refused);
  for (const Write& write : transaction.writes) {
    if (write.table->id != kItemTable || !write.after) continue;
    const uint32_t note = (*write.after)[kNoteColumn];
    if (note == 0 || (write.before && (*write.before)[kNoteColumn] == note)) continue;
    const auto setter = commits_.find(note % 2 == 0 ? note - kFirstLargeNote : note);
    // A note that an insert brings may be an older one, if the origin has made a key change of a delete and an insert.
    if (setter == commits_.end() || !write.before) continue;
    trace_.expect(setter->second.is_applied || !setter->second.is_apart, "applies a part of token {}", setter->first);
  }
}

// A counter may have other writers' sales too, but has each of the copy's own that is applied or still pending, and no
// sale twice.
bool Books::shows_own_sales(const TargetContents& contents, const Values& stock, LogIndex position) const {
  uint32_t least = kFirstStockAmount;
  uint32_t most = kFirstStockAmount;
  bool may_be_renumbered = false;
  for (const auto& [token, commit] : commits_) {
    if (commit.sale[kRegionColumn] != stock[kIdColumn]) continue;
    const bool is_own = contents.tokens.contains(token);
    if (is_own && (commit.is_applied || commit.decided_at > position)) least += commit.sale[kAmountColumn];
    if (is_own && !commit.is_applied) most += commit.sale[kAmountColumn];
    may_be_renumbered |= is_own && commit.was_restored;
  }
  for (const Values& sale : source_.history().rbegin()->second.at(kSaleTable)->rows) {
    if (sale[kRegionColumn] == stock[kIdColumn]) most += sale[kAmountColumn];
  }
  return stock[kAmountColumn] >= least && (stock[kAmountColumn] <= most || may_be_renumbered);
}

void Books::check_commit(const TargetContents& contents) const {
  if (!contents.records.contains(kPositionRecord)) return;
  const Progress progress = decode_progress(contents.records.at(kPositionRecord));
  if (progress.position.commit != 0) return;
  const LogIndex position = index_of(progress.source_position);
  for (const auto& entry : contents.own_rows) {
    const auto& own = entry.second;
    if (commits_.at(own.token).decided_at <= position) continue;
    const auto key = parse_own_row_key(entry.first);
    const auto id = key.first;
    const auto row_id = key.second;
    const TargetTable& table = *contents.tables.at(id);
    const Values* shown = find_row(table.rows, row_id);
    const auto is_own = [&](ColumnId column) {
      const uint32_t setter = own.setters[column];
      if (setter == 0 || commits_.at(setter).decided_at <= position) return true;
      if (id == kStockTable && column == kAmountColumn) return shows_own_sales(contents, *shown, position);
      // A column that the rules withheld when the row was written has no local value.
      return column > kAmountColumn || (*own.row)[column] == 0 || (*shown)[column] == (*own.row)[column];
    };
    const bool is_shown = own.row ? shown != nullptr && std::ranges::all_of(table.columns, is_own) : shown == nullptr;
    trace_.expect(is_shown || table.may_differ, "no longer shows what token {} made of row {} of t{}", own.token,
                  row_id, id);
  }
}

void Books::check_end() const {
  for (const auto& [token, commit] : commits_) {
    trace_.expect(commit.is_applied || commit.is_refused || commit.is_lost,
                  "token {} of {} is neither applied nor on record", token, commit.sink);
  }
  std::map<uint32_t, uint32_t> sold;
  for (const Values& sale : source_.visible().at(kSaleTable)->rows) sold[sale[kRegionColumn]] += sale[kAmountColumn];
  for (const Values& stock : source_.visible().at(kStockTable)->rows) {
    const uint32_t expected = kFirstStockAmount + sold[stock[kIdColumn]];
    trace_.expect(stock[kAmountColumn] == expected, "the counter {} holds {}, and its sales make {}", stock[kIdColumn],
                  stock[kAmountColumn], expected);
  }
}

}  // namespace fanlog::test
