#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/crypto.h"

namespace fanlog {

// The name of the operator's key pair, which no node may take.
inline const std::string kOperator = "operator";

// Makes NAME.key (mode 0600) and NAME.pub unless the pair is there, and says whether it did. Never overwrites a file.
bool create_key_pair(const std::filesystem::path& keys_dir, const std::string& name);

// Throws a UsageError with the remedy if the file is missing, malformed or open to other users.
SecretKey read_secret_key(const std::filesystem::path& keys_dir, const std::string& name);

// Nothing if the file is missing. Throws a UsageError if it is malformed.
std::optional<PublicKey> read_public_key(const std::filesystem::path& keys_dir, const std::string& name);

}  // namespace fanlog
