#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/fanlog/client/order_client.h"

namespace fanlog {

struct OrderedAudit {
  std::string sink;
  uint64_t id = 0;
  // A frame that comes after the order.
  FrameNumber frame = 0;
};

// Prints each sink's findings as its audit ends. The exit status is 0 if every sink is equal to its source by then.
int watch_audits(OrderClient& orders, std::vector<OrderedAudit> audits);

}  // namespace fanlog
