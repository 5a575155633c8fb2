#include "sink/postgres/stored_catalog.h"

#include "scheme/event.h"
#include "support/bytes.h"

namespace fanlog {

Catalog read_stored_catalog(pg::Connection& target, const std::string& sink) {
  const pg::Result records = target.execute(
      "select encode(value, 'hex') from fanlog.sink_record where sink = $1 and starts_with(key, 'definition/')",
      {sink});
  CatalogChange whole{.whole = true};
  for (int row = 0; row < records.rows(); ++row)
    whole.defined.push_back(decode_definition(from_hex(records.text(row))));
  Catalog catalog;
  catalog.apply(whole);
  return catalog;
}

void claim_adopted_objects(pg::Connection& target, const std::string& sink) {
  target.execute(R"(update fanlog.built set entry = entry || '{"created": true}' where sink = $1 and key <> '')",
                 {sink});
}

}  // namespace fanlog
