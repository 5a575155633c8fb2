#include "origin/postgres/continuity.h"

#include "origin/postgres/setup.h"

namespace fanlog::pg_source {

// A publication that Fanlog made to replace one FOR ALL TABLES reports the version of the replaced one, until it is
// altered itself. So the replacement is not taken for tampering.
std::string publication_version(pg::Connection& source, const std::string& name) {
  const pg::Result found = source.execute(R"(
    select case when choice ->> 'as' = version then choice ->> 'replaces' else version end
    from pg_publication, format('%s/%s', oid, xmin) version, obj_description(oid, 'pg_publication') comment,
         lateral (select case when starts_with(comment, '{"') then comment::jsonb end) choices(choice)
    where pubname = $1 and pubinsert and pubupdate and pubdelete and pubtruncate and not pubviaroot)",
                                          {name});
  return found.rows() == 0 ? "" : found.string();
}

std::string gap_in_source(pg::Connection& source, const std::string& name, Lsn position, const SourceNotes& notes) {
  if (flushed_lsn(source) < position) notes.set_fork("the source's log ended before the queue's end: it was restored");
  if (std::string fork = notes.fork(); !fork.empty()) return fork;
  const std::optional<Slot> slot = find_slot(source, name);
  if (!slot) return fmt::format("the slot {} is gone from the source", name);
  if (slot->is_lost) return fmt::format("the source has invalidated the slot {} (see max_slot_wal_keep_size)", name);
  if (slot->confirmed > position) {
    return fmt::format("the slot {} is at {}, beyond the queue's end at {}: it was recreated, or someone else read it",
                       name, lsn_text(slot->confirmed), lsn_text(position));
  }
  // A publication that was made anew is missing for the log in between, which the source then refuses to decode.
  const pg::Result publication = source.execute(R"re(
    select from pg_publication where pubname = $1
      and split_part($2, '/', 1) in (oid::text, substring(obj_description(oid, 'pg_publication') from '"replaces": "(\d+)/')))re",
                                                {name, notes.publication_version()});
  if (publication.rows() == 0) {
    return fmt::format("the publication {} was dropped", name);
  }
  return "";
}

}  // namespace fanlog::pg_source
