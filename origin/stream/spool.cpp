#include "origin/stream/spool.h"

#include <algorithm>
#include <utility>

#include "relay/queue/disk_reserve.h"
#include "scheme/frames/compression.h"
#include "support/bytes.h"
#include "support/text/units.h"

namespace fanlog {
namespace {

constexpr size_t kSpoolBlockBytes = size_t{256} << 10U;
// A block's head holds its compression, and its stored and raw sizes.
constexpr size_t kSpoolHeadBytes = 1 + 2 * sizeof(uint32_t);

}  // namespace

void Spool::append(std::string_view message) {
  put_varint(unwritten_, message.size());
  try {
    // A large message runs on through several blocks, so that it is never copied whole.
    do {
      unwritten_.append(message.substr(0, kSpoolBlockBytes));
      message.remove_prefix(std::min(message.size(), kSpoolBlockBytes));
      if (unwritten_.size() >= kSpoolBlockBytes) write_block();
    } while (!message.empty());
  } catch (const Error& trouble) {
    throw SpoolFull("cannot keep an open transaction in {}: {}", folder_.string(), trouble.what());
  }
}

void Spool::write_block() {
  // The spool fails well before the disk reaches the queue's reserve. At the reserve the origin would stop reading, and
  // it could then never reach the commit that frees the spool.
  const std::optional<DiskSpace> space = disk_->space(folder_);
  if (space && space->free < 2 * disk_reserve(*space) + unwritten_.size()) {
    throw Error("the disk has only {} free", format_size(space->free));
  }
  if (!file_) {
    const std::filesystem::path path = folder_ / "spool";
    file_ = disk_->create(path);
    disk_->remove(path);
  }
  block_.assign(kSpoolHeadBytes, '\0');
  std::string head(1, static_cast<char>(append_compressed(unwritten_, Compression::Lz4, block_)));
  put_big_endian(head, static_cast<uint32_t>(block_.size() - kSpoolHeadBytes));
  put_big_endian(head, static_cast<uint32_t>(unwritten_.size()));
  file_->write(written_, block_.replace(0, kSpoolHeadBytes, head));
  written_ += block_.size();
  block_.clear();
  unwritten_.clear();
}

bool Spool::read_block() {
  taken_ = 0;
  if (read_ == written_) {
    block_ = std::exchange(unwritten_, {});
    return !block_.empty();
  }
  const std::string head = file_->read(read_, kSpoolHeadBytes);
  ByteReader fields(head);
  const auto compression = static_cast<Compression>(fields.byte());
  const std::string stored = file_->read(read_ + kSpoolHeadBytes, fields.big_endian<uint32_t>());
  std::optional<std::string> raw = decompress(stored, compression, fields.big_endian<uint32_t>());
  if (!raw) throw Unavailable("the copy of an open transaction in {} is damaged", folder_.string());
  read_ += kSpoolHeadBytes + stored.size();
  block_ = std::move(*raw);
  return true;
}

std::optional<std::string_view> Spool::next() {
  if (taken_ == block_.size() && !read_block()) return std::nullopt;
  ByteReader reader(std::string_view(block_).substr(taken_));
  const size_t size = reader.varint();
  taken_ = block_.size() - reader.rest().size();
  std::string().swap(joined_);
  if (size <= reader.rest().size()) {
    taken_ += size;
    return reader.take(size);
  }
  joined_.reserve(size);
  joined_.append(reader.rest());
  while (joined_.size() < size) {
    FANLOG_ASSERT(read_ < written_ || !unwritten_.empty());
    read_block();
    taken_ = std::min(block_.size(), size - joined_.size());
    joined_.append(block_, 0, taken_);
  }
  return joined_;
}

}  // namespace fanlog
