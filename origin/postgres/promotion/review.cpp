#include "origin/postgres/promotion/review.h"

#include <algorithm>
#include <map>
#include <utility>

#include "origin/postgres/promotion/mending_script.h"
#include "origin/postgres/promotion/rights.h"
#include "support/text/ascii.h"
#include "support/text/some_of.h"

namespace fanlog::pg_source {
namespace {

// What a login role does in the source, as its rights tell. A stronger use comes later.
enum class Use : uint8_t { None, Reads, Writes };

// An object of the source, and the successor's of the same name.
using Twins = std::vector<std::pair<const Inventory::Object*, const Inventory::Object*>>;

std::string object_title(const Inventory::Object& object) {
  return object.name.empty() ? "the database" : ascii::lower(object.kind) + ' ' + object.name;
}

bool lets_write(const Inventory::Object& object, const Inventory::Grant& grant) {
  // Every role may call a routine unless that is revoked, so only a grant by name counts.
  if (object.is_definer) return !grant.grantee.empty();
  const std::string& what = grant.privilege;
  return object.kind == "TABLE" && (what == "INSERT" || what == "UPDATE" || what == "DELETE" || what == "TRUNCATE");
}

class Reviewer {
 public:
  Reviewer(const Inventory& source, const Inventory& successor) : source_(source), successor_(successor) {
    for (const auto& [key, object] : source.objects) {
      const auto twin = successor.objects.find(key);
      if (twin != successor.objects.end()) twins_.emplace_back(&object, &twin->second);
    }
  }

  SwapReview run() {
    for (const auto& [name, role] : source_.roles) {
      if (obstacle_to_login(source_, name).empty()) review_role(name, role);
    }
    warn("these roles read the source, and could not read all the same on the new one", readers_locked_out_);
    warn("these superusers of the source cannot log in on the new one", absent_superusers_);
    warn("these roles have a password on the source, and none on the new one", without_password_);
    review_.warnings.emplace_back(
        "passwords, pg_hba.conf and postgresql.conf were not compared. Log in to the new source as each application "
        "does, before the swap");
    const std::vector<const Inventory::Extra*> extras = missing_extras();
    list_what_stays(extras);
    review_.script = mending_script(source_, successor_, users_, extras);
    return std::move(review_);
  }

 private:
  // The current roles under which a session of `login` may have rights that it lacks under its own.
  std::vector<std::string> roles_to_set(const std::string& login) const {
    const Rights own(source_, login);
    std::vector<std::string> roles;
    for (const std::string& role : roles_reached(source_, login, &Inventory::Membership::may_set)) {
      if (!own.inherits(role)) roles.push_back(role);
    }
    return roles;
  }

  Use use_under(const std::string& role) const {
    const Rights rights(source_, role);
    if (rights.inherits("pg_write_all_data")) return Use::Writes;
    Use use = rights.inherits("pg_read_all_data") ? Use::Reads : Use::None;
    for (const auto& [object, twin] : twins_) {
      for (const Inventory::Grant& grant : object->grants) {
        if (lets_write(*object, grant) && (grant.grantee.empty() || rights.receives(grant))) return Use::Writes;
        if (rights.receives(grant)) use = Use::Reads;
      }
    }
    return use;
  }

  // Every superuser could write, so one counts only if it has rights of its own there, or a session.
  Use use_of(const std::string& login, const Inventory::Role& role) const {
    Use use = use_under(login);
    for (const std::string& other : roles_to_set(login)) use = std::max(use, use_under(other));
    if (role.is_connected) use = std::max(use, role.is_superuser() ? Use::Writes : Use::Reads);
    return use;
  }

  void add_lacking_rights(const std::string& role, const std::string& suffix, std::vector<std::string>& lacks) const {
    const Rights before(source_, role);
    const Rights after(successor_, role);
    if (before.bypasses_row_security() && !after.bypasses_row_security()) lacks.push_back("BYPASSRLS" + suffix);
    for (const auto& [object, twin] : twins_) {
      if (before.owns(*object) && !after.owns(*twin)) {
        lacks.push_back(fmt::format("the ownership of {}{}", object_title(*object), suffix));
        continue;
      }
      std::set<std::string> privileges;
      for (const Inventory::Grant& grant : object->grants) {
        // Older servers have no MAINTAIN, and no statement that changes rows needs it.
        if (grant.privilege == "MAINTAIN" || after.has(*twin, grant.privilege, grant.column)) continue;
        if (before.has(*object, grant.privilege, grant.column)) privileges.insert(grant.privilege);
      }
      if (privileges.empty()) continue;
      lacks.push_back(
          fmt::format("{} on {}{}", join({privileges.begin(), privileges.end()}, "/"), object_title(*object), suffix));
    }
  }

