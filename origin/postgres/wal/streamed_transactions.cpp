#include "origin/postgres/wal/streamed_transactions.h"

#include <algorithm>

namespace fanlog::pg_source {
namespace {

// Every frame's header lists the early transactions, so they must be few.
constexpr size_t kMostEarlyAtOnce = 16;
constexpr size_t kSubtransactionsInOneQuestion = 10'000;

// In a block, all messages but the replication origin's name their subtransaction.
uint32_t take_subtransaction(uint8_t kind, ByteReader& message) {
  return kind == 'O' ? 0 : message.big_endian<uint32_t>();
}

}  // namespace

bool StreamedTransactions::Open::was_aborted(uint32_t subtransaction) const {
  return std::binary_search(aborted.begin(), aborted.end(), subtransaction);
}

bool StreamedTransactions::Open::has_rows() const {
  return has_rows_outside_subtransactions ||
         !std::all_of(subtransactions.begin(), subtransactions.end(), [&](uint32_t one) { return was_aborted(one); });
}

void StreamedTransactions::read(std::string_view message, Lsn lsn) {
  ByteReader reader(message);
  const uint8_t kind = reader.byte();
  if (kind == 'I' || kind == 'U' || kind == 'D') {
    if (block_ == nullptr) decoder_.note_row(lsn);
    if (block_ != nullptr && block_->first_row == 0) block_->first_row = lsn;
  }
  if (block_ != nullptr) return kind == 'E' ? end_block() : continue_block(message);
  if (kind != 'S' && kind != 'A' && kind != 'c') return decoder_.read(kind, reader);
  if (decoder_.in_transaction()) throw Error("the source sent a part of one transaction inside another");
  if (kind == 'S') return start_block(reader);
  kind == 'A' ? abort(reader) : commit(reader);
}

StreamedTransactions::Open& StreamedTransactions::find(uint32_t transaction) {
  const auto found = open_.find(transaction);
  if (found == open_.end()) throw Error("the source sent transaction {} without its beginning", transaction);
  return found->second;
}

void StreamedTransactions::start_block(ByteReader message) {
  const auto transaction = message.big_endian<uint32_t>();
  if (message.byte() != 0) {
    const TransactionId id = decoder_.widen(transaction);
    if (!open_.emplace(transaction, Open{.id = id, .spool = Spool(folder_)}).second) {
      throw Error("the source began transaction {} twice", transaction);
    }
    if (sends_early_ && lane_.early_count() < kMostEarlyAtOnce) lane_.begin_early(id);
  }
  block_ = &find(transaction);
  lane_.flush();
  block_is_early_ = lane_.is_early(block_->id);
  if (block_is_early_) lane_.resume_early(block_->id);
}

void StreamedTransactions::continue_block(std::string_view message) {
  ByteReader reader(message);
  const uint8_t kind = reader.byte();
  if (std::string_view("ORYIUDTM").find(static_cast<char>(kind)) == std::string_view::npos) {
    throw Error("the source sent a message of the kind {} in an open transaction", kind);
  }
  const uint32_t subtransaction = take_subtransaction(kind, reader);
  std::vector<uint32_t>& seen = block_->subtransactions;
  const bool is_sub = subtransaction != 0 && subtransaction != static_cast<uint32_t>(block_->id);
  if (is_sub && (seen.empty() || seen.back() != subtransaction)) seen.push_back(subtransaction);
  if (!is_sub && std::string_view("IUDT").find(static_cast<char>(kind)) != std::string_view::npos) {
    block_->has_rows_outside_subtransactions = true;
  }
  // A relation message also goes to the main decoder at once. The source does not repeat it for later transactions, so
  // they rely on the one that was sent last, whatever the order of commits.
  if (kind == 'R') decoder_.read(kind, reader);
  block_->spool.append(message);
  if (!block_is_early_) return;
  if (decoder_.read_early(kind, reader, block_->described) && !decoder_.is_before_text_change(block_->first_row))
    return;
  block_is_early_ = false;
  lane_.abort();
  lane_.void_early(block_->id);
}

void StreamedTransactions::end_block() {
  if (block_is_early_) lane_.pause_early();
  block_ = nullptr;
}

// The source may also report a transaction of which it sent nothing.
void StreamedTransactions::abort(ByteReader message) {
  const auto found = open_.find(message.big_endian<uint32_t>());
  if (found == open_.end()) return;
  if (lane_.is_early(found->second.id)) lane_.void_early(found->second.id);
  if (const auto aborted = message.big_endian<uint32_t>(); aborted != found->first) {
    found->second.aborted.push_back(aborted);
  } else {
    open_.erase(found);
  }
}

// The source reports a rollback only if it has noted that it sent the subtransaction. PostgreSQL 15 fails to note that
// for a large one that it sent from its spill files, as after a restart of the read. So the source is asked which of
// the subtransactions were rolled back.
void StreamedTransactions::find_unreported_aborts(Open& open) const {
  std::vector<TransactionId> asked;
  for (size_t i = 0; i < open.subtransactions.size(); ++i) {
    asked.push_back(decoder_.widen(open.subtransactions[i]));
    if (asked.size() < kSubtransactionsInOneQuestion && i + 1 < open.subtransactions.size()) continue;
    for (const uint64_t aborted : find_aborted_(asked)) open.aborted.push_back(static_cast<uint32_t>(aborted));
    asked.clear();
  }
  std::sort(open.aborted.begin(), open.aborted.end());
}

void StreamedTransactions::commit(ByteReader message) {
  const auto transaction = message.big_endian<uint32_t>();
  Open open = std::move(find(transaction));
  open_.erase(transaction);
  open.commit = message.rest();
  message.byte();  // flags
  std::string begin(message.take(sizeof(Lsn)));
  message.take(sizeof(Lsn));
  begin.append(message.take(sizeof(int64_t)));
  put_big_endian(begin, transaction);

  find_unreported_aborts(open);
  lane_.flush();
  if (lane_.is_early(open.id)) {
    const bool stands = open.aborted.empty() && !decoder_.is_before_text_change(open.first_row);
    if (stands && decoder_.commit_early(ByteReader(begin), ByteReader(open.commit), open.has_rows())) return;
    lane_.void_early(open.id);
  }
  decoder_.begin_replay(ByteReader(begin), open.has_rows());
  decoder_.note_row(open.first_row);
  replayed_ = std::move(open);
}

void StreamedTransactions::replay_one_message() {
  const std::optional<std::string_view> message = replayed_->spool.next();
  if (!message) {
    decoder_.read('C', ByteReader(replayed_->commit));
    return replayed_.reset();
  }
  ByteReader reader(*message);
  const uint8_t kind = reader.byte();
  const uint32_t subtransaction = take_subtransaction(kind, reader);
  // A relation message is replayed even from an aborted subtransaction, as later rows may rely on it.
  if (kind == 'R' || !replayed_->was_aborted(subtransaction))
    decoder_.read_replayed(kind, reader, replayed_->described);
}

}  // namespace fanlog::pg_source
