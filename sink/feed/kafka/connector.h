#pragma once

#include "sink/target/target_connector.h"

namespace fanlog {

const TargetConnector& kafka_target_connector();

}  // namespace fanlog
