-- All that an origin calls, and all that its role is granted. These run as their owner, so none takes SQL or a name.
-- They are not PL/pgSQL, which keeps the types that it resolved under the search_path of a session's first use.

create function fanlog.ddl_origin_catalog() returns jsonb language sql stable as $$
  select fanlog.ddl_describe_all()
$$;

-- Fails while a transaction that has written an event is open. Else none can until this transaction ends.
create function fanlog.ddl_origin_count_events() returns int8 language sql as $$
  lock table fanlog.scheme_event in share row exclusive mode nowait;
  select last_value + is_called::int from fanlog.scheme_event_count
$$;

create function fanlog.ddl_origin_record_catalog(definitions jsonb) returns void language sql as $$
  select fanlog.ddl_emit(jsonb_build_object('whole', definitions, 'snapshot', pg_current_snapshot()::text,
                                            'transaction', pg_current_xact_id()::text::int8))
$$;

create function fanlog.ddl_origin_lacking_identity() returns setof oid language sql as $$
  delete from fanlog.replica_identity where not exists (select from pg_class where oid = relation);
  select oid from pg_class where relkind = 'r' and oid >= 16384 and fanlog.ddl_identity_needed(oid) is not null
$$;

create function fanlog.ddl_origin_give_identity(id oid) returns void language sql as $$
  select fanlog.ddl_set_identity(id, needed) from fanlog.ddl_identity_needed(id) needed where needed is not null
$$;

create function fanlog.ddl_origin_has_virtual_column(id oid) returns boolean language sql stable as $$
  select fanlog.ddl_has_virtual_column(id)
$$;

create function fanlog.ddl_origin_log_old_rows(id oid) returns void language sql as $$
  select fanlog.ddl_log_old_rows(id) where id >= 16384
$$;

-- Reading a sequence waits for whoever alters or drops it, so those are left for the next time.
create function fanlog.ddl_origin_sequences() returns setof oid language sql stable as $$
  select c.oid from pg_sequence s join pg_class c on c.oid = s.seqrelid
  where c.relpersistence = 'p' and fanlog.ddl_head(c.relnamespace, c.relname, c.relowner, null) is not null
    and fanlog.ddl_extension_of(c.tableoid, c.oid) is null
    and c.oid not in (select relation from pg_locks where mode = 'AccessExclusiveLock' and relation is not null)
$$;

do $$
declare
  entry regprocedure;
begin
  for entry in select oid from pg_proc where pronamespace = 'fanlog'::regnamespace and starts_with(proname, 'ddl_origin_')
  loop
    execute format('alter function %s security definer set search_path = pg_catalog, pg_temp '
                   'set standard_conforming_strings = on set quote_all_identifiers = off', entry);
  end loop;
end $$;
