#pragma once

#include "relay/control/report.h"
#include "relay/net/link.capnp.h"

// A node's report as it is on the wire. A heavy header: include it from source files only.
namespace fanlog::link {

void put_report(fanlog::wire::link::Report::Builder out, const NodeReport& report);
NodeReport get_report(fanlog::wire::link::Report::Reader in);

}  // namespace fanlog::link
