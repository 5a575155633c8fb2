-- The event triggers. None may fail or wait: whatever goes wrong is told to the origin instead.
--
-- PostgreSQL names only the object of a statement, and not what else it changed. The triggers' own functions are
-- STABLE, so they read the catalog as it was when the statement began, and hand that to volatile functions, which
-- read it as it is now.

-- Emits one event. The statement holds the locks of `altered`, so no other transaction can be changing their columns.
-- `touched` may be changed by others at any time, which the origin finds out from the snapshot.
create function fanlog.ddl_record(altered text[], touched text[], facts jsonb) returns void language plpgsql as $$
declare
  snapshot text := pg_current_snapshot()::text;
  defined jsonb[] := '{}';
  dropped jsonb := coalesce(facts -> 'dropped', '[]');
  next record;
  body jsonb;
begin
  for next in select key, bool_or(own) own
              from (select unnest(altered), true union all select unnest(touched), false) keys(key, own)
              where key is not null group by key
  loop
    begin
      body := fanlog.ddl_describe(next.key);
      if body is not null then
        defined := defined || jsonb_build_object('key', next.key, 'own', next.own, 'body', body);
      elsif next.own then
        dropped := dropped || to_jsonb(next.key);
      end if;
    exception when others then
      if next.own and sqlstate <> '55P03' then raise; end if;
      if next.own and exists (select from pg_class where tableoid = fanlog.ddl_class_of(next.key)
                              and oid = fanlog.ddl_oid_of(next.key) and relkind in ('r', 'p')) then raise; end if;
      facts := facts || '{"outdated": true}';
    end;
  end loop;
  if cardinality(defined) = 0 and dropped = '[]' and facts -> 'outdated' is distinct from 'true' then return; end if;
  perform fanlog.ddl_emit(facts || jsonb_build_object(
    'defined', defined, 'dropped', dropped, 'snapshot', snapshot, 'transaction', pg_current_xact_id()::text::int8,
    'old_snapshot', current_setting('transaction_isolation') in ('repeatable read', 'serializable')));
end $$;

create function fanlog.ddl_report(body jsonb) returns void language plpgsql as $$
begin
  perform fanlog.ddl_emit(body);
exception when others then
  raise warning 'Fanlog could not record this statement: %', sqlerrm using hint = 'Restart the origin.';
end $$;

-- The guard's own ALTER TABLE makes an event of its own, so this comes after the statement's.
create function fanlog.ddl_record_and_guard(altered text[], touched text[], facts jsonb) returns void
language plpgsql as $$
declare
  key text;
begin
  begin
    perform fanlog.ddl_record(altered, touched, facts);
  exception when others then
    perform fanlog.ddl_report(jsonb_build_object('failure', sqlerrm));
  end;
  for key in select distinct k from unnest(altered) k where k like 'pg_class:%' loop
    begin
      perform fanlog.ddl_guard_identity(fanlog.ddl_oid_of(key));
    exception when others then
      perform fanlog.ddl_report('{"outdated": true}');
    end;
  end loop;
end $$;

create function fanlog.ddl_relation_keys(ids oid[]) returns text[] language plpgsql stable as $$
begin
  return array(select fanlog.ddl_home('pg_class'::regclass, id) from unnest(ids) id);
end $$;

-- The tables below `id` that a statement on it reached.
create function fanlog.ddl_reached(id oid) returns oid[] language plpgsql as $$
begin
  if cardinality(fanlog.ddl_children(id)) = 0 then return '{}'; end if;
  return array(select unnest(fanlog.ddl_descendants(array[id])) intersect select unnest(fanlog.ddl_locked()));
end $$;

-- Likewise, but an ATTACH or a DETACH reaches only the one table, which PostgreSQL does not name.
create function fanlog.ddl_reached(id oid, former_children oid[]) returns oid[] language plpgsql as $$
declare
  children oid[] := fanlog.ddl_children(id);
  moved oid[] := array(select child from unnest(children || former_children) child group by child having count(*) = 1);
begin
  -- This commits on its way, so the former catalog is out of sight, and all locks are its own.
  if current_query() ~* '\mdetach\M.*\mconcurrently\M' then return fanlog.ddl_locked(); end if;
  -- Or another transaction did it, while this statement waited for its lock.
  if cardinality(moved) = 1 and exists (
    select from pg_class where oid = moved[1] and age(xmin) <= 0
      and pg_xact_status((pg_current_xact_id()::text::int8 - least(age(xmin), 0))::text::xid8) = 'in progress')
  then
    return fanlog.ddl_descendants(moved);
  end if;
  return moved || fanlog.ddl_reached(id);
