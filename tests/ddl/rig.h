#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "origin/postgres/catalog/capture.h"
#include "origin/postgres/catalog/publication.h"
#include "origin/postgres/catalog/reading.h"
#include "sink/postgres/ddl/reshaper.h"
#include "tests/harness/postgres_server.h"

namespace fanlog::test {

// A database with capture installed, an origin's publication of every table, and a slot that reads the scheme events.
class CapturedSource {
 public:
  explicit CapturedSource(const std::string& setup = "");

  // The texts of the events since the last call.
  std::vector<std::string> take_texts();
  // Parses an event, refines its change and applies that to `catalog`.
  pg_source::catalog::Event absorb(const std::string& text);
  // Absorbs all new events.
  std::vector<pg_source::catalog::Event> take_events();
  // Reads what changed with no event, as an origin does, and applies it to `catalog`.
  pg_source::catalog::Placed read_catalog();
  // Throws if there is none.
  const Table& table(const std::string& name) const;

  Database database;
  pg::Connection connection;
  pg_source::catalog::Publication publication{"fanlog_everything"};
  Catalog catalog;

 private:
  // Its slot is temporary, and would go with any error of `connection`.
  pg::Connection reader_;
  pg_source::catalog::Stamps stamps_;
};

// A target that follows a source's definitions, but gets no rows.
class Follower {
 public:
  explicit Follower(const std::string& sink = "copy");
  Follower(Database shared, std::string sink);

  // In a transaction of its own. After an exception, it opens the target again.
  std::set<TableId> reshape(const Catalog& catalog);
  void reopen();

  Database database;
  Rules rules;
  ShapeContext context;
  Shape shape;
  std::unique_ptr<pg::Connection> connection;
  std::unique_ptr<Reshaper> reshaper;

 private:
  std::string sink_;
  Rules shaped_by_;
};

// Every replicated object of a database, one a line.
std::string inventory(const Database& database, bool with_privileges = false);

// The lines that only one of two texts has, marked with - and +.
std::string difference(const std::string& expected, const std::string& actual);

}  // namespace fanlog::test
