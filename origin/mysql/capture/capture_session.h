#pragma once

#include <memory>
#include <stop_token>

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/source_server.h"

namespace fanlog::mysql_source {

// Chooses the server. Throws an Error with the remedy if its binary log cannot be captured.
std::unique_ptr<CaptureSession> open_capture_session(const OriginContext& origin, SourceServer& server,
                                                     CatalogKeeper& catalog, const std::stop_token& stop);

}  // namespace fanlog::mysql_source
