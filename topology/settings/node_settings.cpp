#include "topology/settings/node_settings.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/text/units.h"
#include "topology/names.h"
#include "topology/settings/database.h"
#include "topology/settings/rule_settings.h"
#include "topology/settings/values.h"

namespace fanlog {
namespace {

constexpr size_t kMaxAddresses = 8;

Address parse_address(const Setting& setting, const std::string& text) {
  if (const auto address = Address::parse(text)) return *address;
  if (text.find("${") != std::string::npos) {
    setting.refuse("variables are not expanded in `{}`. Write the host and the port.", setting.key);
  }
  setting.refuse(R"({} is not HOST:PORT. Write "hq.example.org:7400", "10.0.0.5:7400" or "[::1]:7400".)", shown(text));
}

void read_address(const Setting& setting, NodeDraft& node) {
  std::vector<Address> addresses;
  for (const std::string& text : setting.as_texts(R"("hq.example.org:7400")")) {
    const Address& address = addresses.emplace_back(parse_address(setting, text));
    if (address.host == "0.0.0.0" || address.host == "::") {
      setting.refuse("other nodes cannot dial {0}. Give this host's name as `address`, and add listen = \"{0}\".",
                     address.text());
    }
  }
  if (addresses.empty() || addresses.size() > kMaxAddresses) {
    setting.refuse(R"(`address` takes 1 to {} addresses, such as ["a.example.org:7400", "b.example.org:7400"].)",
                   kMaxAddresses);
  }
  node.spec.address = addresses.front();
  node.spec.spare_addresses.assign(addresses.begin() + 1, addresses.end());
  node.address = &setting;
}

void read_copies(const Setting& setting, NodeDraft& node) {
  if (setting.type != Setting::Type::Integer || setting.text.size() != 1 || setting.text == "0") {
    setting.refuse(
        "`copies` takes a number from 1 to 9, without quotes. The origin itself is one, so write copies = 2.");
  }
  node.spec.copies = static_cast<uint32_t>(setting.text[0] - '0');
}

void read_apply_connections(const Setting& setting, NodeDraft& node) {
  constexpr uint32_t kMostConnections = 32;
  const bool is_number = setting.type == Setting::Type::Integer && setting.text.size() <= 2 && setting.text[0] != '-';
  const uint32_t count = is_number ? static_cast<uint32_t>(std::stoul(setting.text)) : 0;
  if (count == 0 || count > kMostConnections) {
    setting.refuse(
        "`apply_connections` takes a number from 1 to {}, without quotes. Write how many cores the target has.",
        kMostConnections);
  }
  node.spec.policy.apply_connections = count;
}

void read_bundle_delay(const Setting& setting, NodeDraft& node) {
  const std::optional<std::chrono::milliseconds> delay = parse_duration(setting.as_text(R"("1s")"));
  if (!delay || *delay > std::chrono::seconds(3)) {
    setting.refuse(R"(`max_bundle_delay` takes a duration from "0" to "3s", such as "250ms".)");
  }
  node.spec.max_bundle_delay = *delay;
}

void read_stall_after(const Setting& setting, NodeDraft& node) {
  node.spec.stall_after = read_duration(setting);
  if (node.spec.stall_after < std::chrono::seconds(3)) {
    setting.refuse(R"(`stall_after` must be "3s" or more, as reports and proofs travel only once a second.)");
  }
}

void read_listen(const Setting& setting, NodeDraft& node) {
  std::string text = setting.as_text(R"("0.0.0.0:7400")");
  if (text.starts_with(':') || text.starts_with("*:")) text = "0.0.0.0" + text.substr(text.find(':'));
  node.local.listen = parse_address(setting, text);
}

void read_database(const Setting& setting, NodeDraft& node) {
  node.local.database = setting.as_text('"' + node.kinds->sample_source + '"');
  try {
    check_database(*node.kinds, setting.key == "source" ? Role::Origin : Role::Sink, node.local.database);
  } catch (const UsageError& failure) {
    setting.refuse("{}", failure.what());
  }
}

void read_stream(const Setting& setting, NodeDraft& node) {
  const std::string& stream = setting.as_text(R"("hq")");
  if (!is_node_name(stream))
    setting.refuse("a stream cannot be named {}. Write its first origin's name.", shown(stream));
  node.spec.parents = {{stream, {}}};
}

constexpr unsigned bit(Role role) { return 1U << static_cast<unsigned>(role); }
constexpr unsigned kOrigins = bit(Role::Origin);
constexpr unsigned kRelays = bit(Role::Relay);
constexpr unsigned kSinks = bit(Role::Sink);
constexpr unsigned kAllRoles = kOrigins | kRelays | kSinks;

struct Key {
  std::string_view name;
  unsigned roles;
  void (*read)(const Setting&, NodeDraft&);
};

constexpr std::array<Key, 34> kKeys{{
    {"address", kAllRoles, read_address},
    {"listen", kAllRoles, read_listen},
    {"from", kRelays | kSinks, [](const Setting& s, NodeDraft& node) { node.from = &s; }},
    {"source", kOrigins, read_database},
    {"stream", kOrigins, read_stream},
    {"target", kSinks, read_database},
    {"tables", kOrigins | kSinks, [](const Setting& s, NodeDraft& node) { read_tables(s, node.spec.rules); }},
    {"exclude", kOrigins | kSinks, [](const Setting& s, NodeDraft& node) { read_exclude(s, node.spec.rules); }},
    {"table", kSinks, [](const Setting& s, NodeDraft& node) { read_table_rules(s, node.spec.rules); }},
    {"rename_schemas", kSinks, [](const Setting& s, NodeDraft& node) { read_rename_schemas(s, node.spec.rules); }},
    {"privileges", kSinks, [](const Setting& s, NodeDraft& node) { node.spec.rules.privileges = s.as_flag(); }},
    {"offline_ok", kAllRoles, [](const Setting& s, NodeDraft& node) { node.spec.offline_ok = read_duration(s); }},
    {"stall_after", kAllRoles, read_stall_after},
    {"max_queue", kAllRoles, [](const Setting& s, NodeDraft& node) { node.spec.queue.max_bytes = read_size(s); }},
    {"when_full", kAllRoles,
     [](const Setting& s, NodeDraft& node) { node.spec.queue.blocks = read_choice(s, "evict", "block"); }},
    {"retention", kAllRoles,
     [](const Setting& s, NodeDraft& node) { node.spec.queue.linear = read_choice(s, "circular", "linear"); }},
    {"keep", kAllRoles,
     [](const Setting& s, NodeDraft& node) {
       node.spec.queue.keep = read_duration(s);
       node.has_keep = true;
     }},
    {"archive", kAllRoles,
     [](const Setting& s, NodeDraft& node) { node.spec.queue.archive = s.as_text(R"("/srv/archive")"); }},
    {"on_conflict", kSinks,
     [](const Setting& s, NodeDraft& node) {
       node.spec.policy.halts_on_conflict = read_choice(s, "source-wins", "halt");
     }},
    {"audit_every", kSinks, [](const Setting& s, NodeDraft& node) { node.spec.policy.audit_every = read_duration(s); }},
    {"audit_repair", kSinks, [](const Setting& s, NodeDraft& node) { node.spec.policy.audit_repairs = s.as_flag(); }},
    {"keep_conflicts", kSinks,
     [](const Setting& s, NodeDraft& node) { node.spec.policy.keep_conflicts = read_duration(s); }},
    {"max_conflicts", kSinks,
     [](const Setting& s, NodeDraft& node) { node.spec.policy.max_conflict_bytes = read_size(s); }},
    {"apply_connections", kSinks, read_apply_connections},
    {"seal", kOrigins, [](const Setting& s, NodeDraft& node) { node.spec.seal = s.as_flag(); }},
    {"compression", kOrigins,
     [](const Setting& s, NodeDraft& node) {
       node.spec.compression = read_choice(s, "lz4", "zstd") ? Compression::Zstd : Compression::Lz4;
     }},
    {"max_bundle_delay", kOrigins, read_bundle_delay},
    {"max_rate", kRelays | kSinks, [](const Setting& s, NodeDraft& node) { node.spec.max_rate = read_rate(s); }},
    {"copies", kOrigins, read_copies},
    {"delay", kSinks, [](const Setting& s, NodeDraft& node) { node.spec.delay = read_duration(s); }},
    {"sqlite_types", kSinks, [](const Setting& s, NodeDraft& node) { read_column_form(s, node.spec.rules); }},
    {"writes", kSinks, [](const Setting& s, NodeDraft& node) { read_writes(s, node.spec.rules); }},
    {"on_write_conflict", kSinks,
     [](const Setting& s, NodeDraft& node) { node.spec.rules.copy_wins = read_choice(s, "source-wins", "copy-wins"); }},
    {"read_only", kSinks, [](const Setting& s, NodeDraft& node) { node.spec.rules.read_only = s.as_flag(); }},
}};

const ConnectorKey* key_of(const DatabaseKind& kind, std::string_view name) {
  for (const ConnectorKey& key : kind.description.keys) {
    if (key.name == name) return &key;
  }
  return nullptr;
}

// Null if no kind of database for the role takes the key.
const DatabaseKind* kind_with_key(const DatabaseKinds& kinds, Role role, std::string_view name) {
  for (const DatabaseKind* kind : kinds.of(role)) {
    if (key_of(*kind, name) != nullptr) return kind;
  }
  return nullptr;
}

// The value is checked whatever the node's own database, as [defaults] and templates serve nodes of all kinds.
void keep_for_connector(const Setting& setting, NodeDraft& node) {
  for (const Role role : {Role::Origin, Role::Sink}) {
    if (const DatabaseKind* kind = kind_with_key(*node.kinds, role, setting.key))
      key_of(*kind, setting.key)->check(setting);
  }
  node.local.connector_settings.push_back(setting);
}

// The connectors' keys are among them. Messages list only the first few, so the sources' keys go beside `source`.
std::vector<Key> all_keys(const DatabaseKinds& kinds) {
  std::vector<Key> keys;
  const auto add_connector_keys = [&](Role role) {
    for (const DatabaseKind* kind : kinds.of(role)) {
      for (const ConnectorKey& key : kind->description.keys) keys.push_back({key.name, bit(role), keep_for_connector});
    }
  };
  for (const Key& key : kKeys) {
    if (key.name == "target") add_connector_keys(Role::Origin);
    keys.push_back(key);
  }
  add_connector_keys(Role::Sink);
  return keys;
}

std::vector<std::string> key_names(const std::vector<Key>& keys, unsigned roles) {
  std::vector<std::string> names;
  for (const Key& key : keys) {
    if ((key.roles & roles) != 0) names.emplace_back(key.name);
  }
  return names;
}

// Refuses a key that none of `roles` takes.
const Key& find_key(const std::vector<Key>& keys, const Setting& setting, unsigned roles, std::string_view section) {
  for (const Key& key : keys) {
    if (key.name != setting.key) continue;
    if ((key.roles & roles) != 0) return key;
    setting.refuse("`{}` is not for {}. Move it to {}.", key.name, section,
                   key.roles == kOrigins ? "an origin" : "a sink or remove it");
  }
  if (setting.key == "data_dir" || setting.key == "keys_dir") {
    setting.refuse("`{}` is not for {}. Move it above the first section.", setting.key, section);
  }
  if (setting.key == "where" || setting.key == "rename" || setting.key.ends_with("_columns")) {
    setting.refuse("{} is not for {}. Move it under [sink.NAME.table.\"SCHEMA.TABLE\"].", shown(setting.key), section);
  }
  setting.refuse("unknown key {} in {}. {}", shown(setting.key), section,
                 suggestion(setting.key, key_names(keys, roles)));
}

void check_complete(const NodeDraft& node, const std::string& title) {
  const Setting& section = *node.section;
  const Role role = node.spec.role;
  if (role == Role::Origin && node.local.database.empty()) {
    section.refuse("{} has no source. Add one, such as source = \"{}\".", title, node.kinds->sample_source);
  }
  if (role == Role::Sink && node.local.database.empty()) {
    section.refuse("{} has no target. Add one, such as target = \"{}\".", title, node.kinds->sample_target);
  }
  if (role != Role::Origin && node.from == nullptr) {
    section.refuse("{} has no parent. Add from = \"NAME\", with the name of an origin or a relay.", title);
  }
}

// A key from [defaults] that does not suit the node's other keys is left out, and the node's own is refused.
void check_together(NodeDraft& node, const std::string& title) {
  QueuePolicy& queue = node.spec.queue;
  SinkPolicy& policy = node.spec.policy;
  for (const Setting& setting : node.section->items) {
    if ((setting.key == "keep" || setting.key == "archive") && !queue.linear) {
      setting.refuse("`{}` needs linear retention. Add retention = \"linear\" to {}.", setting.key, title);
    }
    if (setting.key == "audit_repair" && policy.audit_repairs && policy.audit_every.count() == 0) {
      setting.refuse("`audit_repair` is for audits that run by themselves. Add audit_every = \"24h\" to {}.", title);
    }
  }
  if (queue.linear && !node.has_keep) {
    node.section->refuse("{} has linear retention, but does not say for how long. Add keep = \"7d\".", title);
  }
  if (!queue.linear) queue = {.max_bytes = queue.max_bytes, .blocks = queue.blocks};
}

void refuse_column_forms(const Setting& setting) {
  if (setting.key != "sqlite_types") return;
  setting.refuse(R"(`sqlite_types` is for a SQLite target. Remove it, or write target = "sqlite:copy.db".)");
}

// The forms that a target of another kind has from [defaults] are left out, and its own are refused.
void drop_column_forms(NodeDraft& node) {
  for (const Setting& setting : node.section->items) {
    refuse_column_forms(setting);
    if (setting.key != "table") continue;
    for (const Setting& table : setting.items) std::ranges::for_each(table.items, refuse_column_forms);
  }
  Rules& rules = node.spec.rules;
  rules.column_form = ColumnForm::Exact;
  for (auto rule = rules.table_rules.begin(); rule != rules.table_rules.end();) {
    const bool had_forms = !std::exchange(rule->second.column_forms, {}).empty();
    rule = had_forms && rule->second == TableRule() ? rules.table_rules.erase(rule) : std::next(rule);
  }
}

// Refuses the node's own keys about local writes that cannot hold, and leaves out such keys from [defaults].
void check_writes(NodeDraft& node, const DatabaseKind* kind, const std::string& title) {
  Rules& rules = node.spec.rules;
  const bool is_writable = kind == nullptr || kind->description.is_writable;
  if (!is_writable) {
    rules.writes.clear();
    rules.read_only = false;
  }
  for (const Setting& setting : node.section->items) {
    if (!is_writable && (setting.key == "writes" || setting.key == "read_only")) {
      setting.refuse("`{}` is for a PostgreSQL or SQLite target. Remove it.", setting.key);
    }
    if (setting.key == "on_write_conflict" && rules.writes.empty()) {
      setting.refuse("`on_write_conflict` is for local writes. Add writes = [\"public.sale\"] to {}.", title);
    }
  }
  if (rules.writes.empty()) {
    rules.copy_wins = false;
  } else if (node.spec.delay.count() != 0) {
    node.section->refuse("{} has `writes` and a `delay`, so it would write over old rows. Remove one of them.", title);
  }
}

// Refuses the node's own keys that mean nothing for its kind of database.
void check_fits_database(NodeDraft& node, const std::string& title) {
  const Role role = node.spec.role;
  const DatabaseKind* kind = find_kind(*node.kinds, role, node.local.database);
  node.spec.rules.feed = kind != nullptr && kind->description.is_feed;
  for (const Setting& setting : node.section->items) {
    const std::string& key = setting.key;
    const DatabaseKind* owner = kind_with_key(*node.kinds, role, key);
    if (owner != nullptr && !owner->may_match(node.local.database)) {
      setting.refuse("`{0}` is for a {1} {2}. Remove it, or write {2} = \"{3}\".", key, owner->description.name,
                     role == Role::Origin ? "source" : "target", owner->description.example);
    }
    const bool needs_rows = key == "on_conflict" || key == "audit_every" || key == "audit_repair" ||
                            key == "privileges" || key == "keep_conflicts" || key == "max_conflicts" ||
                            key == "apply_connections";
    if (node.spec.rules.feed && needs_rows) {
      setting.refuse("`{}` is for a database, and this target keeps no rows. Remove it.", key);
    }
  }
  if (node.spec.rules.feed) node.spec.policy = {};
  if (kind != nullptr && !kind->description.has_column_forms) drop_column_forms(node);
  if (role == Role::Sink) check_writes(node, kind, title);
  if (kind != nullptr) kind->check_node(node, title);
}

}  // namespace

bool suits_every_role(const std::string& key) {
  return std::any_of(kKeys.begin(), kKeys.end(),
                     [&](const Key& one) { return one.name == key && one.roles == kAllRoles; });
}

void check_defaults(const Setting& defaults, const DatabaseKinds& kinds) {
  const std::vector<Key> keys = all_keys(kinds);
  NodeDraft unused{.kinds = &kinds};
  for (const Setting& setting : defaults.as_section("[defaults]")) {
    find_key(keys, setting, kAllRoles, "[defaults]").read(setting, unused);
  }
}

NodeDraft read_node(Role role, const Setting& section, const Setting* defaults, const DatabaseKinds& kinds) {
  if (section.type != Setting::Type::Section) {
    section.refuse("{0} is not a node. Each node has a section with its name, such as [{1}.NAME].", shown(section.key),
                   to_string(role));
  }
  if (!is_node_name(section.key)) {
    section.refuse(
        "a node cannot be named {}. Use up to {} lower-case letters, digits, _ and -, starting with a letter or digit; "
        "\"operator\" is taken.",
        shown(section.key), kMaxNodeNameLength);
  }
  NodeDraft node{.spec = {.name = section.key, .role = role}, .kinds = &kinds, .section = &section};
  const std::vector<Key> keys = all_keys(kinds);
  const std::string title = fmt::format("[{}.{}]", to_string(role), section.key);
  if (defaults != nullptr) {
    for (const Setting& setting : defaults->items) {
      const Key& key = find_key(keys, setting, kAllRoles, "[defaults]");
      if ((key.roles & bit(role)) != 0) key.read(setting, node);
    }
  }
  for (const Setting& setting : section.items) find_key(keys, setting, bit(role), title).read(setting, node);
  check_complete(node, title);
  if (role != Role::Relay) check_fits_database(node, title);
  check_together(node, title);

  for (const Setting& setting : section.items) {
    if (setting.key == "listen" && !node.spec.address) {
      setting.refuse("{} listens, but has no address for others to dial. Add address = \"HOST:PORT\".", title);
    }
  }
  if (!node.spec.address) node.local.listen.reset();
  if (!node.spec.address || node.local.listen) return node;
  node.local.listen = default_listen(node.spec, *node.spec.address);
  for (const Address& spare : node.spec.spare_addresses)
    node.local.spare_listens.push_back(default_listen(node.spec, spare));
  return node;
}

// A host name binds every interface, because a name may resolve late or move, and Debian resolves a host's own name to
// loopback. The exception is a list of addresses with several ports, where only the name tells which of them is this
// host's.
Address default_listen(const NodeSpec& spec, const Address& address) {
  for (const Address& other : spec.addresses()) {
    if (other.port != address.port) return address;
  }
  const std::string& host = address.host;
  const bool is_number =
      host.find(':') != std::string::npos || host.find_first_not_of("0123456789.") == std::string::npos;
  const bool is_loopback = ::strcasecmp(host.c_str(), "localhost") == 0;
  return is_number || is_loopback ? address : Address{"*", address.port};
}

}  // namespace fanlog
