#pragma once

#include "sink/target/target_connector.h"

namespace fanlog {

const TargetConnector& mysql_target_connector();

}  // namespace fanlog
