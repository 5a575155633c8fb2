#include "scheme/frames/seal.h"

#include <sodium.h>

#include <algorithm>

#include "support/error.h"

namespace fanlog {
namespace {

constexpr size_t kWrappedBytes = sizeof(Bytes32) + crypto_box_SEALBYTES;
constexpr size_t kNonceBytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr size_t kOverheadBytes = kNonceBytes + crypto_aead_xchacha20poly1305_ietf_ABYTES;
constexpr size_t kMostRememberedKeys = 1024;

const unsigned char* in(const char* bytes) { return reinterpret_cast<const unsigned char*>(bytes); }
unsigned char* out(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

}  // namespace

RouteKey RouteKey::generate(const std::vector<std::optional<PublicKey>>& sinks) {
  RouteKey key{.secret = SecretKey::generate().seed(), .wrapped = std::string(sinks.size() * kWrappedBytes, '\0')};
  for (size_t i = 0; i < sinks.size(); ++i) {
    if (!sinks[i]) continue;
    FANLOG_ASSERT(crypto_box_seal(out(&key.wrapped[i * kWrappedBytes]), in(key.secret.data()), key.secret.size(),
                                  in(sinks[i]->curve().data())) == 0);
  }
  return key;
}

std::string encrypt_section(std::string_view plain, const Bytes32& secret) {
  std::string sealed(plain.size() + kOverheadBytes, '\0');
  randombytes_buf(sealed.data(), kNonceBytes);
  crypto_aead_xchacha20poly1305_ietf_encrypt(out(&sealed[kNonceBytes]), nullptr, in(plain.data()), plain.size(),
                                             nullptr, 0, nullptr, in(sealed.data()), in(secret.data()));
  return sealed;
}

std::optional<Bytes32> Recipient::unwrap(std::string_view wrapped) {
  if (const auto found = unwrapped_.find(wrapped); found != unwrapped_.end()) return found->second;
  if (const SecretKey present = key_(); present.public_key() != keys_.back().public_key()) keys_.push_back(present);
  if (unwrapped_.size() >= kMostRememberedKeys) unwrapped_.clear();
  for (const SecretKey& key : keys_) {
    Bytes32 secret{};
    if (crypto_box_seal_open(out(secret.data()), in(wrapped.data()), wrapped.size(),
                             in(key.public_key().curve().data()), in(key.curve().data())) == 0) {
      return unwrapped_[std::string(wrapped)] = secret;
    }
  }
  return std::nullopt;
}

std::string Recipient::decrypt(const FrameHeader& header, const SectionInfo& section, std::string_view sealed) {
  const Audience& audience = header.audiences[section.audience];
  const std::string_view wrapped = header.wrapped_keys[section.audience];
  const auto place = static_cast<size_t>(std::find(audience.begin(), audience.end(), self_[0]) - audience.begin());
  const bool fits = wrapped.size() >= (place + 1) * kWrappedBytes && sealed.size() >= kOverheadBytes;
  const std::optional<Bytes32> secret =
      fits ? unwrap(wrapped.substr(place * kWrappedBytes, kWrappedBytes)) : std::nullopt;
  std::string plain(secret ? sealed.size() - kOverheadBytes : 0, '\0');
  if (!secret || crypto_aead_xchacha20poly1305_ietf_decrypt(out(plain.data()), nullptr, nullptr,
                                                            in(&sealed[kNonceBytes]), sealed.size() - kNonceBytes,
                                                            nullptr, 0, in(sealed.data()), in(secret->data())) != 0) {
    throw Error("frame {} was sealed for another key than this sink has", header.number);
  }
  return plain;
}

}  // namespace fanlog
