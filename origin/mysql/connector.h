#pragma once

#include "origin/source_connector.h"

namespace fanlog {

// It serves MariaDB too.
const SourceConnector& mysql_source_connector();

}  // namespace fanlog
