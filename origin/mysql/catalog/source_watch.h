#pragma once

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/catalog/ddl_journal.h"

namespace fanlog::mysql_source {

// `server` and `journal` outlive the result, and the markers that it orders.
std::unique_ptr<SourceWatch> make_source_watch(const OriginContext& origin, SourceServer& server, DdlJournal& journal,
                                               std::stop_token stop);

}  // namespace fanlog::mysql_source
