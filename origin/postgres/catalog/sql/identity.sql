-- A published table without a replica identity refuses the application's own updates and deletes. Such a table
-- gets FULL. An index as the identity would make the application's DROP NOT NULL fail, and its updates too during
-- DROP INDEX CONCURRENTLY.

create function fanlog.ddl_has_generated_column(id oid, kind "char") returns boolean language plpgsql stable as $$
begin
  if current_setting('server_version_num')::int < 180000 then return false; end if;
  return exists (select from pg_attribute where attrelid = id and attgenerated = kind and not attisdropped);
end $$;

-- Why PostgreSQL would refuse the table's updates under FULL, which has every publication send every column.
create function fanlog.ddl_harm_of_full(id oid) returns text language plpgsql stable as $$
begin
  if fanlog.ddl_has_generated_column(id, 'v') then return 'it has a virtual generated column'; end if;
  return (
    select format('the publication %I leaves out some of its columns', p.pubname) from fanlog.ddl_publishers(id) p
    where (p.pubupdate or p.pubdelete) and not fanlog.ddl_is_surely_ours(p)
      and (to_jsonb(p) ->> 'pubgencols' = 'n' and fanlog.ddl_has_generated_column(id, 's')
           or exists (select from pg_publication_rel r
                      where prrelid = any (fanlog.ddl_family(id)) and prpubid = p.oid
                        and to_jsonb(r) ->> 'prattrs' is not null))
    limit 1);
end $$;

-- Whether another reader of the log may have come to need the table's whole old rows.
create function fanlog.ddl_others_read(id oid) returns boolean language plpgsql stable as $$
begin
  return exists (select from fanlog.ddl_publishers(id) p
                 where (pubupdate or pubdelete) and not fanlog.ddl_is_surely_ours(p))
      or exists (select from pg_replication_slots where database = current_database() and plugin <> 'pgoutput');
end $$;

create function fanlog.ddl_identity_note(id oid) returns fanlog.replica_identity language plpgsql stable as $$
begin
  return (select n from fanlog.replica_identity n where relation = id and noted_in = tableoid
          order by noted_at desc limit 1);
end $$;

create function fanlog.ddl_note_identity(id oid, original "char", original_index oid, for_rules boolean) returns void
language sql as $$
  insert into fanlog.replica_identity (relation, original, original_index, for_rules, given, noted_at, noted_in)
  select id, original, original_index, for_rules, relreplident, clock_timestamp(), 'fanlog.replica_identity'::regclass
  from pg_class where oid = id limit 1
$$;

-- What must follow REPLICA IDENTITY for the table to take updates. Null if it takes them, or nothing helps.
create function fanlog.ddl_identity_needed(id oid) returns text language plpgsql stable as $$
declare
  identity "char" := (select relreplident from pg_class
                      where oid = id and id >= 16384 and relkind = 'r' and relpersistence = 'p' limit 1);
begin
  if identity is null then return null; end if;
  if identity <> 'f' then
    if fanlog.ddl_identity_index(id, identity) is not null then return null; end if;
    if not fanlog.ddl_has_generated_column(id, 'v') then return 'full'; end if;
  elsif fanlog.ddl_best_key(id) is null then
    return null;
  elsif not fanlog.ddl_has_generated_column(id, 'v') then
    if fanlog.ddl_harm_of_full(id) is null then return null; end if;
    -- With FULL and that publication both the application's own doing, it is not for Fanlog to choose between them.
    if coalesce((fanlog.ddl_identity_note(id)).original, 'f') = 'f' then return null; end if;
  end if;
  if identity <> 'd' and fanlog.ddl_identity_index(id, 'd') is not null then return 'default'; end if;
  return (select format('using index %I', relname) from pg_class where oid = fanlog.ddl_best_key(id));
end $$;

create function fanlog.ddl_set_identity(id oid, clause text) returns void language plpgsql as $$
declare
  former "char" := (select relreplident from pg_class where oid = id limit 1);
  former_index oid := (select indexrelid from pg_index where indrelid = id and indisreplident limit 1);
  note fanlog.replica_identity;
begin
  if former = 'f' then note := fanlog.ddl_identity_note(id); end if;
  perform fanlog.ddl_run(format('alter table only %s replica identity %s', id::regclass, clause));
  if note.given = 'f' then
    perform fanlog.ddl_note_identity(id, note.original, note.original_index, false);
  else
    perform fanlog.ddl_note_identity(id, former, former_index, false);
  end if;
