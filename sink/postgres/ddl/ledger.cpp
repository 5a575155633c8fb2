#include "sink/postgres/ddl/ledger.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

using Json = nlohmann::json;

constexpr int kEntryFormat = 1;
constexpr const char* kOneAtATime = "select pg_advisory_xact_lock(hashtext('fanlog.built'));";

// These two list the stored members, for both reading and writing. `visit` gets each one's name and place.
template <typename SomeField, typename Visit>
void each_member_of_field(SomeField& field, const Visit& visit) {
  visit("id", field.id);
  visit("name", field.name);
  visit("type", field.type);
  visit("collation", field.collation);
  visit("type_id", field.type_id);
  visit("stored_form", field.stored_form);
  visit("generation", field.generation);
  visit("generation_id", field.generation_id);
  visit("virtual", field.is_virtual);
  visit("not_null", field.not_null);
  visit("essential", field.essential);
  visit("storage", field.storage);
  visit("compression", field.compression);
}

template <typename SomeBuilt, typename Visit>
void each_member(SomeBuilt& built, const Visit& visit) {
  visit("created", built.created);
  visit("bare", built.bare);
  visit("unfinished", built.unfinished);
  visit("released", built.released);
  visit("schema", built.object.schema);
  visit("name", built.object.name);
  visit("host_key", built.object.host_key);
  visit("host", built.object.host);
  visit("column", built.object.column);
  visit("arguments", built.object.arguments);
  visit("text", built.object.text);
  visit("traits", built.object.traits);
  visit("needs", built.object.needs);
  visit("depth", built.object.depth);
}

auto writer(Json& json) {
  return [&json](const char* name, const auto& value) {
    if (value != std::decay_t<decltype(value)>{}) json[name] = value;
  };
}

auto reader(const Json& json) {
  return [&json](const char* name, auto& value) { value = json.value(name, std::decay_t<decltype(value)>{}); };
}

Json write_entry(const Built& built) {
  Json json = {{"v", kEntryFormat}, {"kind", info(built.object.kind).name}};
  each_member(built, writer(json));
  for (const Field& field : built.object.fields) {
    Json stored = Json::object();
    each_member_of_field(field, writer(stored));
    if (field.missing) stored["missing"] = *field.missing;
    json["fields"].push_back(std::move(stored));
  }
  return json;
}

Built read_entry(std::string key, std::string_view text) {
  const Json json = Json::parse(text);
  if (json.at("v").get<int>() > kEntryFormat)
    throw Error(Remedy("Upgrade this sink"), "a newer Fanlog has built this target");
  Built built;
  built.object.key = std::move(key);
  built.object.kind = kind_named(json.at("kind").get<std::string>());
  each_member(built, reader(json));
  for (const Json& stored : json.value("fields", Json::array())) {
    Field& field = built.object.fields.emplace_back();
    each_member_of_field(field, reader(stored));
    if (stored.contains("missing")) field.missing = stored.at("missing").get<std::string>();
  }
  return built;
}

std::string address_of(const Object& object) {
  return fmt::format("{} {}({})", info(object.kind).catalog, object.path(), join(object.arguments, ","));
}

bool is_there(pg::Connection& connection) {
  return connection.execute("select to_regclass('fanlog.built') is not null").boolean();
}

}  // namespace

Ledger::Ledger(pg::Connection& connection, std::string sink) : connection_(connection), sink_(std::move(sink)) {
  if (!is_there(connection_)) {
    connection_.execute(std::string(kOneAtATime) + R"(
        create table if not exists fanlog.built (
          sink text, key text, address text, entry jsonb not null, primary key (sink, key));
        create index if not exists built_address on fanlog.built using hash (address))");
  }
  // The empty key holds the warnings, and keeps the table there for a sink that has built nothing yet.
  connection_.execute("insert into fanlog.built values ($1, '', null, '{}') on conflict do nothing", {sink_});
  const pg::Result rows =
      connection_.execute("select key, entry from fanlog.built where sink = $1 and key <> ''", {sink_});
  const pg::Result warned = connection_.execute(R"(
      select w.key, value ->> 'text', value ->> 'digest' from fanlog.built b, jsonb_each(entry) w
      where sink = $1 and b.key = '')",
                                                {sink_});
  for (int row = 0; row < warned.rows(); ++row) {
    warnings_[warned.string(row, 0)] = {warned.string(row, 1), warned.string(row, 2)};
  }
  try {
    for (int row = 0; row < rows.rows(); ++row) {
      entries_.emplace(rows.string(row, 0), read_entry(rows.string(row, 0), rows.text(row, 1)));
    }
  } catch (const Json::exception& failure) {
    throw Error(Remedy("Run `fanlog teardown {0}`, then `fanlog reload {0}`", sink_),
                "the target's table fanlog.built is damaged: {}", failure.what());
  }
}

