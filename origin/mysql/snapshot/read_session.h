#pragma once

#include <memory>
#include <mutex>
#include <stop_token>

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/source_server.h"
#include "origin/source.h"

namespace fanlog::mysql_source {

// All sessions of a source share `side_turn`. See SideReaders::open.
std::unique_ptr<ReadSession> open_read_session(const OriginContext& origin, SourceServer& server,
                                               CatalogKeeper& catalog, std::mutex& side_turn, ReadPurpose purpose,
                                               std::stop_token stop);

}  // namespace fanlog::mysql_source
