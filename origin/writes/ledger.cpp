#include "origin/writes/ledger.h"

#include <algorithm>

#include "scheme/event.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr uint8_t kLedgerFormat = 1;
constexpr size_t kShortestSpan = 32;
constexpr size_t kLongestSpan = 1024;
constexpr size_t kRecordsAtOnce = 256;
// Old spans are looked for whenever this part of the ledger's length has been added, or at most so many proposals.
constexpr uint64_t kPruningsInLength = 4;
constexpr uint64_t kMostBetweenPrunings = 4096;

void put_id(std::string& out, const ProposalId& id) {
  put_varint(out, id.number);
  put_big_endian(out, id.chain);
}

ProposalId take_id(ByteReader& in) {
  const uint64_t number = in.varint();
  return {number, in.big_endian<uint64_t>()};
}

ByteReader open_record(std::string_view bytes) {
  ByteReader in(bytes);
  if (const uint8_t format = in.byte(); format != kLedgerFormat) {
    throw Error(Remedy("Upgrade this origin"), "the source's ledger of writes has format {}", format);
  }
  return in;
}

template <typename Visit>
void visit_records(WriteSession& session, std::string from, const std::string& to, const Visit& visit) {
  for (size_t found = kRecordsAtOnce; found == kRecordsAtOnce;) {
    const LedgerRecords page = session.scan_records(from, to, kRecordsAtOnce);
    found = page.size();
    if (found > 0) from = page.rbegin()->first + '\0';
    visit(page);
  }
}

}  // namespace

bool SinkLedger::Span::contains(const ProposalId& id) const {
  return id.number >= first && id.number - first < entries.size() && entries[id.number - first].chain == id.chain;
}

std::string SinkLedger::Span::encode() const {
  std::string out(1, static_cast<char>(kLedgerFormat));
  put_varint(out, first);
  put_signed_varint(out, time);
  for (const Entry& entry : entries) {
    for (const uint64_t part : {entry.chain, entry.stamp, entry.last_stamp}) put_big_endian(out, part);
  }
  return out;
}

SinkLedger::Span SinkLedger::Span::decode(std::string_view bytes) {
  ByteReader in = open_record(bytes);
  Span span{.first = in.varint(), .time = in.signed_varint()};
  while (!in.done()) {
    span.entries.push_back({in.big_endian<uint64_t>(), in.big_endian<uint64_t>(), in.big_endian<uint64_t>()});
  }
  return span;
}

SinkLedger::SinkLedger(WriteSession& session, std::string sink, std::string_view head, uint64_t length)
    : session_(session), sink_(std::move(sink)), length_(length) {
  if (head.empty()) return;
  ByteReader in = open_record(head);
  latest_ = take_id(in);
  horizon_ = take_id(in);
  horizon_time_ = in.signed_varint();
  highest_number_ = horizon_.number;
  latest_time_ = horizon_time_;
  if (in.done()) return;
  highest_number_ = in.varint();
  latest_time_ = in.signed_varint();
  fork_time_ = in.signed_varint();
  doubt_time_ = in.signed_varint();
  pruned_at_ = in.varint();
  tail_ = Span::decode(in.rest());
}

std::string SinkLedger::head_at_horizon(const ProposalId& id, int64_t time) {
  std::string head(1, static_cast<char>(kLedgerFormat));
  put_id(head, id);
  put_id(head, id);
  put_signed_varint(head, time);
  return head;
}

void SinkLedger::save(LedgerRecords& records) {
  if (!is_changed_) return;
  if (tail_.entries.size() >= std::min<uint64_t>(kShortestSpan, length_)) close_tail();
  if (highest_number_ >= pruned_at_ + std::min(kMostBetweenPrunings, length_ / kPruningsInLength)) prune();
  std::string head(1, static_cast<char>(kLedgerFormat));
  put_id(head, latest_);
  put_id(head, horizon_);
  put_signed_varint(head, horizon_time_);
  put_varint(head, highest_number_);
  put_signed_varint(head, latest_time_);
  put_signed_varint(head, fork_time_);
  put_signed_varint(head, doubt_time_);
  put_varint(head, pruned_at_);
  records[head_key(sink_)] = head + tail_.encode();
  records.merge(changes_);
}

// A span's key goes on with its last chain, as branches share numbers.
std::string SinkLedger::span_key(uint64_t last_number) const {
  std::string key = 's' + sink_ + '\0';
  put_big_endian(key, last_number);
  return key;
}

bool SinkLedger::contains(const ProposalId& id) {
  if (id.number == 0 || id.number > highest_number_) return false;
  if (id == latest_ || id == horizon_ || tail_.contains(id)) return true;
  if (!window_start_ || id.number < *window_start_ || id.number > *window_start_ + kLongestSpan) {
    window_start_ = id.number;
    window_.clear();
    visit_records(session_, span_key(id.number), span_key(id.number + 2 * kLongestSpan), [&](const auto& page) {
      for (const auto& record : page) window_.push_back(Span::decode(record.second));
    });
  }
  return std::ranges::any_of(window_, [&](const Span& span) { return span.contains(id); });
}

