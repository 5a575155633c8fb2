#include "support/crypto.h"

#include <sodium.h>

#include "support/error.h"

namespace fanlog {
namespace {

// Also picks the fastest code for this processor.
void start_sodium() {
  static const bool started = sodium_init() >= 0;
  FANLOG_ASSERT(started);
}

template <typename Bytes>
const unsigned char* in(const Bytes& bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

template <typename Bytes>
unsigned char* out(Bytes& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace

Bytes32 to_bytes32(std::string_view bytes) {
  Bytes32 result{};
  if (bytes.size() != result.size()) throw Error("expected a key or hash of 32 bytes, not of {}", bytes.size());
  bytes.copy(result.data(), result.size());
  return result;
}

Hash hash_of(std::string_view bytes) {
  start_sodium();
  Hash hash{};
  crypto_generichash(out(hash), hash.size(), in(bytes), bytes.size(), nullptr, 0);
  return hash;
}

uint64_t random_id() {
  start_sodium();
  uint64_t id = 0;
  while (id == 0) randombytes_buf(&id, sizeof id);
  return id;
}

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  start_sodium();
  return signature.size() == crypto_sign_BYTES &&
         crypto_sign_verify_detached(in(signature), in(message), message.size(), in(bytes)) == 0;
}

Bytes32 PublicKey::curve() const {
  start_sodium();
  Bytes32 key{};
  if (crypto_sign_ed25519_pk_to_curve25519(out(key), in(bytes)) != 0) throw Error("this is not an Ed25519 key");
  return key;
}

SecretKey SecretKey::generate() {
  start_sodium();
  Bytes32 seed{};
  randombytes_buf(seed.data(), seed.size());
  return SecretKey(seed);
}

SecretKey::SecretKey(const Bytes32& seed) {
  start_sodium();
  Bytes32 unused{};
  crypto_sign_seed_keypair(out(unused), out(expanded_), in(seed));
}

Bytes32 SecretKey::seed() const {
  Bytes32 result{};
  crypto_sign_ed25519_sk_to_seed(out(result), in(expanded_));
  return result;
}

PublicKey SecretKey::public_key() const {
  PublicKey key;
  crypto_sign_ed25519_sk_to_pk(out(key.bytes), in(expanded_));
  return key;
}

Bytes32 SecretKey::curve() const {
  Bytes32 key{};
  crypto_sign_ed25519_sk_to_curve25519(out(key), in(expanded_));
  return key;
}

Signature SecretKey::sign(std::string_view message) const {
  Signature signature{};
  crypto_sign_detached(out(signature), nullptr, in(message), message.size(), in(expanded_));
  return signature;
}

// The box is addressed from this key to itself, so nobody else can read it or forge one.
std::string SecretKey::encrypt(std::string_view plain) const {
  std::string sealed(crypto_box_NONCEBYTES + crypto_box_MACBYTES + plain.size(), '\0');
  randombytes_buf(sealed.data(), crypto_box_NONCEBYTES);
  FANLOG_ASSERT(crypto_box_easy(out(sealed) + crypto_box_NONCEBYTES, in(plain), plain.size(), in(sealed),
                                in(public_key().curve()), in(curve())) == 0);
  return sealed;
}

std::optional<std::string> SecretKey::decrypt(std::string_view sealed) const {
  if (sealed.size() < crypto_box_NONCEBYTES + crypto_box_MACBYTES) return std::nullopt;
  const std::string_view box = sealed.substr(crypto_box_NONCEBYTES);
  std::string plain(box.size() - crypto_box_MACBYTES, '\0');
  if (crypto_box_open_easy(out(plain), in(box), box.size(), in(sealed), in(public_key().curve()), in(curve())) != 0) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace fanlog
