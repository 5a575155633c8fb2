#include "sink/feed/jsonl/journal.h"

#include <xxhash.h>

#include "support/bytes.h"
#include "support/error.h"
#include "support/formats.h"

namespace fanlog::jsonl {
namespace {

constexpr size_t kEntryHeaderBytes = 18;

std::string entry_header(Journal::Kind kind, std::string_view body) {
  std::string header{static_cast<char>(kTargetFormat), static_cast<char>(kind)};
  put_big_endian<uint64_t>(header, body.size());
  put_big_endian<uint64_t>(header, XXH3_64bits_withSeed(body.data(), body.size(), static_cast<uint64_t>(kind)));
  return header;
}

}  // namespace

Journal::Journal(FileSystem& disk, FileSystem::Path path)
    : disk_(disk), path_(std::move(path)), file_(disk_.open(path_)), size_(file_ ? file_->size() : 0) {}

std::optional<Journal::Entry> Journal::read(uint64_t& offset) const {
  if (offset + kEntryHeaderBytes > size_) return std::nullopt;
  const std::string header = file_->read(offset, kEntryHeaderBytes);
  ByteReader in(header);
  if (in.byte() > kTargetFormat && offset == 0) {
    throw Error("a later version of Fanlog wrote {}: run that version", path_.string());
  }
  const auto kind = static_cast<Kind>(in.byte());
  const auto size = in.big_endian<uint64_t>();
  if (size > size_ - offset - kEntryHeaderBytes) return std::nullopt;
  Entry entry{kind, file_->read(offset + kEntryHeaderBytes, size)};
  if (entry_header(kind, entry.body) != header) return std::nullopt;
  offset += kEntryHeaderBytes + size;
  return entry;
}

void Journal::append(Kind kind, std::string_view body) {
  file_->write(size_, entry_header(kind, body));
  file_->write(size_ + kEntryHeaderBytes, body);
  size_ += kEntryHeaderBytes + body.size();
}

void Journal::restart(std::string_view commit) {
  disk_.replace_file(path_, entry_header(Kind::Commit, commit).append(commit));
  file_ = disk_.open(path_);
  if (!file_) throw Error("{} is gone", path_.string());
  size_ = file_->size();
}

}  // namespace fanlog::jsonl
