#include "topology/keys.h"

#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "support/bytes.h"
#include "support/error.h"
#include "support/formats.h"
#include "support/runtime/file_system.h"

namespace fanlog {
namespace {

namespace fs = std::filesystem;

// A key file is one line: a label, which ends in the format's version, and 32 bytes in hexadecimal.
const std::string kSecretLabel = fmt::format("fanlog-secret-key-{}", kKeyFormat);
const std::string kPublicLabel = fmt::format("fanlog-public-key-{}", kKeyFormat);
constexpr size_t kMaxKeyFileBytes = 4096;

std::string key_line(std::string_view label, const Bytes32& bytes) {
  return fmt::format("{} {}\n", label, to_hex(view(bytes)));
}

[[noreturn]] void refuse_key_file(const fs::path& path, std::string_view label) {
  throw UsageError(
      "{} is not a key file, which is one line of \"{}\" and 64 hexadecimal digits. Copy it again from the host that "
      "made it.",
      path.string(), label);
}

std::optional<Bytes32> read_key_file(const fs::path& path, std::string_view label) {
  const auto text = read_small_file(path, kMaxKeyFileBytes);
  if (!text) return std::nullopt;
  std::istringstream words(*text);
  std::string first;
  std::string hex;
  std::string more;
  words >> first >> hex >> more;
  if (first != label || !more.empty()) refuse_key_file(path, label);
  try {
    return to_bytes32(from_hex(hex));
  } catch (const Error&) {
    refuse_key_file(path, label);
  }
}

void create_private_folder(const fs::path& folder) {
  std::error_code failure;
  if (fs::create_directories(folder, failure)) fs::permissions(folder, fs::perms::owner_all, failure);
  if (failure) throw Error("cannot create {}: {}", folder.string(), failure.message());
}

}  // namespace

bool create_key_pair(const fs::path& keys_dir, const std::string& name) {
  // A public key without its secret one usually belongs to a node on another host, so no new pair is made.
  if (read_public_key(keys_dir, name)) return false;
  create_private_folder(keys_dir);
  create_small_file(keys_dir / (name + ".key"), key_line(kSecretLabel, SecretKey::generate().seed()), kOwnerOnly);
  const PublicKey key = read_secret_key(keys_dir, name).public_key();
  // A node that starts meanwhile reads every public key, so this one must appear whole.
  real_file_system().replace_file(keys_dir / (name + ".pub"), key_line(kPublicLabel, key.bytes), kWorldReadable);
  return true;
}

SecretKey read_secret_key(const fs::path& keys_dir, const std::string& name) {
  const fs::path path = keys_dir / (name + ".key");
  if (::access(path.c_str(), R_OK) != 0 && errno == EACCES) {
    throw UsageError("{} is another user's. Run this as that user, or hand the key over with chown.", path.string());
  }
  const auto seed = read_key_file(path, kSecretLabel);
  if (!seed && fs::exists(keys_dir / (name + ".pub"))) {
    throw UsageError("{} is missing. Run this on the host that made {}.pub, which has it.", path.string(), name);
  }
  if (!seed) throw UsageError("{} is missing. Create it with `fanlog keys {}`.", path.string(), name);
  if ((fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) != fs::perms::none) {
    throw UsageError("{0} is open to other users. Run: chmod 600 {0}", path.string());
  }
  return SecretKey(*seed);
}

std::optional<PublicKey> read_public_key(const fs::path& keys_dir, const std::string& name) {
  const fs::path path = keys_dir / (name + ".pub");
  const auto bytes = read_key_file(path, kPublicLabel);
  if (!bytes) return std::nullopt;
  const PublicKey key{*bytes};
  try {
    key.curve();
  } catch (const Error&) {
    refuse_key_file(path, kPublicLabel);
  }
  return key;
}

}  // namespace fanlog
