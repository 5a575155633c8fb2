#include "origin/mysql/binlog/compression.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "origin/mysql/values/packed_reader.h"

namespace fanlog::mysql_source {
namespace {

// No server sends a larger event.
constexpr size_t kLargestEvent = (size_t{1} << 30U) + (size_t{1} << 20U);
// Deflate cannot do better than this, so a larger size is damage and gets no memory.
constexpr size_t kBestDeflateRatio = 1040;

// The bytes of a compressed transaction, unpacked as they are asked for.
class PayloadStream {
 public:
  PayloadStream(std::string_view stored, bool is_compressed)
      : input_{stored.data(), stored.size(), 0}, context_(is_compressed ? ZSTD_createDCtx() : nullptr, ZSTD_freeDCtx) {
    if (is_compressed && !context_) throw std::bad_alloc();
  }

  // Appends `size` bytes, or fewer at the end. The string grows only as they come.
  void read(size_t size, std::string& out) {
    constexpr size_t kStep = size_t{1} << 20U;
    while (size > 0) {
      const size_t start = out.size();
      out.resize(start + std::min(size, kStep));
      const size_t count = read_some(out.data() + start, out.size() - start);
      out.resize(start + count);
      if (count == 0) return;
      size -= count;
    }
  }

 private:
  size_t read_some(char* out, size_t room) {
    if (!context_) {
      const size_t count =
          std::string_view(static_cast<const char*>(input_.src), input_.size).copy(out, room, input_.pos);
      input_.pos += count;
      return count;
    }
    ZSTD_outBuffer output{out, room, 0};
    do {
      if (ZSTD_isError(ZSTD_decompressStream(context_.get(), &output, &input_)) != 0) {
        throw Error("a compressed transaction is damaged");
      }
    } while (output.pos == 0 && input_.pos < input_.size);
    return output.pos;
  }

  ZSTD_inBuffer input_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_;
};

// The header is a list of fields with their sizes, which ends at the field 0.
PayloadStream open_payload(std::string_view body) {
  constexpr uint64_t kMethodField = 2;
  constexpr uint64_t kZstd = 0;
  constexpr uint64_t kUncompressed = 255;
  ByteReader reader(body);
  uint64_t method = kUncompressed;
  for (uint64_t field = take_packed(reader); field != 0; field = take_packed(reader)) {
    ByteReader value(take_packed_string(reader));
    if (field == kMethodField) method = take_packed(value);
  }
  if (method != kZstd && method != kUncompressed) throw Error("a transaction has the unknown compression {}", method);
  return {reader.rest(), method == kZstd};
}

}  // namespace

// The first byte names the method, says whether zlib's wrapper is left out, and counts the bytes of the raw size.
void inflate_mariadb(std::string_view compressed, std::string& out) {
  ByteReader reader(compressed);
  const uint8_t head = reader.byte();
  if ((head & 0xf0U) != 0x80) throw Error("a value has the unknown compression {}", head >> 4U);
  const uint64_t size = big_endian(reader.take(head & 7U));
  const std::string_view stored = reader.rest();
  if (size > std::min(kLargestEvent, kBestDeflateRatio * stored.size())) throw Error("a compressed value is damaged");
  out.resize(size);
  z_stream stream{};
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stored.data()));
  stream.avail_in = static_cast<uInt>(stored.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(size);
  if (inflateInit2(&stream, (head & 8U) != 0 ? -MAX_WBITS : MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!is_whole) throw Error("a compressed value is damaged");
}

void unpack_transaction(const LogEvent& payload, const std::function<void(const LogEvent&, bool)>& take) {
  PayloadStream stream = open_payload(payload.body);
  std::string bytes;
  std::string next_header;
  stream.read(LogEvent::kHeaderBytes, next_header);
  do {
    const size_t size = LogEvent::parse(next_header).size;
    if (size < LogEvent::kHeaderBytes || size > kLargestEvent) throw Error("a compressed transaction is damaged");
    bytes = next_header;
    stream.read(size - LogEvent::kHeaderBytes, bytes);
    if (bytes.size() != size) throw Error("a compressed transaction is cut short");
    next_header.clear();
    stream.read(LogEvent::kHeaderBytes, next_header);
    take(LogEvent::parse(bytes), next_header.empty());
  } while (!next_header.empty());
}

}  // namespace fanlog::mysql_source
