#include "origin/postgres/wal/synchronous.h"

namespace fanlog::pg_source {

bool may_be_synchronous_standby(pg::Connection& source, const std::string& name) {
  return source
      .execute(R"sql(select regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '[\s,()"]+')
                            && array['*', $1])sql",
               {name})
      .boolean();
}

// A walsender that has yet to catch up or confirm is not the synchronous one, but commits wait if no other is either.
bool is_synchronous_standby(pg::Connection& source, const std::string& name) {
  const std::string is_chosen = R"(
    select coalesce(bool_or(application_name = $1), true) from pg_stat_replication
    where sync_state in ('sync', 'quorum'))";
  return may_be_synchronous_standby(source, name) && source.execute(is_chosen, {name}).boolean();
}

}  // namespace fanlog::pg_source
