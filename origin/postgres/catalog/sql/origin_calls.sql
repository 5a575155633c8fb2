-- All that an origin calls, and all that its role is granted. These run as their owner, so none takes SQL, and the only
-- name that they take is that of one of Fanlog's publications. They are not PL/pgSQL, which keeps the types that it
-- resolved under the search_path of a session's first use.

create function fanlog.ddl_origin_catalog() returns jsonb language sql stable as $$
  select fanlog.ddl_describe_all()
$$;

create function fanlog.ddl_origin_stamps() returns table (key text, stamp text, spelling text) language sql stable as $$
  select * from fanlog.ddl_stamps()
$$;

create function fanlog.ddl_origin_read(keys text[], respelt text[]) returns table (key text, body jsonb, is_read boolean)
language sql stable as $$
  select * from fanlog.ddl_read(keys, respelt)
$$;

create function fanlog.ddl_origin_type_stamp(relation oid, types oid[]) returns text language sql stable as $$
  select fanlog.ddl_type_stamp(relation, types)
$$;

create function fanlog.ddl_origin_await_ddl(id oid) returns boolean language sql as $$
  select fanlog.ddl_await_ddl(id)
$$;

create function fanlog.ddl_origin_create_publication(name text) returns void language sql as $$
  select fanlog.ddl_create_publication(name)
$$;

create function fanlog.ddl_origin_publish_generated_columns(name text) returns void language sql as $$
  select fanlog.ddl_publish_generated_columns(name)
$$;

create function fanlog.ddl_origin_choose(name text, choice jsonb) returns void language sql as $$
  select fanlog.ddl_choose(name, choice);
  delete from fanlog.replica_identity where noted_in <> tableoid or not exists (select from pg_class where oid = relation)
$$;

create function fanlog.ddl_origin_publishing_steps(name text, kept oid[], among oid[])
returns table (step text, id oid, lock text) language sql stable as $$
  select * from fanlog.ddl_publishing_steps(name, kept, among)
$$;

create function fanlog.ddl_origin_take_step(name text, step text, id oid) returns void language sql as $$
  select fanlog.ddl_take_step(name, step, id)
$$;

create function fanlog.ddl_origin_to_be_listed(name text, tables oid[]) returns setof oid language sql stable as $$
  select oid from pg_class
  where oid = any (tables) and not fanlog.ddl_may_publish_all(name) and relnamespace <> all (
    (select fanlog.ddl_schemas_to_publish(fanlog.ddl_choice((fanlog.ddl_publication(name)).oid)))::oid[])
$$;

-- What publishing these tables takes.
create function fanlog.ddl_origin_examine(name text, tables oid[])
returns table (id oid, is_sent boolean, is_owned boolean, needs_identity boolean, harm text, harm_of_full text)
language sql stable as $$
  select oid, coalesce(fanlog.ddl_sends((fanlog.ddl_publication(name)).oid, oid), false), pg_has_role(relowner, 'usage'),
         fanlog.ddl_identity_needed(oid) is not null, fanlog.ddl_harm_of_publishing(oid), fanlog.ddl_harm_of_full(oid)
  from pg_class where oid = any (tables)
$$;

create function fanlog.ddl_origin_log_old_rows(id oid) returns void language sql as $$
  select fanlog.ddl_log_old_rows(id) where id >= 16384 and fanlog.ddl_harm_of_full(id) is null
$$;

-- Reading a sequence waits for whoever alters or drops it, so those are left for the next time.
create function fanlog.ddl_origin_sequences() returns setof oid language sql stable as $$
  select c.oid from pg_sequence s join pg_class c on c.oid = s.seqrelid
  where c.relpersistence <> 't' and fanlog.ddl_head(c.relnamespace, c.relname, c.relowner, null) is not null
    and fanlog.ddl_extension_of(c.tableoid, c.oid) is null
    and c.oid not in (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null)
$$;

do $$
declare
  entry regprocedure;
begin
  for entry in select oid from pg_proc where pronamespace = 'fanlog'::regnamespace and starts_with(proname, 'ddl_origin_')
  loop
    execute format('alter function %s security definer set search_path = pg_catalog, pg_temp set jit = off '
                   'set standard_conforming_strings = on set quote_all_identifiers = off', entry);
  end loop;
end $$;
