#pragma once

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/catalog/ddl_journal.h"

namespace fanlog::mysql_source {

// `journal` outlives the result.
std::unique_ptr<LogCatalog> make_log_catalog(SourceDialect dialect, ServerFacts server, DdlJournal& journal);

}  // namespace fanlog::mysql_source
