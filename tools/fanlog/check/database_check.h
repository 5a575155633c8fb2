#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "scheme/definition.h"
#include "sink/target/rehearsal.h"
#include "support/database_locale.h"
#include "tools/fanlog/client/cluster_client.h"

namespace fanlog {

// What `fanlog check` finds about one node. It is filled in as far as the look gets.
struct NodeFindings {
  std::vector<std::string> obstacles;
  std::vector<std::string> advice;
  // A sink has yet to load, and this host could not learn the source's tables.
  bool is_untried = false;
};

// Looks at the databases of a file's nodes. Look at the sources first, as a target is tried with its source's tables.
// Both looks throw an Error if the database fails them.
class DatabaseCheck {
 public:
  // `client` is null on a host that lacks the operator's key.
  DatabaseCheck(const TopologyFile& file, ClusterClient* client) : file_(file), client_(client) {}

  void look_at_source(const std::string& origin, NodeFindings& findings);
  void look_at_target(const std::string& sink, NodeFindings& findings);

  // The locales of the databases that were reached, by node.
  const std::map<std::string, DatabaseLocale>& locales() const { return locales_; }

 private:
  const std::optional<Catalog>& catalog_of(const std::string& origin);
  void look_at_written_tables(const std::string& origin, NodeFindings& findings);
  void look_at_masks(const std::string& origin, NodeFindings& findings);
  void rehearse(const NodeSpec& sink, NodeFindings& findings);
  void claim_tables(const NodeSpec& sink, const Shape& shape, NodeFindings& findings);

  const TopologyFile& file_;
  ClusterClient* client_;
  std::map<std::string, DatabaseLocale> locales_;
  // By origin. There is an empty entry for one that could not be asked.
  std::map<std::string, std::optional<Catalog>> catalogs_;
  // The sink that is to write each table, by the target's URL and the table's name there.
  std::map<std::pair<std::string, std::string>, std::string> writers_;
};

}  // namespace fanlog
