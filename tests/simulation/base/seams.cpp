// CMakeLists.txt links with --wrap for each of these: a call of NAME comes to __wrap_NAME, and __real_NAME is NAME.

#include "tests/simulation/base/seams.h"

#include <pthread.h>
#include <sodium.h>
#include <xxhash.h>

#include <array>
#include <cstring>
#include <random>
#include <string>
#include <unordered_map>

namespace fanlog::test {
namespace {

using Byte = unsigned char;

std::mt19937 libsodium_dice;

std::string text(const Byte* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

// It tells a changed message or another key, as a signature does, but anyone could forge it.
void write_stand_in_signature(Byte* signature, const Byte* message, size_t size, const Byte* public_key) {
  const XXH128_hash_t hash = XXH3_128bits(message, size);
  std::memset(signature, 0, crypto_sign_BYTES);
  std::memcpy(signature, &hash, sizeof hash);
  std::memcpy(signature + sizeof hash, public_key, crypto_sign_PUBLICKEYBYTES);
}

const Byte* shared_key(const Byte* public_key, const Byte* secret_key) {
  static std::unordered_map<std::string, std::array<Byte, crypto_box_BEFORENMBYTES>> keys;
  const auto [entry, is_new] =
      keys.try_emplace(text(public_key, crypto_box_PUBLICKEYBYTES) + text(secret_key, crypto_box_SECRETKEYBYTES));
  if (is_new && crypto_box_beforenm(entry->second.data(), public_key, secret_key) != 0) std::abort();
  return entry->second.data();
}

}  // namespace

Seams& seams() {
  static auto* const instance = new Seams;
  return *instance;
}

void seed_libsodium(uint32_t seed) {
  static randombytes_implementation seeded{.implementation_name = [] { return "seeded"; },
                                           .random = [] { return static_cast<uint32_t>(libsodium_dice()); },
                                           .buf =
                                               [](void* bytes, size_t size) {
                                                 for (size_t i = 0; i < size; ++i)
                                                   static_cast<Byte*>(bytes)[i] = static_cast<Byte>(libsodium_dice());
                                               }};
  // The library draws bytes of its own the first time that it is started.
  if (sodium_init() < 0) std::abort();
  randombytes_set_implementation(&seeded);
  libsodium_dice.seed(seed);
}

extern "C" {

uint64_t __real_XXH3_64bits(const void* bytes, size_t size);
int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __real_crypto_sign_ed25519_pk_to_curve25519(Byte* curve, const Byte* key);

void __wrap__ZN6fanlog3log5writeENS0_5LevelESt17basic_string_viewIcSt11char_traitsIcEE(log::Level level,
                                                                                       std::string_view line) {
  if (seams().log) seams().log(level, line);
}

uint64_t __wrap_XXH3_64bits(const void* bytes, size_t size) {
  return seams().checksums_always_match ? 0 : __real_XXH3_64bits(bytes, size);
}

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  while (pthread_mutex_trylock(mutex) != 0) {
    if (!seams().wait_for_a_mutex) return __real_pthread_mutex_lock(mutex);
    seams().wait_for_a_mutex();
  }
  return 0;
}

// The rest only saves the arithmetic of elliptic curves, which would take most of a run's time.

int __wrap_crypto_sign_detached(Byte* signature, unsigned long long* /*signature_size*/, const Byte* message,
                                unsigned long long size, const Byte* secret_key) {
  std::array<Byte, crypto_sign_PUBLICKEYBYTES> public_key{};
  crypto_sign_ed25519_sk_to_pk(public_key.data(), secret_key);
  write_stand_in_signature(signature, message, size, public_key.data());
  return 0;
}

int __wrap_crypto_sign_verify_detached(const Byte* signature, const Byte* message, unsigned long long size,
                                       const Byte* public_key) {
  std::array<Byte, crypto_sign_BYTES> expected{};
  write_stand_in_signature(expected.data(), message, size, public_key);
  return std::memcmp(signature, expected.data(), expected.size()) == 0 ? 0 : -1;
}

int __wrap_crypto_sign_ed25519_pk_to_curve25519(Byte* curve, const Byte* key) {
  static std::unordered_map<std::string, std::string> answers;
  std::string& answer = answers[text(key, crypto_sign_PUBLICKEYBYTES)];
  if (answer.empty()) {
    if (__real_crypto_sign_ed25519_pk_to_curve25519(curve, key) != 0) return -1;
    answer = text(curve, crypto_box_PUBLICKEYBYTES);
  }
  std::memcpy(curve, answer.data(), answer.size());
  return 0;
}

int __wrap_crypto_box_easy(Byte* box, const Byte* plain, unsigned long long size, const Byte* nonce,
                           const Byte* public_key, const Byte* secret_key) {
  return crypto_box_easy_afternm(box, plain, size, nonce, shared_key(public_key, secret_key));
}

}  // extern "C"

}  // namespace fanlog::test
