#include "origin/writes/block_server.h"

#include <algorithm>

#include "relay/proposals/block_request.h"
#include "scheme/rules/lineage.h"
#include "support/runtime/pacing.h"

namespace fanlog {
namespace {

constexpr uint64_t kLargestBlock = 100'000'000;
constexpr std::chrono::seconds kRepeatBlockAfter{30};
constexpr std::chrono::milliseconds kRetryBlockAfter{200};
// The origin may have yet to learn a sink's new key.
constexpr std::chrono::seconds kVerifyBlockAgainAfter{1};
constexpr std::chrono::seconds kPatienceWithSequences{10};
constexpr std::string_view kSequenceSubject = "sequence ";

}  // namespace

void BlockServer::serve(Instant deadline) {
  sequences_.clear();
  std::map<std::pair<std::string, uint64_t>, Asked> open;
  std::set<std::string> subjects;
  std::set<std::string> busy;
  for (const NodeReport& report : origin_.node.reports(origin_.stream)) {
    for (const BlockRequest& reported : report.role.writes.block_requests) {
      const std::pair name(report.name, reported.attempt);
      Asked& asked = open[name] = asked_[name];
      if (!asked.request && steady_now() >= asked.due_at && steady_now() <= deadline) {
        asked.request = verify(report.name, reported);
        if (!asked.request) asked.due_at = steady_now() + kVerifyBlockAgainAfter;
      }
      if (!asked.request) continue;
      const std::string subject = std::string(kSequenceSubject) + asked.request->sequence;
      subjects.insert(subject);
      Instant& due_at = asked.due_at;
      if (steady_now() < due_at || steady_now() > deadline || busy.contains(subject)) continue;
      session_.begin();
      try {
        session_.commit(encode_receipt_note(origin_, reserve(report.name, *asked.request)));
        due_at = steady_now() + kRepeatBlockAfter;
        origin_.troubles().cure(Activity::Writes, subject);
      } catch (WriteDelayed& delay) {
        session_.roll_back();
        due_at = steady_now() + kRetryBlockAfter;
        busy.insert(subject);
        delay.add_context(fmt::format("{} waits for a block of keys", report.name));
        origin_.troubles().raise(Trouble::of(Activity::Writes, subject, delay, Severity::Warning),
                                 kPatienceWithSequences);
      }
    }
  }
  asked_ = std::move(open);
  origin_.troubles().keep_only(Activity::Writes, [&](const std::string& subject) {
    return !subject.starts_with(kSequenceSubject) || subjects.contains(subject);
  });
}

std::optional<BlockRequest> BlockServer::verify(const std::string& sink, const BlockRequest& request) const {
  const std::shared_ptr<const ActiveTopology> active = origin_.node.active_topology();
  const NodeSpec* spec = active->topology.find(sink);
  if (spec == nullptr || !spec->key) return std::nullopt;
  return verify_block_request(request, origin_.stream, sink, *spec->key);
}

bool BlockServer::feeds_written_table(const std::string& sink, const std::string& sequence) {
  const StreamScheme& scheme = rights_.scheme();
  const NodeSpec* spec = scheme.topology.find(sink);
  if (spec == nullptr) return false;
  for (const auto& [id, definition] : scheme.catalog.tables()) {
    if (!Lineage(scheme.catalog, *definition->table).is_named_by(spec->rules.writes)) continue;
    if (const TableViewPtr view = rights_.view(sink, id); !view || !view->is_written) continue;
    if (!sequences_.contains(id)) sequences_.emplace(id, session_.sequences_of(*definition->table));
    if (std::ranges::count(sequences_.at(id), sequence) > 0) return true;
  }
  return false;
}

ReceiptNote BlockServer::reserve(const std::string& sink, const BlockRequest& request) {
  std::string key = 'b' + sink + '\0';
  put_big_endian(key, request.attempt);
  for (const auto& record : session_.read_records({&key, 1})) {
    const Event event = decode_event(record.second);
    if (const auto* kept = std::get_if<Receipts>(&event)) return {*kept};
  }

  SequenceBlock block;
  const DefinitionPtr sequence = rights_.scheme().catalog.definitions().get(request.sequence);
  if (!sequence || !feeds_written_table(sink, request.sequence)) {
    block.failure = fmt::format("no table among the `writes` of {} draws from that sequence", sink);
  } else {
    session_.set_savepoint();
    try {
      block = session_.reserve_block(*sequence, std::clamp<uint64_t>(request.count, 1, kLargestBlock));
      session_.release_savepoint();
    } catch (const WriteRefused& refusal) {
      session_.roll_back_to_savepoint();
      block.failure = refusal.what();
    }
  }
  block.sink = sink;
  block.sequence = request.sequence;
  block.attempt = request.attempt;
  ReceiptNote note{.receipts = {.blocks = {block}}};
  if (!block.failure.empty()) return note;
  session_.write_records({{key, encode_event(note.receipts)}});
  note.sequences.values.push_back({request.sequence, block.last});
  return note;
}

}  // namespace fanlog
