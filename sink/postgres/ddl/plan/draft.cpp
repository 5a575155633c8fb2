#include "sink/postgres/ddl/plan/draft.h"

#include <nlohmann/json.hpp>

namespace fanlog::ddl {

Object part_of(const Object& host, Kind kind, const std::string& suffix, const Json& json) {
  return {.key = host.key + '/' + suffix,
          .kind = kind,
          .schema = host.schema,
          .name = text(json, "name"),
          .host_key = host.key,
          .host = host.path(),
          .needs = texts(json, "needs"),
          .depth = host.depth};
}

Field plan_field(const Draft& draft, const Json& column) {
  return {.id = column.at("id").get<uint64_t>(),
          .name = text(column, "name"),
          .type = rewrite_names(text(column, "type"), {.paths = draft.changes.paths}),
          .collation = rewrite_names(text(column, "collation"), {.paths = draft.changes.paths}),
          .type_id = text(column, "type_id"),
          .stored_form = text(column, "stored_form")};
}

}  // namespace fanlog::ddl
