#pragma once

#include <set>
#include <string>

#include "origin/postgres/promotion/inventory.h"

// PostgreSQL's rules of access, worked out from an inventory.
namespace fanlog::pg_source {

// `role` and the roles that it is a member of, at any depth, by memberships that have the option.
std::set<std::string> roles_reached(const Inventory& inventory, const std::string& role,
                                    bool Inventory::Membership::*option);

// What a session may do while `role` is its current role. The inventory need not have that role.
class Rights {
 public:
  Rights(const Inventory& inventory, const std::string& role);

  bool owns(const Inventory::Object& object) const { return is_superuser_ || inherited_.contains(object.owner); }
  // `column` is empty for the whole object.
  bool has(const Inventory::Object& object, const std::string& privilege, const std::string& column = {}) const;
  // Whether the grant is to the role, or to one whose rights it inherits.
  bool receives(const Inventory::Grant& grant) const { return inherited_.contains(grant.grantee); }
  bool inherits(const std::string& role) const { return inherited_.contains(role); }
  bool bypasses_row_security() const { return bypasses_row_security_; }

 private:
  bool has_from_predefined_role(const Inventory::Object& object, const std::string& privilege) const;

  std::set<std::string> inherited_;
  bool is_superuser_ = false;
  bool bypasses_row_security_ = false;
};

// Why the role cannot open a session in the database, in words that follow its name. It is empty if it can.
std::string obstacle_to_login(const Inventory& inventory, const std::string& role);

}  // namespace fanlog::pg_source
