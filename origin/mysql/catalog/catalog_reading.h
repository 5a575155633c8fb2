#pragma once

#include <map>
#include <string>
#include <vector>

#include "origin/mysql/ddl/reconcile.h"

namespace fanlog::mysql {
class Connection;
}

// Queries of the server's catalog. None takes a lock that could hold up an application.
namespace fanlog::mysql_source {

ServerFacts read_server_facts(mysql::Connection& connection);

// Sets the session up for `show_tables`, and has it give up soon on a table that DDL has locked.
void prepare_for_catalog(mysql::Connection& connection);

struct Listing {
  // The default collation of each database.
  std::map<std::string, std::string> databases;
  // The tables that the user may see. Views and sequences are among them, as telling them apart would open each.
  TableNames tables;
};

Listing list_tables(mysql::Connection& connection, const NameScope& scope);

struct TableReading {
  std::vector<ShownTable> shown;
  // The tables that were locked, and those that cannot be read as things are, each with the reason.
  std::vector<TableName> locked;
  std::vector<std::pair<TableName, std::string>> refused;
};

TableReading show_tables(mysql::Connection& connection, const std::vector<TableName>& names, const ServerFacts& server);

// The source's definitions as a new stream would have them.
Catalog read_source_catalog(mysql::Connection& connection, const SourceDialect& dialect);

// What an operator should know of these definitions: tables that are not replicated, and what cascades will cost.
std::vector<std::string> catalog_advice(const Catalog& catalog);
// The part of that which tells of the shadows of online migrations. It is empty if there are none.
std::string shadow_notice(const Catalog& catalog);
// Names the foreign keys that `may_be_dormant`, which only the stream's catalog knows. It is empty if there are none.
std::string dormant_key_notice(const Catalog& catalog);
// The part that tells of a foreign key through which another database can change the table, or empty.
std::string outside_parent_notice(const Definition& definition);

}  // namespace fanlog::mysql_source
