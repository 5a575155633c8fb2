#pragma once

#include <string>

#include "support/error.h"
#include "tests/harness/temp_dir.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/file.h"
#include "topology/keys.h"

namespace fanlog::test {

// Three lines each.
inline const std::string kOrigin = "[origin.hq]\naddress = 'hq:7400'\nsource = 'postgresql:///shop'\n";

inline std::string relay(const std::string& name, const std::string& from) {
  return "[relay." + name + "]\nfrom = " + from + "\naddress = '" + name + ":7400'\n";
}

inline std::string sink(const std::string& name, const std::string& from) {
  return "[sink." + name + "]\nfrom = " + from + "\ntarget = 'sqlite:" + name + ".db'\n";
}

// A host's folder, with a topology file and its keys.
class Folder {
 public:
  const std::filesystem::path& path() const { return dir_.path(); }
  SecretKey key(const std::string& name) const { return read_secret_key(path() / "keys", name); }

  TopologyFile read(const std::string& text) const {
    put_contents(path() / "fanlog.toml", text);
    return read_topology_file(path() / "fanlog.toml");
  }

  Topology read_with_keys(const std::string& text) const {
    const TopologyFile file = read(text);
    create_key_pair(file.keys_dir, kOperator);
    for (const auto& entry : file.topology.nodes) create_key_pair(file.keys_dir, entry.first);
    return read(text).topology;
  }

  std::string refusal(const std::string& text) const {
    try {
      read(text);
    } catch (const UsageError& failure) {
      return failure.what();
    }
    return "accepted";
  }

 private:
  TempDir dir_;
};

}  // namespace fanlog::test
