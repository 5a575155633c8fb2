#include "origin/postgres/promotion/rights.h"

#include <algorithm>
#include <vector>

namespace fanlog::pg_source {

std::set<std::string> roles_reached(const Inventory& inventory, const std::string& role,
                                    bool Inventory::Membership::*option) {
  std::set<std::string> reached{role};
  for (std::vector<std::string> pending{role}; !pending.empty();) {
    const auto [first, end] = inventory.memberships.equal_range(pending.back());
    pending.pop_back();
    for (auto entry = first; entry != end; ++entry) {
      if (entry->second.*option && reached.insert(entry->second.role).second) pending.push_back(entry->second.role);
    }
  }
  return reached;
}

Rights::Rights(const Inventory& inventory, const std::string& role)
    : inherited_(roles_reached(inventory, role, &Inventory::Membership::inherits)) {
  const auto found = inventory.roles.find(role);
  if (found == inventory.roles.end()) return;
  is_superuser_ = found->second.is_superuser();
  bypasses_row_security_ = is_superuser_ || found->second.attributes.contains("BYPASSRLS");
}

bool Rights::has(const Inventory::Object& object, const std::string& privilege, const std::string& column) const {
  const auto gives_it = [&](const Inventory::Grant& grant) {
    return grant.privilege == privilege && (grant.column.empty() || grant.column == column) &&
           (grant.grantee.empty() || receives(grant));
  };
  return is_superuser_ || std::any_of(object.grants.begin(), object.grants.end(), gives_it) ||
         has_from_predefined_role(object, privilege);
}

bool Rights::has_from_predefined_role(const Inventory::Object& object, const std::string& privilege) const {
  const bool reads_all = inherits("pg_read_all_data");
  const bool writes_all = inherits("pg_write_all_data");
  if (object.kind == "SCHEMA") return privilege == "USAGE" && (reads_all || writes_all);
  if (privilege == "SELECT") return reads_all;
  return writes_all && (privilege == "INSERT" || privilege == "UPDATE" || privilege == "DELETE");
}

std::string obstacle_to_login(const Inventory& inventory, const std::string& role) {
  const auto found = inventory.roles.find(role);
  if (found == inventory.roles.end()) return "does not exist";
  const Inventory::Role& facts = found->second;
  if (!facts.attributes.contains("LOGIN")) return "is NOLOGIN";
  if (facts.has_expired) return "has an expired password";
  if (facts.is_superuser()) return "";
  if (facts.connection_limit == 0) return "has a connection limit of 0";
  return Rights(inventory, role).has(inventory.objects.at(Inventory::kDatabaseKey), "CONNECT") ? "" : "lacks CONNECT";
}

}  // namespace fanlog::pg_source
