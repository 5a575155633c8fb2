#include "origin/postgres/promotion/mending_script.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/bytes.h"
#include "support/text/text.h"

namespace fanlog::pg_source {
namespace {

constexpr int kFirstWithMembershipOptions = 160000;
constexpr int kFirstWithMaintain = 170000;

bool is_predefined(const std::string& role) { return role.starts_with("pg_"); }

// A control character in a name or a value must reach neither a terminal nor psql's reader of lines.
std::string script_line(const std::string& statement) {
  const std::string shown = printable(statement);
  if (shown == statement) return statement + ";\n";
  return fmt::format("-- {}\nSELECT convert_from('\\x{}', 'UTF8') \\gexec\n", shown, to_hex(statement));
}

std::string script_part(std::string_view heading, const std::string& lines) {
  return lines.empty() ? "" : fmt::format("\n{}\n{}", heading, lines);
}

class ScriptWriter {
 public:
  ScriptWriter(const Inventory& source, const Inventory& successor)
      : source_(source), successor_(successor), database_(quote_name(successor.database)) {}

  // Has the role made, with those that it is a member of.
  void need_role(const std::string& role) {
    if (!source_.roles.contains(role) || !needed_.insert(role).second) return;
    if (is_predefined(role)) return;
    mend_role(role);
    const auto [first, end] = source_.memberships.equal_range(role);
    for (auto entry = first; entry != end; ++entry) mend_membership(role, entry->second);
  }

  void mend_object(const Inventory::Object& wanted, const Inventory::Object& present) {
    const std::string object = wanted.kind + ' ' + (wanted.name.empty() ? database_ : wanted.name);
    const bool changes_owner = wanted.owner != present.owner;
    if (changes_owner) need_role(wanted.owner);
    if (changes_owner && !wanted.follows_table) {
      owners_ += script_line(fmt::format("ALTER {} OWNER TO {}", object, quote_name(wanted.owner)));
    }
    // A new owner takes over the rights of the former one.
    std::set<Inventory::Grant> held;
    for (Inventory::Grant grant : present.grants) {
      if (grant.grantee == present.owner) grant.grantee = wanted.owner;
      held.insert(grant);
      grant.is_grantable = false;
      held.insert(std::move(grant));
    }
    revoke_from_public(object, wanted, held);
    std::map<std::pair<std::string, bool>, std::vector<std::string>> lacking;
    for (const Inventory::Grant& grant : wanted.grants) {
      if (held.contains(grant) || (grant.privilege == "MAINTAIN" && successor_.version < kFirstWithMaintain)) continue;
      lacking[{grant.grantee, grant.is_grantable}].push_back(
          grant.column.empty() ? grant.privilege : fmt::format("{} ({})", grant.privilege, grant.column));
    }
    for (const auto& [to, privileges] : lacking) {
      need_role(to.first);
      grants_ += script_line(fmt::format("GRANT {} ON {} TO {}{}", join(privileges, ", "), object,
                                         to.first.empty() ? "PUBLIC" : quote_name(to.first),
                                         to.second ? " WITH GRANT OPTION" : ""));
    }
  }

  void add_extra(const Inventory::Extra& extra) {
    if (extra.pieces.empty() || extra.since > successor_.version) return;
    for (const std::string& role : extra.roles) need_role(role);
    (extra.may_fail ? settings_ : extras_) += script_line(join(extra.pieces, database_));
  }

  // A limit of 0 on the source is how an operator keeps clients out of it for the swap, and is not passed on.
  void mend_connection_limit() {
    const int64_t wanted = source_.connection_limit == 0 ? -1 : source_.connection_limit;
    if (wanted == successor_.connection_limit || (wanted < 0 && successor_.connection_limit != 0)) return;
    extras_ += script_line(fmt::format("ALTER DATABASE {} CONNECTION LIMIT {}", database_, wanted));
  }

  // Row security comes before the grants, so that no role ever sees rows that the source hides from it.
  std::string text() const {
    const std::string body =
        script_part("-- Roles. Passwords are not copied: set each with \\password.", roles_ + memberships_) +
        script_part("-- Row security, default privileges and the database itself.", extras_) +
        script_part("-- Owners.", owners_) + script_part("-- Grants.", grants_) +
        script_part("-- Settings. This server may refuse some, and the others still apply.\n\\set ON_ERROR_STOP off",
                    settings_);
    // A former source is read-only by default.
    return body.empty() ? "" : successor_.script_opening + "set default_transaction_read_only = off;\n" + body;
  }

