// CMakeLists.txt links with --wrap for each of these: a call of NAME comes to __wrap_NAME, and __real_NAME is NAME.

#include "tests/simulation/base/seams.h"

#include <cstdint>
#include <cstring>
#include <string>
#include <unordered_map>

#include "support/crypto.h"
#include "support/log.h"

namespace fanlog::test {

Seams& seams() {
  static Seams instance;
  return instance;
}

namespace {

using Byte = unsigned char;

std::string text(const Byte* bytes, size_t size) { return {reinterpret_cast<const char*>(bytes), size}; }

}  // namespace

extern "C" {

uint64_t __real_XXH3_64bits(const void* bytes, size_t size);
int __real_crypto_sign_verify_detached(const Byte* signature, const Byte* message, unsigned long long size,
                                       const Byte* key);
int __real_crypto_sign_ed25519_pk_to_curve25519(Byte* curve, const Byte* key);

void __wrap__ZN6fanlog3log5writeENS0_5LevelESt17basic_string_viewIcSt11char_traitsIcEE(log::Level /*level*/,
                                                                                       std::string_view line) {
  if (seams().log) seams().log(line);
}

uint64_t __wrap_XXH3_64bits(const void* bytes, size_t size) {
  return seams().checksums_always_match ? 0 : __real_XXH3_64bits(bytes, size);
}

// The other two only remember the real answers, which would otherwise take most of a run's time.
int __wrap_crypto_sign_verify_detached(const Byte* signature, const Byte* message, unsigned long long size,
                                       const Byte* key) {
  static std::unordered_map<std::string, int> answers;
  if (answers.size() > 10'000) answers.clear();
  const auto [entry, is_new] =
      answers.try_emplace(text(signature, sizeof(Signature)) + text(key, sizeof(Bytes32)) + text(message, size));
  if (is_new) entry->second = __real_crypto_sign_verify_detached(signature, message, size, key);
  return entry->second;
}

int __wrap_crypto_sign_ed25519_pk_to_curve25519(Byte* curve, const Byte* key) {
  static std::unordered_map<std::string, std::string> answers;
  std::string& answer = answers[text(key, sizeof(Bytes32))];
  if (answer.empty()) {
    if (__real_crypto_sign_ed25519_pk_to_curve25519(curve, key) != 0) return -1;
    answer = text(curve, sizeof(Bytes32));
  }
  std::memcpy(curve, answer.data(), answer.size());
  return 0;
}

}  // extern "C"

}  // namespace fanlog::test
