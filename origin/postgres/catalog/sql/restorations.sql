-- The statements that give tables back the replica identities that they had. A table keeps FULL if another publication
-- or another decoder may have come to rely on it. This also reads the notes of version 0.1.0, which have fewer columns.
select format('alter table only %s replica identity %s', c.oid::regclass, coalesce(
  (select format('using index %I', relname) from pg_class i join pg_index k on indexrelid = i.oid
   where n.original = 'i' and i.oid = n.original_index and indisvalid
     and not exists (select from pg_attribute where attrelid = c.oid and attnum = any (indkey::int2[]) and not attnotnull)),
  case n.original when 'n' then 'nothing' when 'f' then 'full' else 'default' end)), c.oid
from (select distinct on (relation) note.*, more from fanlog.replica_identity note, to_jsonb(note) more
      where coalesce((more ->> 'noted_in')::oid, note.tableoid) = note.tableoid
      order by relation, (more ->> 'noted_at')::timestamptz desc) n
join pg_class c on c.oid = n.relation
where c.relreplident <> n.original and c.relreplident::text = coalesce(more ->> 'given', 'f')
  and not exists (select from pg_replication_slots where database = current_database() and plugin <> 'pgoutput')
  and not exists (select from pg_publication p, pg_get_publication_tables(p.pubname::text) t
                  where (pubupdate or pubdelete)
                    and (t.relid = c.oid or t.relid in (select relid from pg_partition_ancestors(c.oid))))
