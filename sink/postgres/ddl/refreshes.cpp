// The rows of a materialized view are not in the source's log. The target computes them from its own tables, at the
// place in the stream where the source did.

#include "sink/postgres/ddl/migration.h"

namespace fanlog::ddl {

// A view can read any table by way of a function, so all of them wait while one is loading.
void Migration::refresh_all() {
  if (!stale_.empty()) return;
  std::set<std::string> seen;
  for (const std::string& view : materialized_) {
    if (!seen.insert(view).second || ledger_.find(view) == nullptr) continue;
    const Object& rows = *wanted(view + "/refresh");
    about(rows, [&] { retry(rows, [&] { refresh(rows); }); });
  }
}

void Migration::refresh(const Object& rows) {
  const Built* known = ledger_.find(rows.key);
  const bool has_same_file =
      known != nullptr && known->object.trait("file") == rows.trait("file") &&
      target_.holds("exists (select from pg_class where oid = to_regclass($1) and relispopulated = $2)",
                    {rows.host, rows.has("populated") ? "t" : "f"});
  const bool was_written = has_same_file && rows.has("written") && known->object.has("written") &&
                           known->object.trait("written") != rows.trait("written");
  if (has_same_file && !was_written) return ledger_.put({rows});
  if (failed_before(rows)) return;
  // The query runs as it would for the target's users, and not under the sink's own settings.
  const auto statement = [&](std::string_view how) {
    return fmt::format(
        "SET LOCAL search_path = {}; SET LOCAL TimeZone TO DEFAULT; REFRESH MATERIALIZED VIEW {}{}{}; "
        "SET LOCAL search_path = pg_catalog; SET LOCAL TimeZone = 'UTC'",
        rows.trait("search_path"), how, rows.host, rows.has("populated") ? "" : " WITH NO DATA");
  };
  // Readers that the source did not block are not blocked here.
  const bool done = has_same_file && !target_.refusal_of("{}", statement("CONCURRENTLY "));
  if (done || attempt(rows, statement(""), "has failed, so the view is out of date")) ledger_.put({rows});
}

}  // namespace fanlog::ddl
