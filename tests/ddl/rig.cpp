#include "tests/ddl/rig.h"

#include <sstream>

#include "support/bytes.h"

namespace fanlog::test {
namespace {

constexpr const char* kInventory =
#include "tests/ddl/inventory.sql.inc"
    ;

constexpr const char* kExtras =
#include "tests/harness/compare/extras.sql.inc"
    ;

std::multiset<std::string> lines_of(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.insert(line);
  return lines;
}

}  // namespace

CapturedSource::CapturedSource(const std::string& setup)
    : database(PostgresServer::shared().create_database()), connection(database.url()), reader_(database.url()) {
  if (!setup.empty()) database.sql(setup);
  pg_source::catalog::install(connection);
  publication.create(connection);
  publication.choose(connection, {}, true);
  if (!publication.fill(connection).empty()) throw Error("a table was busy");
  connection.execute("create publication events for table fanlog.scheme_event with (publish = 'insert')");
  reader_.execute("select pg_create_logical_replication_slot(current_database(), 'pgoutput', true)");
  read_catalog();
}

pg_source::catalog::Placed CapturedSource::read_catalog() {
  connection.execute("begin isolation level repeatable read");
  const pg_source::catalog::Reading reading = pg_source::catalog::read_changes(connection, stamps_, {});
  const auto transaction = static_cast<uint64_t>(connection.execute("select pg_current_xact_id()").integer());
  connection.execute("commit");
  pg_source::catalog::Placed placed =
      pg_source::catalog::place_reading(reading, catalog, {}, {.transaction = TransactionId(transaction)});
  if (placed.unsettled.empty()) stamps_ = reading.stamps;
  placed.change = catalog.refine(std::move(placed.change));
  catalog.apply(placed.change);
  return placed;
}

std::vector<std::string> CapturedSource::take_texts() {
  // Only what is flushed gets decoded.
  connection.execute("set synchronous_commit = on; select pg_logical_emit_message(true, 'flush', '')");
  const pg::Result messages = reader_.execute(R"(
      select encode(data, 'hex') from pg_logical_slot_get_binary_changes(
        current_database(), null, null, 'proto_version', '1', 'publication_names', 'events')
      where get_byte(data, 0) = ascii('I'))");
  constexpr size_t kBeforeTheValue = 13;
  std::vector<std::string> texts;
  for (int row = 0; row < messages.rows(); ++row) texts.push_back(from_hex(messages.text(row)).substr(kBeforeTheValue));
  return texts;
}

pg_source::catalog::Event CapturedSource::absorb(const std::string& text) {
  pg_source::catalog::Event event = pg_source::catalog::parse_event(text, catalog, {}, {"fanlog_everything"});
  event.change = catalog.refine(event.change);
  catalog.apply(event.change);
  return event;
}

std::vector<pg_source::catalog::Event> CapturedSource::take_events() {
  std::vector<pg_source::catalog::Event> events;
  for (const std::string& text : take_texts()) events.push_back(absorb(text));
  return events;
}

const Table& CapturedSource::table(const std::string& name) const {
  for (const auto& entry : catalog.tables()) {
    if (entry.second->table->name.name == name) return *entry.second->table;
  }
  throw Error("the catalog has no table {}", name);
}

Follower::Follower(const std::string& sink) : Follower(PostgresServer::shared().create_database(), sink) {}

Follower::Follower(Database shared, std::string sink) : database(std::move(shared)), sink_(std::move(sink)) {
  reopen();
}

void Follower::reopen() {
  reshaper.reset();
  connection = std::make_unique<pg::Connection>(database.url());
  connection->execute("create schema if not exists fanlog; set session_replication_role = replica");
  reshaper = std::make_unique<Reshaper>(*connection, sink_);
}

std::set<TableId> Follower::reshape(const Catalog& catalog) {
  shape = project(catalog, {}, rules, rules == shaped_by_ ? &shape : nullptr);
  shaped_by_ = rules;
  try {
    connection->execute("begin");
    std::set<TableId> to_load = reshaper->reshape(shape, context);
    connection->execute("commit");
    return to_load;
  } catch (const Error&) {
    connection->execute("rollback");
    reopen();
    throw;
  }
}

std::string inventory(const Database& database, bool with_privileges) {
  pg::Connection connection(database.url());
  const pg::Result extras = connection.execute(fmt::format(
      R"(select string_agg(replace(line, E'\n', ' '), E'\n' order by line) from ({}) lines(line))", kExtras));
  return connection.execute(kInventory, {with_privileges ? "t" : "f"}).string() + '\n' + extras.string();
}

std::string difference(const std::string& expected, const std::string& actual) {
  const auto wanted = lines_of(expected);
  const auto found = lines_of(actual);
  std::string out;
  for (const std::string& line : wanted) out += wanted.count(line) > found.count(line) ? "- " + line + '\n' : "";
  for (const std::string& line : found) out += found.count(line) > wanted.count(line) ? "+ " + line + '\n' : "";
  return out;
}

}  // namespace fanlog::test
