#pragma once

#include "sink/target/target_connector.h"

namespace fanlog {

const TargetConnector& sqlite_target_connector();

}  // namespace fanlog
