#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fanlog {

using Bytes32 = std::array<char, 32>;
using Hash = Bytes32;
using Signature = std::array<char, 64>;

template <size_t Size>
std::string_view view(const std::array<char, Size>& bytes) {
  return {bytes.data(), Size};
}

// Throws an Error unless there are 32 bytes.
Bytes32 to_bytes32(std::string_view bytes);

// BLAKE2b.
Hash hash_of(std::string_view bytes);

uint64_t random_id();

// An Ed25519 key. The X25519 key for CURVE is derived from it, so that a node has one pair.
struct PublicKey {
  Bytes32 bytes{};

  bool verifies(std::string_view message, std::string_view signature) const;
  // Throws an Error if the bytes are no key.
  Bytes32 curve() const;

  bool operator==(const PublicKey&) const = default;
};

class SecretKey {
 public:
  static SecretKey generate();
  explicit SecretKey(const Bytes32& seed);

  Bytes32 seed() const;
  PublicKey public_key() const;
  Bytes32 curve() const;
  Signature sign(std::string_view message) const;

  // Encrypts a note that only this key's owner can read back.
  std::string encrypt(std::string_view plain) const;
  std::optional<std::string> decrypt(std::string_view sealed) const;

 private:
  std::array<char, 64> expanded_{};
};

}  // namespace fanlog
