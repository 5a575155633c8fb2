#include "origin/load/step_spool.h"

#include <algorithm>
#include <utility>

#include "relay/queue/disk_reserve.h"
#include "relay/queue/record.h"
#include "scheme/frames/compression.h"
#include "scheme/frames/section.h"
#include "support/error.h"

namespace fanlog {
namespace {

constexpr size_t kStepBlockBytes = size_t{1} << 20U;
// A block's head holds its kind, its compression, its stored and raw sizes, and the checksum of what is stored.
constexpr size_t kStepHeadBytes = 2 + 2 * sizeof(uint32_t) + sizeof(uint64_t);
constexpr uint64_t kSmallestSpoolFile = uint64_t{16} << 20U;
// A short spool is likely to be taken soon, and then compressing it would only slow the load.
constexpr uint64_t kCompressedFrom = uint64_t{256} << 20U;

}  // namespace

// Live changes need the disk more than a load does, so a spool leaves them at least as much as it takes.
bool StepSpool::has_room(uint64_t bytes) const {
  const std::optional<DiskSpace> space = disk_->space(path_.parent_path());
  return !space || space->free >= std::max(2 * disk_reserve(*space), bytes_) + bytes;
}

bool StepSpool::crowds_the_queue() const {
  const std::optional<DiskSpace> space = empty() ? std::nullopt : disk_->space(path_.parent_path());
  return space && space->free < disk_reserve(*space) + std::min(bytes_, disk_reserve(*space) / 4);
}

void StepSpool::add_row(const std::vector<Cell>& row) {
  put_varint(unwritten_, row.size());
  for (const Cell& cell : row) {
    if (cell.bytes.size() < kStepBlockBytes) {
      put_cell(unwritten_, cell);
      continue;
    }
    put_varint(unwritten_, static_cast<uint64_t>(cell.state) + cell.bytes.size());
    write_in_place(cell.bytes);
  }
  if (unwritten_.size() >= kStepBlockBytes) write_rows();
}

void StepSpool::add_binary_rows(const BinaryRows& rows) {
  open_step_.is_binary = true;
  const std::string head = binary_section_head(rows);
  put_varint(unwritten_, head.size() + rows.bytes.size());
  unwritten_ += head;
  write_in_place(rows.bytes);
}

bool StepSpool::has_binary_rows() const {
  return std::any_of(steps_.begin(), steps_.end(), [](const StepRows& step) { return step.is_binary; });
}

void StepSpool::end_step(const LoadStep& step) {
  write_rows();
  write_block(BlockKind::Step, encode_event(step));
  steps_.push_back(std::exchange(open_step_, {}));
}

void StepSpool::write_rows() {
  if (!unwritten_.empty()) write_block(BlockKind::Rows, unwritten_);
  unwritten_.clear();
}

// Many bytes go to the disk from where they lie.
void StepSpool::write_in_place(std::string_view bytes) {
  write_rows();
  for (size_t at = 0; at < bytes.size(); at += kStepBlockBytes) {
    write_block(BlockKind::Rows, bytes.substr(at, kStepBlockBytes));
  }
}

void StepSpool::write_block(BlockKind kind, std::string_view raw) {
  std::string compressed;
  const Compression compression =
      bytes_ < kCompressedFrom ? Compression::None : append_compressed(raw, Compression::Lz4, compressed);
  const std::string_view stored = compression == Compression::None ? raw : compressed;
  std::string head{static_cast<char>(kind), static_cast<char>(compression)};
  put_big_endian(head, static_cast<uint32_t>(stored.size()));
  put_big_endian(head, static_cast<uint32_t>(raw.size()));
  put_big_endian(head, checksum_of(stored));
  try {
    // Files grow with the spool, so that a huge one does not use up the process's file descriptors.
    if (segments_.empty() || segments_.back().written >= std::max(kSmallestSpoolFile, bytes_ / 8)) {
      segments_.push_back({disk_->create(path_)});
      disk_->remove(path_);
    }
    Segment& last = segments_.back();
    last.file->write(last.written, head);
    last.file->write(last.written + head.size(), stored);
    last.written += head.size() + stored.size();
  } catch (const Error& trouble) {
    throw Unavailable("cannot keep its rows in {}: {}", path_.parent_path().string(), trouble.what());
  }
  bytes_ += head.size() + stored.size();
  if (kind == BlockKind::Rows) open_step_.size += raw.size();
}

StepSpool::BlockKind StepSpool::read_block(std::string& raw) {
  Segment& first = segments_.front();
  const std::string head = first.file->read(first.taken, kStepHeadBytes);
  ByteReader fields(head);
  const auto kind = static_cast<BlockKind>(fields.byte());
  const auto compression = static_cast<Compression>(fields.byte());
  const uint64_t stored_size = std::min<uint64_t>(fields.big_endian<uint32_t>(), first.written - first.taken);
  const auto raw_size = fields.big_endian<uint32_t>();
  std::optional<std::string> bytes = first.file->read(first.taken + kStepHeadBytes, stored_size);
  if (checksum_of(*bytes) != fields.big_endian<uint64_t>()) throw Error("a block fails its checksum");
  if (compression != Compression::None) bytes = decompress(*bytes, compression, raw_size);
  if (!bytes || bytes->size() != raw_size || kind > BlockKind::Step) throw Error("a block's head is damaged");
  raw = std::move(*bytes);
  first.taken += kStepHeadBytes + stored_size;
  if (first.taken >= first.written) {
    bytes_ -= first.written;
    segments_.pop_front();
  }
  return kind;
}

LoadStep StepSpool::take_step(std::string& rows) {
  FANLOG_ASSERT(!empty());
  rows.clear();
  try {
    std::string block;
    while (read_block(block) == BlockKind::Rows) {
      if (segments_.empty()) throw Error("a step has no end");
      if (rows.empty()) {
        rows.swap(block);
        // A string that grew would hold a huge value twice while it moves.
        rows.reserve(steps_.front().size);
      } else {
        rows.append(block);
      }
    }
    Event event = decode_event(block);
    if (!std::holds_alternative<LoadStep>(event)) throw Error("a step is damaged");
    steps_.pop_front();
    return std::get<LoadStep>(std::move(event));
  } catch (const Error& trouble) {
    throw Unavailable("cannot read the rows that it kept in {}: {}", path_.parent_path().string(), trouble.what());
  }
}

void StepSpool::take_row(ByteReader& rows, std::vector<Cell>& row) {
  row.resize(rows.varint());
  for (Cell& cell : row) cell = take_cell(rows);
}

BinaryRows StepSpool::take_binary_rows(ByteReader& rows) { return read_binary_rows(rows.sized()); }

void StepSpool::clear() { *this = StepSpool(*disk_, path_); }

}  // namespace fanlog
