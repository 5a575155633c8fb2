#include "tools/fanlog/client/running_catalog.h"

#include "scheme/event.h"

namespace fanlog {

std::optional<Catalog> running_catalog(ClusterClient& client, const std::string& origin) {
  const std::optional<Answer> answer = client.ask(origin, {.kind = ControlRequest::Kind::Describe});
  if (!answer || !answer->reply.error.empty()) return std::nullopt;
  const Event event = decode_event(answer->reply.event);
  const auto* scheme = std::get_if<FullScheme>(&event);
  if (scheme == nullptr || scheme->catalog.defined.empty()) return std::nullopt;
  Catalog catalog;
  catalog.apply(scheme->catalog);
  return catalog;
}

}  // namespace fanlog
