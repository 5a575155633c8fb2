#include "support/keyed_hash.h"

#include <sodium.h>

#include "support/bytes.h"

namespace fanlog {
namespace {

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

Hash keyed_hash(const Bytes32& key, std::string_view bytes) {
  Hash hash{};
  crypto_generichash(reinterpret_cast<unsigned char*>(hash.data()), hash.size(), unsigned_bytes(bytes), bytes.size(),
                     unsigned_bytes(view(key)), key.size());
  return hash;
}

uint64_t keyed_short_hash(const Bytes32& key, std::string_view bytes) {
  std::array<char, crypto_shorthash_BYTES> hash{};
  crypto_shorthash(reinterpret_cast<unsigned char*>(hash.data()), unsigned_bytes(bytes), bytes.size(),
                   unsigned_bytes(view(key)));
  return ByteReader(view(hash)).big_endian<uint64_t>();
}

}  // namespace fanlog