end $$;

-- The text of the statement at hand, with that of the functions and DO blocks that it runs in.
create function fanlog.ddl_statement_text() returns text language plpgsql as $$
declare
  stack text;
begin
  get diagnostics stack = pg_context;
  return concat(stack, E'\n', current_query());
end $$;

-- Whether the statement at hand asks for FULL. That leaves no trace in a table that Fanlog has made FULL already.
create function fanlog.ddl_asks_for_full(id oid) returns boolean language plpgsql as $$
declare
  statement text := fanlog.ddl_statement_text();
begin
  if statement !~* 'identity\s+full' then return false; end if;
  return exists (select from pg_class, regexp_split_to_table(lower(statement), ';') part
                 where oid = id and part ~ 'identity\s+full' and strpos(part, lower(relname::text)) > 0);
end $$;

-- Takes FULL back from a table that has gained a key. A transaction with an old snapshot leaves that undone: it may
-- not see the latest note, and under SERIALIZABLE its reading one could make another transaction fail.
create function fanlog.ddl_drop_needless_full(id oid) returns boolean language plpgsql as $$
declare
  note fanlog.replica_identity;
begin
  if fanlog.ddl_has_old_snapshot() or fanlog.ddl_identity_index(id, 'd') is null then return false; end if;
  note := fanlog.ddl_identity_note(id);
  if note.given is distinct from 'f' or note.original = 'f' or note.for_rules or fanlog.ddl_others_read(id)
     or not exists (select from pg_locks where pid = pg_backend_pid() and relation = id
                                           and mode in ('AccessExclusiveLock', 'ShareLock')) then
    return false;
  end if;
  perform fanlog.ddl_set_identity(id, 'default');
  return true;
end $$;

-- Runs after DDL on the table, which nearly always holds the lock that this needs. True if it changed the table.
create function fanlog.ddl_guard_identity(id oid) returns boolean language plpgsql set lock_timeout = '200ms' as $$
declare
  needed text := fanlog.ddl_identity_needed(id);
begin
  if needed is not null then
    if not fanlog.ddl_is_published(id) and not fanlog.ddl_may_be_published_unseen(id) then return false; end if;
    perform fanlog.ddl_set_identity(id, needed);
    return true;
  elsif fanlog.ddl_harm_of_publishing(id) is not null then
    perform fanlog.ddl_unpublish(p.oid, id) from fanlog.ddl_publishers(id) p where fanlog.ddl_is_surely_ours(p);
    return true;
  elsif not exists (select from pg_class where oid = id and relreplident = 'f') then
    return false;
  elsif fanlog.ddl_asks_for_full(id) then
    perform fanlog.ddl_note_identity(id, 'f', null, false);
    return false;
  end if;
  return fanlog.ddl_drop_needless_full(id);
end $$;

create function fanlog.ddl_log_old_rows(id oid) returns void language plpgsql as $$
declare
  changes boolean := exists (select from pg_class where oid = id and relreplident <> 'f');
  note fanlog.replica_identity;
begin
  if changes then perform fanlog.ddl_set_identity(id, 'full'); end if;
  note := fanlog.ddl_identity_note(id);
  if not note.for_rules then perform fanlog.ddl_note_identity(id, note.original, note.original_index, true); end if;
  if changes then perform fanlog.ddl_tell_of(id); end if;
end $$;

-- The clause that gives a table the identity that it had, if it still has the one that Fanlog gave it.
create function fanlog.ddl_original_identity(id oid) returns text language plpgsql stable as $$
declare
  note fanlog.replica_identity := fanlog.ddl_identity_note(id);
begin
  if not exists (select from pg_class where oid = id and relreplident = note.given and relreplident <> note.original) then
    return null;
  end if;
  return coalesce((select format('using index %I', relname) from pg_class, fanlog.ddl_keys(id)
                   where note.original = 'i' and oid = note.original_index and indexrelid = oid),
                  case note.original when 'n' then 'nothing' when 'f' then 'full' else 'default' end);
end $$;

create function fanlog.ddl_restore_identity(id oid) returns void language plpgsql as $$
declare
  clause text := fanlog.ddl_original_identity(id);
begin
  if clause is null then return; end if;
  perform fanlog.ddl_run(format('alter table only %s replica identity %s', id::regclass, clause));
  delete from fanlog.replica_identity where relation = id;
  perform fanlog.ddl_tell_of(id);
end $$;
