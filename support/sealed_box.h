#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/crypto.h"

// Encrypts a message for the owner of one key. It does not show who wrote the message.
namespace fanlog {

// Throws an Error if `reader` is no key.
std::string seal_for(const PublicKey& reader, std::string_view plain);
// Returns nothing if the box is damaged, or is for another key.
std::optional<std::string> open_sealed(const SecretKey& reader, std::string_view box);

}  // namespace fanlog
