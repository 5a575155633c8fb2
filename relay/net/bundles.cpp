#include "relay/net/bundles.h"

#include <utility>

#include "scheme/frames/compression.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog::link {
namespace {

// A bundle is this byte, which begins no packed message; the compression; the raw size; and the compressed contents.
// Those are the sized bytes of each message and of its attachment.
constexpr char kBundleMark = 0;
constexpr size_t kFullBundleBytes = size_t{32} << 10U;
// A message that is alone and smaller than this gains nothing.
constexpr size_t kSmallestBundleOfOne = 512;
// Copying a chunk of this size into a bundle costs less than encrypting it as a part of its own.
constexpr size_t kSmallChunkBytes = size_t{2} << 10U;

}  // namespace

void Bundler::send(const Message& message) {
  const auto* chunk = std::get_if<Chunk>(&message.body);
  const std::string bytes = encode(message);
  const bool saves_bytes = chunk == nullptr || chunk->is_worth_compressing;
  // Proposals are compressed already, and in one bundle a whole window of them could only be acknowledged at once.
  const auto* proposals = std::get_if<ProposalChunk>(&message.body);
  const bool goes_alone = proposals != nullptr && proposals->bytes.size() >= kSmallestBundleOfOne;
  if (!peer_reads_bundles_ || goes_alone || (!saves_bytes && chunk->bytes.size() > kSmallChunkBytes) ||
      bytes.size() > kMaxMessageBytes / 2) {
    flush();
    return transmit_(bytes, chunk);
  }
  put_sized(gathered_, bytes);
  put_sized(gathered_, chunk != nullptr ? chunk->bytes : "");
  ++count_;
  if (saves_bytes) compression_ = Compression::Zstd;
  // The child can give credit only once the whole bundle is there.
  if (gathered_.size() >= kFullBundleBytes || (chunk != nullptr && chunk->wants_credit)) flush();
}

void Bundler::flush() {
  if (count_ == 0) return;
  const std::string raw = std::exchange(gathered_, {});
  const Compression wanted = std::exchange(compression_, Compression::None);
  if (std::exchange(count_, 0) == 1 && raw.size() < kSmallestBundleOfOne) {
    ByteReader reader(raw);
    const std::string only(reader.sized());
    if (reader.sized().empty()) return transmit_(only, nullptr);
  }
  std::string bundle{kBundleMark, 0};
  put_varint(bundle, raw.size());
  const Compression compression = append_compressed(raw, wanted, bundle);
  bundle[1] = static_cast<char>(compression);
  transmit_(bundle, nullptr);
}

void Unbundler::unpack() {
  ByteReader reader(rest_.substr(1));
  const auto compression = static_cast<Compression>(reader.byte());
  const uint64_t size = reader.varint();
  if (size > kMaxMessageBytes) throw Error("a bundle of {} bytes is over the limit", size);
  std::optional<std::string> raw = decompress(reader.rest(), compression, size);
  if (!raw) throw Error("a malformed bundle");
  unpacked_ = std::move(*raw);
  rest_ = unpacked_;
}

std::optional<Message> Unbundler::next() {
  if (!std::exchange(has_begun_, true)) {
    if (!rest_.starts_with(kBundleMark)) return decode(std::exchange(rest_, {}), attachment_);
    unpack();
  }
  if (rest_.empty()) return std::nullopt;
  ByteReader reader(rest_);
  const std::string_view bytes = reader.sized();
  const std::string_view attachment = reader.sized();
  rest_ = reader.rest();
  return decode(bytes, attachment);
}

}  // namespace fanlog::link
