#include "relay/proposals/envelope.h"

#include "scheme/frames/compression.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/sealed_box.h"

namespace fanlog {
namespace {

constexpr uint64_t kContinuesFlag = 1;
constexpr uint64_t kIsContinuedFlag = 2;
constexpr uint64_t kIsSealedFlag = 4;
// A change holds a row twice, and PostgreSQL sends no row over 1 GiB.
constexpr uint64_t kLargestEnvelopeBytes = uint64_t{3} << 30U;
// Compressing more would take a further copy of a huge row.
constexpr size_t kLargestCompressedBytes = size_t{8} << 20U;

std::string place_bytes(const EnvelopePlace& place) {
  std::string bytes = "fanlog proposals 1:";
  put_sized(bytes, place.stream);
  put_sized(bytes, place.sink);
  put_varint(bytes, place.run);
  put_varint(bytes, place.offset);
  return bytes;
}

// The hash tells a damaged size from a true one, for whose bytes the origin would have to wait.
std::string envelope_head(uint64_t size, const EnvelopePlace& place) {
  std::string head;
  put_big_endian(head, size);
  const Hash hash = hash_of(place_bytes(place) + head);
  return head.append(view(hash).substr(0, ProposalEnvelope::kHeadBytes - head.size()));
}

std::string signed_message(std::string_view body, const EnvelopePlace& place) {
  const Hash hash = hash_of(body);
  return place_bytes(place).append(view(hash));
}

}  // namespace

std::string sign_envelope(const ProposalEnvelope& envelope, const EnvelopePlace& place, const SecretKey& key,
                          const std::optional<PublicKey>& reader) {
  constexpr size_t kBodyStart = ProposalEnvelope::kHeadBytes + sizeof(Signature);
  std::string bytes(kBodyStart, '\0');
  put_varint(bytes, (envelope.continues ? kContinuesFlag : 0) | (envelope.is_continued ? kIsContinuedFlag : 0) |
                        (reader ? kIsSealedFlag : 0));
  put_varint(bytes, envelope.settled.number);
  put_big_endian(bytes, envelope.settled.chain);
  put_varint(bytes, envelope.newest);
  put_varint(bytes, envelope.pieces.size());
  const size_t compression_at = bytes.size();
  bytes.push_back(0);
  const Compression wanted = envelope.pieces.size() > kLargestCompressedBytes ? Compression::None : Compression::Zstd;
  const Compression used = append_compressed(envelope.pieces, wanted, bytes);
  bytes[compression_at] = static_cast<char>(used);
  if (reader) {
    const std::string box = seal_for(*reader, std::string_view(bytes).substr(compression_at + 1));
    bytes.replace(compression_at + 1, std::string::npos, box);
  }
  const Signature signature = key.sign(signed_message(std::string_view(bytes).substr(kBodyStart), place));
  return std::move(bytes.replace(0, kBodyStart, envelope_head(bytes.size(), place).append(view(signature))));
}

uint64_t envelope_size(std::string_view head, const EnvelopePlace& place) {
  const auto size = ByteReader(head).big_endian<uint64_t>();
  if (head != envelope_head(size, place) || size <= head.size() || size > kLargestEnvelopeBytes) {
    throw Error("their start was lost or damaged on the way");
  }
  return size;
}

ProposalEnvelope verify_envelope(std::string_view bytes, const EnvelopePlace& place, const PublicKey& signer,
                                 const SecretKey& reader) {
  ByteReader in(bytes);
  in.take(ProposalEnvelope::kHeadBytes);
  const std::string_view signature = in.take(sizeof(Signature));
  if (!signer.verifies(signed_message(in.rest(), place), signature)) {
    throw Error("they were changed on the way, or signed with another key than the topology's");
  }
  const uint64_t flags = in.varint();
  ProposalEnvelope envelope{.continues = (flags & kContinuesFlag) != 0,
                            .is_continued = (flags & kIsContinuedFlag) != 0};
  envelope.settled.number = in.varint();
  envelope.settled.chain = in.big_endian<uint64_t>();
  envelope.newest = in.varint();
  const uint64_t raw_size = in.varint();
  const auto compression = static_cast<Compression>(in.byte());
  std::optional<std::string> opened;
  if ((flags & kIsSealedFlag) != 0) {
    opened = open_sealed(reader, in.rest());
    if (!opened) throw Error("they are sealed for another key than this origin's");
  }
  const std::string_view stored = opened ? std::string_view(*opened) : in.rest();
  const bool is_plausible = compression == Compression::None || raw_size <= kLargestCompressedBytes;
  std::optional<std::string> pieces = is_plausible ? decompress(stored, compression, raw_size) : std::nullopt;
  if (!pieces) throw Error("they cannot be unpacked");
  envelope.pieces = std::move(*pieces);
  return envelope;
}

}  // namespace fanlog
