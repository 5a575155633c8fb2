#include "scheme/frames/compression.h"

#include <lz4.h>
#include <zstd.h>

#include <memory>

namespace fanlog {
namespace {

constexpr size_t kSmallestCompressed = 128;
constexpr int kZstdLevel = 3;

// Returns the compressed size, or 0 if that does not fit into `room`.
size_t compress_into(char* out, size_t room, std::string_view raw, Compression compression) {
  if (compression == Compression::Lz4) {
    return static_cast<size_t>(
        LZ4_compress_default(raw.data(), out, static_cast<int>(raw.size()), static_cast<int>(room)));
  }
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  const size_t size = ZSTD_compressCCtx(context.get(), out, room, raw.data(), raw.size(), kZstdLevel);
  return ZSTD_isError(size) != 0 ? 0 : size;
}

}  // namespace

Compression append_compressed(std::string_view raw, Compression wanted, std::string& out) {
  if (wanted != Compression::None && raw.size() >= kSmallestCompressed) {
    const size_t start = out.size();
    out.resize(start + raw.size() - 1);
    const size_t size = compress_into(out.data() + start, raw.size() - 1, raw, wanted);
    out.resize(start + size);
    if (size > 0) return wanted;
  }
  out.append(raw);
  return Compression::None;
}

std::optional<std::string> decompress(std::string_view stored, Compression compression, size_t raw_size) {
  if (compression == Compression::None) return std::string(stored);
  std::string raw(raw_size, '\0');
  if (compression == Compression::Lz4) {
    const auto size = static_cast<int>(raw_size);
    if (LZ4_decompress_safe(stored.data(), raw.data(), static_cast<int>(stored.size()), size) != size) return {};
    return raw;
  }
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (ZSTD_decompressDCtx(context.get(), raw.data(), raw_size, stored.data(), stored.size()) != raw_size) return {};
  return raw;
}

}  // namespace fanlog
