#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "origin/postgres/admin/left_behind.h"
#include "support/postgres/connection.h"

// What a database holds beside its definitions and rows. The two nodes of a swap each take their own database's, and
// `fanlog promote` compares them, because no host need reach both databases.
namespace fanlog::pg_source {

// Roles go by their plain names. The names of objects and columns are quoted for SQL.
struct Inventory {
  struct Role {
    // Such as "LOGIN" and "INHERIT".
    std::set<std::string> attributes;
    int64_t connection_limit = -1;
    std::string valid_until;
    bool has_expired = false;
    bool has_password = false;
    // Whether an application has a session in the database as this role.
    bool is_connected = false;

    bool is_superuser() const { return attributes.contains("SUPERUSER"); }
  };

  struct Membership {
    std::string role;
    bool inherits = false;
    bool may_set = false;
    bool is_admin = false;
  };

  struct Grant {
    // It is empty for PUBLIC.
    std::string grantee;
    std::string privilege;
    // It is empty for the whole object.
    std::string column;
    bool is_grantable = false;

    bool operator<(const Grant& other) const {
      return std::tie(grantee, privilege, column, is_grantable) <
             std::tie(other.grantee, other.privilege, other.column, other.is_grantable);
    }
  };

  struct Object {
    // The word that both ALTER and GRANT ON take, such as "TABLE".
    std::string kind;
    // It is empty for the database, whose name may differ on the two servers.
    std::string name;
    std::string owner;
    // A sequence of a column has its table's owner.
    bool follows_table = false;
    // A routine that may write with its owner's rights.
    bool is_definer = false;
    // The owner's own rights are among them.
    std::set<Grant> grants;
  };

  // A policy, a setting, a default privilege or the like, which one statement makes.
  struct Extra {
    // Such as "default privileges".
    std::string kind;
    std::string name;
    // Versions may spell its statement differently, so two with one name count as the same.
    bool is_known_by_name = false;
    // The key of the object that it belongs to, and the role that it belongs to. Either may be empty.
    std::string object;
    std::string of_role;
    // The roles that its statement names.
    std::vector<std::string> roles;
    // The statement is these with the database's name between them. There are none if no statement makes it.
    std::vector<std::string> pieces;
    // The first version that takes the statement.
    int since = 0;
    // Another server may refuse the statement, as it does a setting that it no longer has.
    bool may_fail = false;
  };

  static constexpr const char* kDatabaseKey = "DATABASE ";

  int version = 0;
  std::string database;
  // The role of the node that took the inventory.
  std::string own_role;
  int64_t connection_limit = -1;
  std::map<std::string, Role> roles;
  // By member.
  std::multimap<std::string, Membership> memberships;
  // An object's key is its kind, a space and its name.
  std::map<std::string, Object> objects;
  std::vector<Extra> extras;
  std::vector<LeftBehind> left_behind;
  // The beginning of a script for this database.
  std::string script_opening;
};

// Returns the inventory as bytes. It takes a superuser, and holds no password.
std::string take_inventory(pg::Connection& database, const std::vector<LeftBehind>& left_behind);
// Throws an Error if the bytes are malformed.
Inventory read_inventory(std::string_view bytes);

}  // namespace fanlog::pg_source