const Built* Ledger::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

std::vector<std::string> Ledger::keys_of(const std::string& definition) const {
  std::vector<std::string> keys;
  if (entries_.contains(definition)) keys.push_back(definition);
  const std::string prefix = definition + '/';
  for (auto at = entries_.lower_bound(prefix); at != entries_.end() && at->first.starts_with(prefix); ++at) {
    keys.push_back(at->first);
  }
  return keys;
}

void Ledger::put(Built built) {
  const std::string key = built.object.key;
  if (const Built* former = find(key); former != nullptr && *former == built) return;
  entries_[key] = std::move(built);
  unsaved_.insert(key);
}

void Ledger::erase(const std::string& key) {
  if (!entries_.contains(key)) return;
  entries_.erase(*unsaved_.insert(key).first);
}

const Warning* Ledger::warning(const std::string& key) const {
  const auto found = warnings_.find(key);
  return found == warnings_.end() ? nullptr : &found->second;
}

void Ledger::set_warning(const std::string& key, const std::optional<Warning>& warning) {
  if (!warning) {
    has_unsaved_warnings_ |= warnings_.erase(key) > 0;
  } else if (std::exchange(warnings_[key], *warning) != *warning) {
    has_unsaved_warnings_ = true;
  }
}

void Ledger::save_warnings() {
  Json all = Json::object();
  for (const auto& entry : warnings_) all[entry.first] = {{"text", entry.second.text}, {"digest", entry.second.digest}};
  connection_.execute("update fanlog.built set entry = $2::jsonb where sink = $1 and key = ''",
                      {sink_, all.dump(-1, ' ', false, Json::error_handler_t::replace)});
}

void Ledger::save() {
  if (std::exchange(has_unsaved_warnings_, false)) save_warnings();
  if (unsaved_.empty()) return;
  Json rows = Json::array();
  for (const std::string& key : unsaved_) {
    Json row = {{"key", key}};
    if (const Built* built = find(key)) {
      const Kind kind = built->object.kind;
      row["entry"] = write_entry(*built);
      const bool is_written = kind == Kind::ExtensionTable || (kind == Kind::Table && !built->released);
      if (is_standalone(kind) || is_written) row["address"] = address_of(built->object);
    }
    rows.push_back(std::move(row));
  }
  connection_.execute(R"(
      with changed as (select * from jsonb_to_recordset($2::jsonb) r(key text, address text, entry jsonb)),
      erased as (delete from fanlog.built
                 where sink = $1 and key = any (array(select key from changed where entry is null)))
      insert into fanlog.built select $1, key, address, entry from changed where entry is not null
      on conflict (sink, key) do update set address = excluded.address, entry = excluded.entry)",
                      {sink_, rows.dump()});
  unsaved_.clear();
}

std::optional<Ledger::Claim> Ledger::other_claim(const Object& object) {
  const pg::Result claims = connection_.execute(
      "select sink, entry ? 'created' from fanlog.built where address = $1 and sink <> $2 order by 2 desc limit 1",
      {address_of(object), sink_});
  if (claims.rows() == 0) return std::nullopt;
  return Claim{claims.string(0, 0), claims.boolean(0, 1)};
}

void Ledger::teardown(pg::Connection& connection, const std::string& sink) {
  if (!is_there(connection)) return;
  connection.execute("delete from fanlog.built where sink = $1", {sink});
  connection.execute(std::string(kOneAtATime) + R"(
      do $$ begin if not exists (select from fanlog.built) then drop table fanlog.built; end if; end $$)");
}

}  // namespace fanlog::ddl
