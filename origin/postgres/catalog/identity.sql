-- A published table without a replica identity refuses the application's own updates and deletes. Such a table
-- gets FULL. An index as the identity would make the application's DROP NOT NULL fail, and its updates too during
-- DROP INDEX CONCURRENTLY.

-- The indexes whose columns are sent, never NULL and unique at any moment.
create function fanlog.ddl_keys(id oid) returns setof pg_index language plpgsql stable as $$
begin
  return query
    select * from pg_index i
    where indrelid = id and indisunique and indimmediate and indisvalid and indpred is null and indexprs is null
      and not exists (select from pg_attribute
                      where attrelid = id and attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])
                        and (not attnotnull or attgenerated <> ''))
      and not exists (select from pg_constraint
                      where conrelid = id and contype = 'n' and not convalidated and conkey[1] = any (i.indkey::int2[]));
end $$;

create function fanlog.ddl_best_key(id oid) returns oid language plpgsql stable as $$
begin
  return (select indexrelid from fanlog.ddl_keys(id) order by indisprimary desc, indexrelid limit 1);
end $$;

create function fanlog.ddl_identity_index(id oid, identity "char") returns oid language plpgsql stable as $$
begin
  return (select indexrelid from fanlog.ddl_keys(id)
          where (identity = 'd' and indisprimary) or (identity = 'i' and indisreplident) limit 1);
end $$;

-- PostgreSQL 18 refuses updates of such a table under FULL, as it cannot publish these columns.
create function fanlog.ddl_has_virtual_column(id oid) returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_attribute where attrelid = id and attgenerated = 'v' and not attisdropped);
end $$;

-- What must follow REPLICA IDENTITY for the table to take updates. Null if it takes them, or nothing helps.
create function fanlog.ddl_identity_needed(id oid) returns text language plpgsql stable as $$
declare
  identity "char" := (select relreplident from pg_class
                      where oid = id and id >= 16384 and relkind = 'r' and relpersistence = 'p' limit 1);
begin
  if identity is null or fanlog.ddl_identity_index(id, identity) is not null then return null; end if;
  if not fanlog.ddl_has_virtual_column(id) then return case when identity <> 'f' then 'full' end; end if;
  if identity <> 'd' and fanlog.ddl_identity_index(id, 'd') is not null then return 'default'; end if;
  return (select format('using index %I', relname) from pg_class where oid = fanlog.ddl_best_key(id));
end $$;

create function fanlog.ddl_set_identity(id oid, clause text) returns void language plpgsql as $$
declare
  former "char" := (select relreplident from pg_class where oid = id limit 1);
  former_index oid := (select indexrelid from pg_index where indrelid = id and indisreplident limit 1);
begin
  execute format('alter table only %s replica identity %s', id::regclass, clause);
  insert into fanlog.replica_identity values (id, former, former_index) on conflict do nothing;
end $$;

-- Whether the statement at hand asks for FULL. That leaves no trace in a table that Fanlog has made FULL already.
create function fanlog.ddl_asks_for_full(id oid) returns boolean language plpgsql stable as $$
begin
  return current_query() ~* 'identity\s+full' and strpos(
    lower(regexp_replace(replace(current_query(), '"', ''), '\s+', ' ', 'g')),
    (select lower(relname::text) from pg_class where oid = id limit 1) || ' replica identity full') > 0;
end $$;

-- Runs after DDL on the table, which nearly always holds the lock that this needs.
create function fanlog.ddl_guard_identity(id oid) returns void language plpgsql set lock_timeout = '200ms' as $$
declare
  needed text := fanlog.ddl_identity_needed(id);
begin
  if needed is not null then
    perform fanlog.ddl_set_identity(id, needed);
  elsif not exists (select from pg_class where oid = id and relreplident = 'f') then
    return;
  elsif fanlog.ddl_asks_for_full(id) then
    delete from fanlog.replica_identity where relation = id;
  elsif fanlog.ddl_identity_index(id, 'd') is not null
        and exists (select from fanlog.replica_identity where relation = id and not for_rules)
        and exists (select from pg_locks where pid = pg_backend_pid() and relation = id
                                           and mode in ('AccessExclusiveLock', 'ShareLock')) then
    execute format('alter table only %s replica identity default', id::regclass);
    delete from fanlog.replica_identity where relation = id and original = 'd';
  end if;
end $$;

create function fanlog.ddl_log_old_rows(id oid) returns void language plpgsql as $$
declare
  note fanlog.replica_identity;
begin
  -- Without its note, the guard leaves the table alone meanwhile.
  delete from fanlog.replica_identity where relation = id returning * into note;
  if exists (select from pg_class where oid = id and relreplident <> 'f') then
    perform fanlog.ddl_set_identity(id, 'full');
  end if;
  if note.relation is not null then
    insert into fanlog.replica_identity values (note.*) on conflict do nothing;
  end if;
  update fanlog.replica_identity set for_rules = true where relation = id;
end $$;