 private:
  void mend_role(const std::string& name) {
    const Inventory::Role& wanted = source_.roles.at(name);
    const auto found = successor_.roles.find(name);
    const bool is_new = found == successor_.roles.end();
    const Inventory::Role present = is_new ? Inventory::Role{.attributes = {"INHERIT"}} : found->second;
    std::vector<std::string> options;
    for (const std::string& attribute : wanted.attributes) {
      if (!present.attributes.contains(attribute)) options.push_back(attribute);
    }
    if (is_new && !wanted.attributes.contains("INHERIT")) options.emplace_back("NOINHERIT");
    if (wanted.connection_limit != present.connection_limit && (is_new || present.connection_limit == 0)) {
      options.push_back(fmt::format("CONNECTION LIMIT {}", wanted.connection_limit));
    }
    if (is_new ? wanted.valid_until != "infinity" : present.has_expired && !wanted.has_expired) {
      options.push_back("VALID UNTIL " + quote_text(wanted.valid_until));
    }
    if (!is_new && options.empty()) return;
    options.insert(options.begin(), {is_new ? "CREATE ROLE" : "ALTER ROLE", quote_name(name)});
    roles_ += script_line(join(options, " "));
  }

  void mend_membership(const std::string& member, const Inventory::Membership& wanted) {
    const std::string& role = wanted.role;
    if (role == "pg_database_owner" || (is_predefined(role) && !successor_.roles.contains(role))) return;
    need_role(role);
    const bool has_options = successor_.version >= kFirstWithMembershipOptions;
    const auto [first, end] = successor_.memberships.equal_range(member);
    const auto suffices = [&](const auto& entry) {
      const Inventory::Membership& present = entry.second;
      return present.role == role && present.is_admin >= wanted.is_admin &&
             (!has_options || (present.inherits >= wanted.inherits && present.may_set >= wanted.may_set));
    };
    // Without the options, a membership that gives no rights on the source would give all of them.
    if (std::any_of(first, end, suffices) || (!has_options && !wanted.inherits && !wanted.may_set)) return;
    const std::string options = has_options ? fmt::format(" WITH INHERIT {}, SET {}, ADMIN {}", wanted.inherits,
                                                          wanted.may_set, wanted.is_admin)
                                            : (wanted.is_admin ? " WITH ADMIN OPTION" : "");
    memberships_ += script_line(fmt::format("GRANT {} TO {}{}", quote_name(role), quote_name(member), options));
  }

  // These two kinds are open to PUBLIC until somebody revokes that.
  void revoke_from_public(const std::string& object, const Inventory::Object& wanted,
                          const std::set<Inventory::Grant>& held) {
    if (wanted.kind != "ROUTINE" && wanted.kind != "DATABASE") return;
    for (const Inventory::Grant& grant : held) {
      if (!grant.grantee.empty() || wanted.grants.contains(grant)) continue;
      grants_ += script_line(fmt::format("REVOKE {} ON {} FROM PUBLIC", grant.privilege, object));
    }
  }

  const Inventory& source_;
  const Inventory& successor_;
  const std::string database_;
  std::set<std::string> needed_;
  std::string roles_;
  std::string memberships_;
  std::string extras_;
  std::string owners_;
  std::string grants_;
  std::string settings_;
};

}  // namespace

std::string mending_script(const Inventory& source, const Inventory& successor, const std::set<std::string>& users,
                           const std::vector<const Inventory::Extra*>& extras) {
  ScriptWriter writer(source, successor);
  for (const std::string& user : users) writer.need_role(user);
  for (const auto& [key, object] : source.objects) {
    const auto twin = successor.objects.find(key);
    if (twin != successor.objects.end()) writer.mend_object(object, twin->second);
  }
  for (const Inventory::Extra* extra : extras) writer.add_extra(*extra);
  writer.mend_connection_limit();
  return writer.text();
}

}  // namespace fanlog::pg_source