std::vector<std::pair<uint64_t, uint64_t>> SinkLedger::read_stamps() {
  std::vector<std::pair<uint64_t, uint64_t>> stamps;
  const auto add = [&](const Span& span) {
    for (const Entry& entry : span.entries) stamps.emplace_back(entry.stamp, entry.last_stamp);
  };
  add(tail_);
  visit_records(session_, span_key(0), span_key(UINT64_MAX), [&](const LedgerRecords& page) {
    for (const auto& record : page) add(Span::decode(record.second));
  });
  std::ranges::sort(stamps);
  return stamps;
}

std::vector<Standing> SinkLedger::examine(std::span<const Proposal* const> proposals, const Series& series) {
  // These are as they will be once the proposals so far are entered.
  ProposalId latest = latest_;
  int64_t fork_time = fork_time_;
  int64_t doubt_time = doubt_time_;
  std::optional<std::vector<std::pair<uint64_t, uint64_t>>> stamps;

  const auto standing_of = [&](const Proposal& proposal) {
    const uint64_t number = proposal.id.number;
    if (contains(proposal.id)) return Standing::Decided;
    if (number > horizon_.number) series.has_left_horizon = false;
    if (number <= horizon_.number && series.newest >= horizon_.number && !series.has_left_horizon) {
      if (number < horizon_.number) return Standing::Deferred;
      series.has_left_horizon = true;
      return Standing::OutOfTurn;
    }
    if (proposal.previous() != latest) {
      if (proposal.previous() != series.settled && !contains(proposal.previous())) return Standing::OutOfTurn;
      fork_time = latest_time_;
    }
    latest = proposal.id;
    if (number <= horizon_.number) doubt_time = horizon_time_;
    if (proposal.time <= fork_time) {
      if (!stamps) stamps = read_stamps();
      if (std::ranges::binary_search(*stamps, std::pair(proposal.stamp, proposal.last_stamp))) {
        return Standing::Renumbered;
      }
      const auto other = std::ranges::lower_bound(*stamps, std::pair(proposal.stamp, uint64_t{0}));
      if (other != stamps->end() && other->first == proposal.stamp) return Standing::Doubtful;
    }
    return proposal.time <= doubt_time ? Standing::Doubtful : Standing::New;
  };

  std::vector<Standing> standings;
  for (const Proposal* proposal : proposals) {
    standings.push_back(standing_of(*proposal));
    if (standings.back() == Standing::OutOfTurn) break;
  }
  return standings;
}

void SinkLedger::enter(const Proposal& proposal) {
  const bool forks = proposal.previous() != latest_;
  if (forks) fork_time_ = latest_time_;
  if (proposal.id.number <= horizon_.number) doubt_time_ = horizon_time_;
  if (forks || tail_.entries.size() >= kLongestSpan) close_tail();
  if (tail_.entries.empty()) tail_ = {.first = proposal.id.number, .time = proposal.time};
  tail_.entries.push_back({proposal.id.chain, proposal.stamp, proposal.last_stamp});
  tail_.time = std::max(tail_.time, proposal.time);
  latest_ = proposal.id;
  latest_time_ = std::max(latest_time_, proposal.time);
  highest_number_ = std::max(highest_number_, proposal.id.number);
  is_changed_ = true;
}

void SinkLedger::close_tail() {
  if (tail_.entries.empty()) return;
  std::string key = span_key(tail_.last().number);
  put_big_endian(key, tail_.last().chain);
  changes_[key] = std::exchange(tail_, {}).encode();
}

void SinkLedger::prune() {
  pruned_at_ = highest_number_;
  if (highest_number_ <= length_) return;
  for (const auto& [key, bytes] :
       session_.scan_records(span_key(0), span_key(highest_number_ - length_), kRecordsAtOnce)) {
    const Span span = Span::decode(bytes);
    if (!span.entries.empty() && span.last().number >= horizon_.number) horizon_ = span.last();
    horizon_time_ = std::max(horizon_time_, span.time);
    changes_[key] = "";
  }
}

std::vector<Receipt> heads_in(const LedgerRecords& records) {
  std::vector<Receipt> heads;
  for (const auto& [key, bytes] : records) {
    if (!key.starts_with(SinkLedger::head_key(""))) continue;
    ByteReader in = open_record(bytes);
    heads.push_back({.sink = key.substr(1), .id = take_id(in)});
  }
  return heads;
}

std::vector<Receipt> read_heads(WriteSession& session) {
  LedgerRecords heads;
  visit_records(session, "h", "i", [&](const LedgerRecords& page) { heads.insert(page.begin(), page.end()); });
  return heads_in(heads);
}

std::string encode_heads(const std::vector<Receipt>& heads) {
  if (heads.empty()) return "";
  std::string encoded;
  put_signed_varint(encoded, microseconds_since_1970());
  return encoded + encode_event(Receipts{.receipts = heads});
}

void adopt_heads(WriteSession& session, std::string_view encoded) {
  ByteReader in(encoded);
  const int64_t time = in.signed_varint();
  const Event event = decode_event(std::string(in.rest()));
  const auto* heads = std::get_if<Receipts>(&event);
  if (heads == nullptr) throw Error("the origin's note of the ledger of writes is damaged");
  visit_records(session, "a", "z", [&](LedgerRecords page) {
    for (auto& record : page) record.second.clear();
    session.write_records(page);
  });
  LedgerRecords records;
  for (const Receipt& head : heads->receipts) {
    records[SinkLedger::head_key(head.sink)] = SinkLedger::head_at_horizon(head.id, time);
  }
  session.write_records(records);
}

}  // namespace fanlog
