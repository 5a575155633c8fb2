#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/crypto.h"

namespace fanlog {

// The secret behind the mask "hash", with the two keyed mappings that all hashed values are made from. Copies store
// what these give, so neither may ever change. Any thread may use it.
class MaskKey {
 public:
  using Number = unsigned __int128;

  // One place of a number whose places may each have another base.
  struct Digit {
    uint32_t value = 0;
    uint32_t base = 1;
  };

  // The secret is derived from the origin's private key, and tells nothing of it.
  explicit MaskKey(const SecretKey& origin_key);

  // This tells one key from another, and is no secret.
  const std::string& id() const { return id_; }

  // Maps the numbers below `count` to one another, one to one, and none to itself unless it is the only one. Each
  // `domain` has a mapping of its own. `count` is at most 2^127.
  Number permute(Number number, Number count, std::string_view domain) const;

  // Permutes the number that the digits spell. If there are more than 2^126 such numbers it draws the digits instead,
  // as a collision is then no likelier than one of any cryptographic hash.
  void scramble(std::span<Digit> digits, std::string_view domain) const;

  // Sets the digits from a digest of `bytes`.
  void draw(std::span<Digit> digits, std::string_view bytes) const;

 private:
  Bytes32 digest_key_;
  Bytes32 round_key_;
  std::string id_;
};

}  // namespace fanlog
