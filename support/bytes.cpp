#include "support/bytes.h"

#include <sodium/utils.h>

#include "support/error.h"
#include "support/text/ascii.h"

namespace fanlog {

void ByteReader::throw_cut_short() { throw Error("the data ends in the middle of a field"); }

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return hex;
}

std::string from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  if (!ascii::decode_hex(hex, bytes.data())) throw Error("expected pairs of hexadecimal digits");
  return bytes;
}

}  // namespace fanlog