  // It is empty if the role can do on the successor all that it can on the source.
  std::string shortfall_of(const std::string& login) const {
    std::string obstacle = obstacle_to_login(successor_, login);
    if (!obstacle.empty()) return obstacle;
    const bool is_superuser = successor_.roles.at(login).is_superuser();
    if (is_superuser) return "";
    if (successor_.connection_limit == 0) return "is kept out by the database's connection limit of 0";
    std::vector<std::string> lacks;
    add_lacking_rights(login, "", lacks);
    const std::set<std::string> settable = roles_reached(successor_, login, &Inventory::Membership::may_set);
    for (const std::string& other : roles_to_set(login)) {
      if (use_under(other) == Use::None) continue;
      if (settable.contains(other)) {
        add_lacking_rights(other, " as " + quote_name(other), lacks);
      } else {
        lacks.push_back("the membership in " + quote_name(other));
      }
    }
    return lacks.empty() ? "" : "lacks " + some_of(lacks);
  }

  void review_role(const std::string& name, const Inventory::Role& role) {
    const Use use = use_of(name, role);
    if (use == Use::None) {
      const bool is_missed = role.is_superuser() && name != source_.own_role;
      if (is_missed && !obstacle_to_login(successor_, name).empty()) absent_superusers_.push_back(quote_name(name));
      return;
    }
    users_.insert(name);
    const auto twin = successor_.roles.find(name);
    if (role.has_password && (twin == successor_.roles.end() || !twin->second.has_password)) {
      without_password_.push_back(quote_name(name));
    }
    const std::string shortfall = shortfall_of(name);
    if (shortfall.empty()) return;
    if (use == Use::Reads) return readers_locked_out_.push_back(quote_name(name));
    review_.lockouts.push_back(
        fmt::format("the role {} writes on the source, but on the new one it {}", quote_name(name), shortfall));
  }

  std::vector<const Inventory::Extra*> missing_extras() const {
    const auto identity = [](const Inventory::Extra& extra) {
      return std::pair(extra.kind, extra.is_known_by_name ? std::vector{extra.name} : extra.pieces);
    };
    std::set<std::pair<std::string, std::vector<std::string>>> present;
    for (const Inventory::Extra& extra : successor_.extras) present.insert(identity(extra));
    std::vector<const Inventory::Extra*> missing;
    for (const Inventory::Extra& extra : source_.extras) {
      const bool matters = (extra.object.empty() || successor_.objects.contains(extra.object)) &&
                           (extra.of_role.empty() || users_.contains(extra.of_role));
      if (matters && !present.contains(identity(extra))) missing.push_back(&extra);
    }
    return missing;
  }

  void list_what_stays(const std::vector<const Inventory::Extra*>& extras) {
    for (const LeftBehind& left : source_.left_behind) {
      // These two kinds are among the extras, which leave out what the successor has.
      if (left.kind == "default privileges" || left.kind == "the database's settings") continue;
      review_.left_behind.push_back(fmt::format("{}: {}", left.kind, left.names));
    }
    const std::string& owner = source_.objects.at(Inventory::kDatabaseKey).owner;
    if (owner != successor_.objects.at(Inventory::kDatabaseKey).owner) {
      review_.left_behind.push_back("the database's owner: " + quote_name(owner));
    }
    if (source_.connection_limit > 0 && source_.connection_limit != successor_.connection_limit) {
      review_.left_behind.push_back(fmt::format("the database's connection limit: {}", source_.connection_limit));
    }
    std::map<std::string, std::set<std::string>> names;
    for (const Inventory::Extra* extra : extras) names[extra->kind].insert(extra->name);
    for (const auto& [kind, some] : names) {
      const std::string list = some_of({some.begin(), some.end()});
      review_.left_behind.push_back(list.empty() ? kind : fmt::format("{}: {}", kind, list));
    }
  }

  void warn(std::string_view what, const std::vector<std::string>& roles) {
    if (!roles.empty()) review_.warnings.push_back(fmt::format("{}: {}", what, some_of(roles)));
  }

  const Inventory& source_;
  const Inventory& successor_;
  Twins twins_;
  // The login roles that read or write the source.
  std::set<std::string> users_;
  std::vector<std::string> readers_locked_out_;
  std::vector<std::string> absent_superusers_;
  std::vector<std::string> without_password_;
  SwapReview review_;
};

}  // namespace

SwapReview review_swap(std::string_view source_inventory, std::string_view successor_inventory) {
  const Inventory source = read_inventory(source_inventory);
  const Inventory successor = read_inventory(successor_inventory);
  return Reviewer(source, successor).run();
}

}  // namespace fanlog::pg_source
