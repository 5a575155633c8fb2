#include "tools/fanlog/client/drop_topology.h"

#include "support/error.h"
#include "support/runtime/file_system.h"
#include "tools/fanlog/cli/output.h"
#include "topology/document.h"

namespace fanlog {

std::set<std::string> leave_in_folders(const TopologyFile& file, const std::string& document) {
  std::set<std::string> served;
  const Topology topology = read_document(document);
  for (const auto& entry : topology.nodes) {
    const std::filesystem::path folder = file.node_dir(entry.first);
    std::error_code not_here;
    if (!std::filesystem::is_directory(folder, not_here)) continue;
    try {
      if (read_small_file(folder / "topology", kMaxDocumentBytes) != document ||
          std::filesystem::exists(folder / "topology.new", not_here)) {
        // The node may run as another user than this command. A document holds no secret.
        real_file_system().replace_file(folder / "topology.new", document, kWorldReadable);
      }
      served.insert(entry.first);
    } catch (const Error& failure) {
      remark("warning: {}. {} gets the new version from its parent instead.", failure.what(), entry.first);
    }
  }
  return served;
}

}  // namespace fanlog
