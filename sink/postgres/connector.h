#pragma once

#include "sink/target/target_connector.h"

namespace fanlog {

const TargetConnector& postgres_target_connector();

}  // namespace fanlog
