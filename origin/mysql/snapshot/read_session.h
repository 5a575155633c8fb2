#pragma once

#include <memory>
#include <stop_token>

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/source_server.h"
#include "origin/source.h"

namespace fanlog::mysql_source {

std::unique_ptr<ReadSession> open_read_session(const OriginContext& origin, SourceServer& server,
                                               CatalogKeeper& catalog, ReadPurpose purpose, std::stop_token stop);

}  // namespace fanlog::mysql_source