end $$;

create function fanlog.ddl_after_commands(commands jsonb) returns void language plpgsql as $$
declare
  command record;
  home text;
  relation oid;
  reached oid[];
  member oid;
  altered text[] := '{}';
  touched text[] := '{}';
  spelling text[] := '{}';
  born int8[] := '{}';
  outdated boolean := false;
begin
  for command in
    select * from jsonb_to_recordset(commands)
                  c(class oid, id oid, tag text, spelling text, children oid[], sequences text[])
  loop
    -- Nothing tells which objects these changed, short of reading every one.
    outdated := outdated or command.tag in ('GRANT', 'REVOKE', 'ALTER EXTENSION');
    home := fanlog.ddl_home(command.class, command.id);
    continue when home is null;
    if home not like 'pg_class:%' then
      altered := altered || home;
      if command.tag like 'ALTER %' then
        spelling := spelling || fanlog.ddl_dependents(fanlog.ddl_class_of(home), fanlog.ddl_oid_of(home));
      end if;
      continue;
    end if;
    relation := fanlog.ddl_oid_of(home);
    if command.tag = 'CREATE TABLE' and relation = command.id then born := born || relation::int8; end if;
    -- They gain and lose a derived foreign key with each partition.
    if command.tag in ('CREATE TABLE', 'ALTER TABLE') and relation = command.id then
      touched := touched || fanlog.ddl_relation_keys(fanlog.ddl_referrers(array[relation]));
    end if;
    if command.class <> 'pg_class'::regclass or relation <> command.id then
      touched := touched || home || fanlog.ddl_relation_keys(
        case when command.tag = 'ALTER INDEX' then fanlog.ddl_reached(command.id, command.children)
             else fanlog.ddl_reached(relation) end);
    elsif command.tag not like 'ALTER %' then
      altered := altered || home;
    else
      reached := relation || fanlog.ddl_reached(relation, command.children);
      -- DROP IDENTITY drops a sequence without telling the other trigger.
      altered := altered || fanlog.ddl_relation_keys(reached) || command.sequences
                 || array(select unnest(fanlog.ddl_owned_sequences(r)) from unnest(reached) r);
      foreach member in array reached loop
        if starts_with(fanlog.ddl_spelling(relation), command.spelling) then
          touched := touched || fanlog.ddl_dependents('pg_type'::regclass,
                                                      (select reltype from pg_class where oid = member limit 1));
        elsif command.spelling is not null then
          spelling := spelling || fanlog.ddl_dependents('pg_class'::regclass, member);
        end if;
      end loop;
    end if;
  end loop;
  perform fanlog.ddl_record_and_guard(altered, touched || spelling, jsonb_build_object(
    'born', born, 'outdated', outdated, 'renames', cardinality(spelling) > 0));
end $$;

create function fanlog.ddl_on_command() returns event_trigger language plpgsql stable as $$
declare
  commands jsonb;
begin
  select jsonb_agg(jsonb_build_object(
    'class', classid, 'id', objid, 'tag', command_tag,
    'spelling', case when classid = 'pg_class'::regclass then fanlog.ddl_spelling(objid) end,
    'children', case when classid = 'pg_class'::regclass then fanlog.ddl_children(objid) end,
    'sequences', case when classid = 'pg_class'::regclass then fanlog.ddl_owned_sequences(objid) end))
  into commands from pg_event_trigger_ddl_commands()
  where schema_name is distinct from 'pg_temp' and (not in_extension or classid = 'pg_class'::regclass)
    and command_tag not in ('COMMENT', 'SECURITY LABEL', 'REFRESH MATERIALIZED VIEW');
  if commands is not null then perform fanlog.ddl_after_commands(commands); end if;
exception when others then
  perform fanlog.ddl_report(jsonb_build_object('failure', sqlerrm));
end $$;

-- `losers` are the definitions that lost a part. If one is null, it is among the tables that the statement locked.
create function fanlog.ddl_after_drop(dropped text[], losers text[], tag text) returns void language plpgsql as $$
declare
  altered text[] := array(select unnest(losers) except select unnest(dropped));
  tables oid[];
