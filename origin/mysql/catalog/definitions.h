#pragma once

#include "origin/mysql/ddl/schema_edit.h"

// The origin keeps no schema but the stream's catalog, which checkpoints, aborts and recovery already look after. That
// has a definition for each table, for each shadow of an online migration, and for each database.
namespace fanlog::mysql_source {

// The schema that a catalog holds. It decodes only the definitions that differ from those of the last call.
class SchemaCache {
 public:
  const Schema& of(const Catalog& catalog, const NameScope& scope);

 private:
  Catalog catalog_;
  Schema schema_;
};

// What the edit does to `catalog`, whose schema it began with. Its stale tables count as rewritten.
CatalogChange catalog_change_of(const SchemaEdit& edit, const Catalog& catalog, const SourceDialect& dialect,
                                const ServerFacts& server);

// Writes to the log why tables load again.
void log_reloads(const SchemaEdit& edit);

std::string table_key(TableId id);
bool is_shadow(const Definition& definition);

}  // namespace fanlog::mysql_source
