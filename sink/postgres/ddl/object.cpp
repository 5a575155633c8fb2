#include "sink/postgres/ddl/object.h"

#include <array>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

constexpr std::array<KindInfo, static_cast<size_t>(Kind::Comment) + 1> kKinds = {{
    {"schema", "SCHEMA", "pg_namespace"},
    {"extension", "EXTENSION", "pg_extension"},
    {"altered functions", "", ""},
    {"collation", "COLLATION", "pg_collation"},
    {"base type", "TYPE", "pg_type"},
    {"text search dictionary", "TEXT SEARCH DICTIONARY", "pg_ts_dict"},
    {"text search configuration", "TEXT SEARCH CONFIGURATION", "pg_ts_config"},
    {"enum", "TYPE", "pg_type"},
    {"operator family", "OPERATOR FAMILY", "pg_opfamily"},
    {"operator class", "OPERATOR CLASS", "pg_opclass"},
    {"member", "", ""},
    {"range", "TYPE", "pg_type"},
    {"domain", "DOMAIN", "pg_type"},
    {"domain check", "CONSTRAINT", "pg_constraint"},
    {"composite", "TYPE", "pg_type"},
    {"sequence", "SEQUENCE", "pg_class"},
    {"configuration table", "TABLE", "pg_class"},
    {"table", "TABLE", "pg_class"},
    {"function", "ROUTINE", "pg_proc"},
    {"operator", "OPERATOR", "pg_operator"},
    {"cast", "CAST", "pg_cast"},

    {"owned sequence", "", ""},
    {"identity", "SEQUENCE", "pg_class"},
    {"default", "", ""},
    {"check", "CONSTRAINT", "pg_constraint"},
    {"index", "INDEX", "pg_class"},
    {"constraint", "CONSTRAINT", "pg_constraint"},
    {"attachment", "", ""},
    {"index attachment", "", ""},
    {"foreign key", "CONSTRAINT", "pg_constraint"},
    {"view", "VIEW", "pg_class"},
    {"materialized view", "MATERIALIZED VIEW", "pg_class"},
    {"refresh", "", ""},
    {"statistics object", "STATISTICS", "pg_statistic_ext"},
    {"trigger", "TRIGGER", "pg_trigger"},
    {"rule", "RULE", "pg_rewrite"},
    {"policy", "POLICY", "pg_policy"},
    {"privileges", "", ""},
    {"comment", "", ""},
}};

}  // namespace

const KindInfo& info(Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }

Kind kind_named(std::string_view name) {
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (kKinds[i].name == name) return static_cast<Kind>(i);
  }
  throw Error(Remedy("Upgrade this sink"), "this Fanlog does not know objects of the kind '{}'", name);
}

bool is_standalone(Kind kind) {
  if (kind > Kind::Cast) return kind == Kind::View || kind == Kind::MaterializedView;
  return kind != Kind::Table && kind != Kind::ExtensionTable && kind != Kind::DomainCheck &&
         kind != Kind::ExtensionRoutines && kind != Kind::FamilyMember;
}

const std::string& Object::trait(const std::string& wanted) const {
  static const std::string none;
  const auto found = traits.find(wanted);
  return found == traits.end() ? none : found->second;
}

const Field* Object::field(uint64_t id) const {
  for (const Field& candidate : fields) {
    if (candidate.id == id) return &candidate;
  }
  return nullptr;
}

std::string Object::path() const {
  return kind == Kind::Schema || kind == Kind::Extension ? quote_name(name) : quote_name(schema, name);
}

std::string Object::title() const {
  const std::string_view what = info(kind).name;
  if (kind == Kind::Cast) return fmt::format("cast from {}", join(arguments, " to "));
  if (kind == Kind::Schema || kind == Kind::Extension) return fmt::format("{} {}", what, name);
  if (host.empty()) return fmt::format("{} {}.{}", what, schema, name);
  const std::string& label = name.empty() ? column : name;
  return fmt::format("{}{}{} of {}", what, label.empty() ? "" : " ", label, host);
}

std::string definition_key(std::string_view key) { return std::string(key.substr(0, key.find_first_of("./"))); }

}  // namespace fanlog::ddl