begin
  if array_position(altered, null) is not null then
    altered := array_remove(altered, null) || fanlog.ddl_relation_keys(fanlog.ddl_locked());
  end if;
  tables := array(select fanlog.ddl_oid_of(key) from unnest(altered) key where key like 'pg_class:%');
  -- The rest of the statement has run too, and a table must not be seen with other columns than its parent.
  if tag = 'ALTER TABLE' then
    altered := altered || fanlog.ddl_relation_keys(array(
      select distinct unnest(fanlog.ddl_reached(ancestor)) from unnest(fanlog.ddl_ancestors(tables)) ancestor));
  end if;
  perform fanlog.ddl_record_and_guard(altered, array(
    select unnest(fanlog.ddl_dependents('pg_type'::regclass, type_id)) from (
      select (select reltype from pg_class where oid = id limit 1) from unnest(tables) id
      union select fanlog.ddl_oid_of(key) from unnest(altered) key where key like 'pg_type:%') types(type_id)),
    jsonb_build_object('dropped', dropped));
end $$;

create function fanlog.ddl_on_drop() returns event_trigger language plpgsql stable as $$
declare
  dropped text[];
  losers text[];
begin
  select array_agg(fanlog.ddl_key(classid, objid)) filter (where whole),
         array_agg(coalesce(fanlog.ddl_home(classid, objid), case when objsubid > 0 then fanlog.ddl_key(classid, objid) end))
           filter (where not whole)
  into dropped, losers
  from pg_event_trigger_dropped_objects(),
       lateral (select objsubid = 0 and object_type in ('table', 'view', 'sequence', 'type', 'schema', 'extension',
                  'function', 'procedure', 'aggregate', 'collation', 'operator', 'cast') whole) kind
  where not is_temporary and address_names[1] is distinct from 'pg_temp'
    and (whole or objsubid > 0
         or object_type in ('index', 'table constraint', 'domain constraint', 'default value', 'trigger', 'policy'));
  if dropped is not null or losers is not null then
    perform fanlog.ddl_after_drop(coalesce(dropped, '{}'), coalesce(losers, '{}'), tg_tag);
  end if;
exception when others then
  perform fanlog.ddl_report(jsonb_build_object('failure', sqlerrm));
end $$;

-- Reasons 2 and 4 are a computed default and a changed column. The others keep values, but any rewrite forgets the
-- stored value of a column that the same statement adds.
create function fanlog.ddl_on_rewrite() returns event_trigger language plpgsql as $$
declare
  id oid := pg_event_trigger_table_rewrite_oid();
begin
  if exists (select from pg_class where oid = id and relpersistence = 'p' and relkind = 'r')
     and (pg_event_trigger_table_rewrite_reason() & 6 <> 0
          or exists (select from pg_attribute where attrelid = id and atthasmissing and age(xmin) <= 0)) then
    perform fanlog.ddl_emit(jsonb_build_object('rewritten', array[id::int8]));
  end if;
exception when others then
  perform fanlog.ddl_report(jsonb_build_object('failure', sqlerrm));
end $$;

do $$
declare
  hook record;
begin
  for hook in select * from (values ('command', 'ddl_command_end'), ('drop', 'sql_drop'), ('rewrite', 'table_rewrite'))
                            hooks(name, event)
  loop
    execute format($sql$
      alter function fanlog.ddl_on_%1$s() security definer
        set search_path = pg_catalog, pg_temp set quote_all_identifiers = off set standard_conforming_strings = on
        set DateStyle = 'ISO, YMD' set IntervalStyle = postgres set TimeZone = 'UTC' set extra_float_digits = 3
        set bytea_output = hex set lc_monetary = 'C' set array_nulls = on set client_min_messages = warning
        set lock_timeout = 0 set jit = off set plan_cache_mode = force_generic_plan
        set enable_seqscan = off set enable_indexscan = on set enable_nestloop = on set plpgsql.extra_errors = none;
      -- Event triggers fire in the order of their names, and this one is to come before the application's.
      create event trigger _fanlog_%1$s on %2$s execute function fanlog.ddl_on_%1$s();
      alter event trigger _fanlog_%1$s enable always$sql$, hook.name, hook.event);
  end loop;
end $$;
