#pragma once

#include "origin/source_connector.h"

namespace fanlog {

const SourceConnector& postgres_source_connector();

}  // namespace fanlog
