-- Fanlog's tables on a source. Its functions there are named fanlog.ddl_*, and only their owner may call them.

-- Whoever may not call this cannot pass the checks below, not even a member of pg_write_all_data.
create function fanlog.ddl_may_write() returns boolean language plpgsql as 'begin return true; end';

-- An event is written while the application's statement holds its locks, so no time goes into compressing it.
create table if not exists fanlog.scheme_event (event text not null);
alter table fanlog.scheme_event replica identity full, add constraint by_fanlog check (fanlog.ddl_may_write()),
  alter event set storage external, set (toast_tuple_target = 8160);

-- A note for each time that Fanlog changed a table's replica identity. A table's latest note counts. The table has no
-- key, so that adding a note can conflict with no other transaction, whatever the isolation level.
create table if not exists fanlog.replica_identity (
  relation oid not null,
  original "char" not null,
  original_index oid,
  -- A rule needs old rows, so the table stays FULL even with a key.
  for_rules boolean not null default false
);
alter table fanlog.replica_identity replica identity full, drop constraint if exists replica_identity_pkey,
  add constraint by_fanlog check (fanlog.ddl_may_write()),
  add if not exists given "char" not null default 'f',
  add if not exists noted_at timestamptz not null default now(),
  -- This table's own oid. A restored dump has other oids, and its notes would name the wrong tables.
  add if not exists noted_in oid;
update fanlog.replica_identity set noted_in = tableoid where noted_in is null;
create index if not exists replica_identity_relation on fanlog.replica_identity (relation);

-- The row is only there to be logged. Deleting it by its address reads no row of another transaction. The result is
-- the number of this command within the transaction.
create function fanlog.ddl_emit(body jsonb) returns int8 language plpgsql as $$
declare
  address tid;
  command cid;
begin
  insert into fanlog.scheme_event values ((body || '{"v": 2}')::text) returning ctid, cmin into address, command;
  delete from fanlog.scheme_event where ctid = address;
  return command::text::int8;
end $$;

-- Keeps the application's event triggers from firing, and gives the statement that undoes that. Null if this role
-- cannot. The last way makes other transactions that take it wait for this one.
create function fanlog.ddl_silence_triggers() returns text language plpgsql as $$
declare
  firing pg_event_trigger[] := array(select t from pg_event_trigger t
                                     where evtenabled <> 'D' and not starts_with(evtname, '_fanlog_'));
  setting text;
  former text;
begin
  if cardinality(firing) = 0 then return ''; end if;
  foreach setting in array array['event_triggers', 'session_replication_role'] loop
    former := current_setting(setting, true);
    continue when former is null
               or setting = 'session_replication_role' and exists (select from unnest(firing) where evtenabled <> 'O');
    begin
      perform set_config(setting, case setting when 'event_triggers' then 'off' else 'replica' end, true);
      return format('set local %s = %L', setting, former);
    exception when insufficient_privilege then null;
    end;
  end loop;
  execute (select string_agg(format('alter event trigger %I disable;', evtname), '') from unnest(firing));
  return (select string_agg(format('alter event trigger %I enable %s;', evtname,
                                   case evtenabled when 'A' then 'always' when 'R' then 'replica' end), '')
          from unnest(firing));
exception when insufficient_privilege then
  return null;
end $$;

-- Runs DDL of Fanlog's own, which must spell every name in full. Fanlog's event triggers pass over it. The application's
-- would run with this role's rights, so they fire only if it has too few to prevent that, and get the usual search_path.
create function fanlog.ddl_run(statement text) returns void language plpgsql
set search_path = pg_catalog, pg_temp set enable_seqscan = off set enable_tidscan = on as $$
declare
  undo text := fanlog.ddl_silence_triggers();
  token tid;
begin
  if exists (select from pg_event_trigger where evtname = '_fanlog_command') then
    insert into fanlog.scheme_event values ('{"v": 2}') returning ctid into token;
    perform set_config('fanlog.nested', token::text, true);
  end if;
  if undo is null then perform set_config('search_path', '"$user", public', true); end if;
  execute statement;
  perform pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
  delete from fanlog.scheme_event where ctid = token;
  perform set_config('fanlog.nested', '', true);
  if undo <> '' then execute undo; end if;
end $$;

-- Whether the statement at hand is one of those. Anybody can change the setting, but not write the row that it names.
create function fanlog.ddl_is_nested() returns boolean language plpgsql stable as $$
declare
  token text := current_setting('fanlog.nested', true);
begin
  if token is null or token !~ '^\(\d{1,9},\d{1,4}\)$' then return false; end if;
  return exists (select from fanlog.scheme_event where ctid = token::tid);
end $$;
