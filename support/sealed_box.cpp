#include "support/sealed_box.h"

#include <sodium.h>

#include "support/error.h"

namespace fanlog {
namespace {

const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

std::string seal_for(const PublicKey& reader, std::string_view plain) {
  const Bytes32 key = reader.curve();
  std::string box(crypto_box_SEALBYTES + plain.size(), '\0');
  if (crypto_box_seal(reinterpret_cast<unsigned char*>(box.data()), as_unsigned(plain), plain.size(),
                      as_unsigned(view(key))) != 0) {
    throw Error("cannot encrypt for this key");
  }
  return box;
}

std::optional<std::string> open_sealed(const SecretKey& reader, std::string_view box) {
  if (box.size() < crypto_box_SEALBYTES) return std::nullopt;
  std::string plain(box.size() - crypto_box_SEALBYTES, '\0');
  if (crypto_box_seal_open(reinterpret_cast<unsigned char*>(plain.data()), as_unsigned(box), box.size(),
                           as_unsigned(view(reader.public_key().curve())), as_unsigned(view(reader.curve()))) != 0) {
    return std::nullopt;
  }
  return plain;
}

}  // namespace fanlog
