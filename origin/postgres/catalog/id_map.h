#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/definition.h"

// Sinks know objects by the ids that the stream's first source gave them. A promoted database has other oids and column
// numbers, so its origin translates them. Objects are paired by name at the promotion; later ones get ids above all
// earlier sources'.
namespace fanlog::pg_source::catalog {

class IdMap {
 public:
  // In this map, the source's ids are the stream's.
  IdMap() = default;
  // Reads `Succession::source_ids`. An empty text gives the map that changes nothing.
  explicit IdMap(std::string_view encoded);

  TableId table(uint32_t oid) const;
  // Translates the key of a definition, which may end in ".attnum".
  std::string key(const std::string& source_key) const;
  void translate_body(const std::string& source_key, nlohmann::json& body) const;
  void translate_event(nlohmann::json& event) const;

 private:
  class Pairs;

  std::shared_ptr<const Pairs> pairs_;
};

// How a database would carry a stream on.
struct Succession {
  std::string source_ids;
  // This has all its definitions, under the stream's ids. Tables with other columns than the stream's are `rewritten`.
  CatalogChange catalog;
  // The names of the objects that have another owner, or other grants or policies.
  std::vector<std::string> other_privileges;
  // The objects of the stream that the database lacks.
  std::vector<std::string> missing;
};

// `definitions` is the result of fanlog.ddl_origin_catalog(), and `promotions` counts this one too.
Succession succeed(const Catalog& stream, std::string_view definitions, uint64_t promotions);

}  // namespace fanlog::pg_source::catalog
