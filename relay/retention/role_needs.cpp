#include "relay/retention/role_needs.h"

#include "scheme/audit.h"

namespace fanlog::link {

bool keeps_frames_until_more_come(const RoleReport& sink) {
  return (sink.tables_loading > 0 && sink.error.empty()) || !decode_audit_report(sink.audit).requests.empty();
}

}  // namespace fanlog::link
