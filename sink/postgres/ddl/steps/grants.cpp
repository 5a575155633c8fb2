#include "sink/postgres/ddl/steps/grants.h"

#include "support/text/text.h"

namespace fanlog::ddl {

void grant(Database& target, const Ledger& ledger, const Object& privileges) {
  std::set<std::string> roles(privileges.arguments.begin(), privileges.arguments.end());
  for (const std::string& role : roles) target.ensure_role(role);
  if (const Built* known = ledger.find(privileges.key)) {
    for (const std::string& role : known->object.arguments) {
      if (target.holds("exists (select from pg_roles where rolname = $1)", {role})) roles.insert(role);
    }
  }
  if (privileges.has("owner")) {
    target.ensure_role(privileges.trait("owner"));
    target.run("ALTER {} OWNER TO {}", privileges.trait("alter"), quote_name(privileges.trait("owner")));
    roles.erase(privileges.trait("owner"));
  }
  std::string everyone = "PUBLIC";
  for (const std::string& role : roles) everyone += ", " + quote_name(role);
  target.run("REVOKE ALL ON {} FROM {} CASCADE; {}", privileges.trait("on"), everyone, privileges.text);
}

}  // namespace fanlog::ddl
