-- The event triggers' functions. None may fail, or wait for the application: whatever goes wrong is told to the origin instead.
--
-- PostgreSQL names only the object of a statement, and not what else it changed. The triggers' own functions are
-- STABLE, so they read the catalog as it was when the statement began, and hand that to volatile functions, which
-- read it as it is now.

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

-- The tables that an ATTACH or a DETACH moved, which PostgreSQL does not name. Null for any other statement.
create function fanlog.ddl_moved(id oid, former_children oid[]) returns oid[] language plpgsql as $$
declare
  moved oid[] := array(select child from unnest(fanlog.ddl_children(id) || former_children) child
                       group by child having count(*) = 1);
begin
  -- This commits on its way, so the former catalog is out of sight, and all locks are its own.
  if current_query() ~* '\mdetach\M.*\mconcurrently\M' then return fanlog.ddl_locked(); end if;
  if cardinality(moved) = 0 then return null; end if;
  -- Or another transaction did it, while this statement waited for its lock.
  if cardinality(moved) = 1 and exists (
    select from pg_class where oid = moved[1] and age(xmin) <= 0
      and pg_xact_status((pg_current_xact_id()::text::int8 - least(age(xmin), 0))::text::xid8) = 'in progress')
  then
    return fanlog.ddl_descendants(moved);
  end if;
  return moved || fanlog.ddl_reached(id);
end $$;

-- What is compared before and after an ALTER of a relation. `columns` has one item for each column number.
create function fanlog.ddl_outline(id oid, out kind "char", out name text, out placement text, out columns text[],
                                   out has_identity boolean, out may_have_children boolean)
language plpgsql stable as $$
begin
  select relkind, relnamespace::text || ' ' || relname,
         concat(relowner, relpersistence, array(select inhparent from pg_inherits where inhrelid = id)),
         relhassubclass or relkind in ('p', 'I')
  into kind, name, placement, may_have_children from pg_class where oid = id;
  select array_agg(attname || ' ' || atttypid::text), bool_or(attidentity <> '') into columns, has_identity
  from (select * from pg_attribute where attrelid = id and attnum > 0 order by attnum) a;
end $$;

-- The definitions that hold or take whole rows of the tables.
create function fanlog.ddl_row_type_dependents(tables oid[]) returns text[] language plpgsql stable as $$
declare
  used oid;
  dependents text[];
begin
  for used in
    select t.oid from pg_class c cross join lateral (select oid, typarray from pg_type where oid = reltype offset 0) t
    where c.oid = any (tables) and exists (select from pg_depend where refclassid = 'pg_type'::regclass and deptype = 'n'
                                             and refobjid = any (array[t.oid, t.typarray]) offset 0)
  loop
    dependents := dependents || fanlog.ddl_dependents('pg_type'::regclass, used);
  end loop;
  return dependents;
end $$;

-- The definitions that spell these columns of the tables. A view may list a table's columns without needing them all.
create function fanlog.ddl_column_dependents(tables oid[], columns name[]) returns text[] language plpgsql stable as $$
begin
  return array(
    select fanlog.ddl_home(d.classid, d.objid) from unnest(tables) id
    cross join lateral (select array(select attnum::int from pg_attribute where attrelid = id and attname = any (columns)) offset 0)
      changed(numbers)
    cross join lateral (select * from pg_depend where refclassid = 'pg_class'::regclass and refobjid = id offset 0) d
    where d.classid = 'pg_rewrite'::regclass
       or d.refobjsubid = any (changed.numbers)
          and not (d.classid = 'pg_attrdef'::regclass
                   and exists (select from pg_attrdef where oid = d.objid and adnum = d.refobjsubid offset 0)));
end $$;

-- Works out what an ALTER of a relation reached, given what ddl_on_command saw before it.
create function fanlog.ddl_after_alter(id oid, former jsonb, out altered text[], out patched oid[], out touched text[],
                                       out respelt text[], out placed oid[], out has_other_schema boolean)
language plpgsql as $$
declare
  now record := fanlog.ddl_outline(id);
  reached oid[] := array[id];
  member oid;
  changed name[] := '{}';
  is_renamed boolean := now.name is distinct from former ->> 'name';
begin
  if now.may_have_children or former ? 'children' then
    placed := fanlog.ddl_moved(id, array(select jsonb_array_elements_text(former -> 'children')::oid));
    reached := reached || coalesce(placed, fanlog.ddl_reached(id));
    -- They gain and lose a derived foreign key with each partition.
    if placed is not null then touched := fanlog.ddl_relation_keys(fanlog.ddl_referrers(array[id])); end if;
  end if;
  if is_renamed or now.placement is distinct from former ->> 'placement' then placed := placed || id; end if;
  has_other_schema := is_renamed and split_part(now.name, ' ', 1) <> split_part(former ->> 'name', ' ', 1);
  -- A schema's publication sends the partitions of its tables, wherever those are.
  if has_other_schema and now.kind = 'p' then
    reached := fanlog.ddl_descendants(array[id]);
    placed := reached;
  end if;

  if placed is null and now.kind in ('r', 'p') then
    patched := reached;
  else
    altered := fanlog.ddl_relation_keys(reached) || array(select unnest(fanlog.ddl_owned_sequences(r)) from unnest(reached) r);
  end if;
  -- DROP IDENTITY drops a sequence without telling the other trigger.
  if former ? 'sequences' then
    altered := altered || array(select key from jsonb_array_elements_text(former -> 'sequences') key
                                where not exists (select from pg_sequence where seqrelid = fanlog.ddl_oid_of(key)));
  end if;

  for number in 1 .. case when to_jsonb(now.columns[:jsonb_array_length(former -> 'columns')]) <> former -> 'columns'
                          then jsonb_array_length(former -> 'columns') else 0 end
  loop
    if former -> 'columns' ->> (number - 1) is distinct from now.columns[number] then
      changed := changed || regexp_replace(now.columns[number], ' \d+$', '')::name;
    end if;
  end loop;
  if is_renamed and former ? 'name' or changed <> '{}' and now.kind not in ('r', 'p') then
    foreach member in array reached loop
      respelt := respelt || fanlog.ddl_dependents('pg_class'::regclass, member);
    end loop;
    return;
  end if;
  if changed <> '{}' then respelt := fanlog.ddl_column_dependents(reached, changed); end if;
  if changed <> '{}' or cardinality(now.columns) is distinct from jsonb_array_length(former -> 'columns') then
    touched := touched || fanlog.ddl_row_type_dependents(reached);
  end if;
end $$;

create function fanlog.ddl_after_commands(commands jsonb) returns boolean language plpgsql as $$
declare
  command jsonb;
  class oid;
  id oid;
  tag text;
  home text;
  relation oid;
  reach record;
  gap text;
  altered text[] := '{}';
  patched oid[] := '{}';
  touched text[] := '{}';
  respelt text[] := '{}';
  placed oid[] := '{}';
  -- The tables whose rows cannot have gone unpublished before this statement, as far as any sink is concerned.
  arrived oid[] := '{}';
  born int8[] := '{}';
  gaps jsonb[] := '{}';
  outdated boolean := false;
  has_comments boolean := false;
begin
  for number in 0 .. jsonb_array_length(commands) - 1 loop
    command := commands -> number;
    class := (command ->> 'class')::oid;
    id := (command ->> 'id')::oid;
    tag := command ->> 'tag';
    -- Nothing tells which objects these changed, short of looking at every one.
    outdated := outdated or tag in ('GRANT', 'REVOKE', 'ALTER EXTENSION', 'ALTER SCHEMA');
    if tag in ('CREATE PUBLICATION', 'ALTER PUBLICATION') then
      patched := patched || array(select oid from pg_class
                                  where case when relreplident = 'f' then fanlog.ddl_identity_needed(oid) is not null end);
    end if;
    home := case when command -> 'former' ->> 'kind' in ('r', 'p') then 'pg_class:' || id::text
                 else fanlog.ddl_home(class, id) end;
    continue when home is null;
    if not starts_with(home, 'pg_class:') then
      altered := altered || home;
      if tag = 'CREATE EXTENSION' then
        foreach relation in array fanlog.ddl_configuration_tables(id) loop
          altered := altered || ('pg_class:' || relation::text);
          placed := placed || relation;
          arrived := arrived || relation;
        end loop;
      end if;
      if tag = 'CREATE SCHEMA' then perform fanlog.ddl_publish_new_schema(id); end if;
      if starts_with(tag, 'ALTER ') then
        respelt := respelt || fanlog.ddl_dependents(fanlog.ddl_class_of(home), fanlog.ddl_oid_of(home));
      end if;
      continue;
    end if;
    relation := fanlog.ddl_oid_of(home);
    if tag = 'CREATE INDEX' and relation <> id and class = 'pg_class'::regclass then
      patched := patched || relation || fanlog.ddl_reached(relation);
    elsif tag = 'COMMENT' then
      has_comments := true;
      -- Only a comment on the table or a column takes the table's lock.
      if class = 'pg_class'::regclass and relation = id then patched := patched || id; else touched := touched || home; end if;
    elsif class <> 'pg_class'::regclass or relation <> id then
      touched := touched || home || fanlog.ddl_relation_keys(coalesce(
        case when tag = 'ALTER INDEX'
             then fanlog.ddl_moved(id, array(select jsonb_array_elements_text(command -> 'former' -> 'children')::oid)) end,
        fanlog.ddl_reached(relation)));
    elsif not starts_with(tag, 'ALTER ') then
      altered := altered || home;
      continue when tag not in ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO');
      placed := placed || id;
      arrived := arrived || id;
      if tag = 'CREATE TABLE' and not fanlog.ddl_has_old_snapshot() then born := born || id::int8; end if;
      if exists (select from pg_class where oid = id and relispartition) then
        touched := touched || fanlog.ddl_relation_keys(fanlog.ddl_referrers(array[id]));
      end if;
    elsif not home = any (altered) or command ? 'former' then
      reach := fanlog.ddl_after_alter(id, coalesce(command -> 'former', '{}'));
      altered := altered || reach.altered;
      patched := patched || reach.patched;
      touched := touched || reach.touched;
      respelt := respelt || reach.respelt;
      placed := placed || reach.placed;
      if reach.has_other_schema then arrived := arrived || id; end if;
    end if;
  end loop;

  if placed <> '{}' then
    for id in select oid from pg_class where oid = any (placed) and relkind = 'r' and relpersistence = 'p' loop
      foreach gap in array fanlog.ddl_publish_placed(id, id <> all (arrived)) loop
        gaps := gaps || jsonb_build_object('publication', gap, 'table', id::int8);
      end loop;
    end loop;
  end if;
  return fanlog.ddl_record(altered, patched, touched || respelt, jsonb_build_object(
    'born', born, 'gaps', gaps, 'outdated', outdated, 'renames', cardinality(respelt) > 0,
    'has_comments', has_comments));
end $$;

create function fanlog.ddl_former(id oid) returns jsonb language plpgsql stable as $$
declare
  former record := fanlog.ddl_outline(id);
begin
  if former.kind is null then return null; end if;
  return jsonb_strip_nulls(jsonb_build_object(
    'kind', former.kind::text, 'name', former.name, 'placement', former.placement, 'columns', former.columns,
    'children', case when former.may_have_children then fanlog.ddl_children(id) end,
    'sequences', case when former.has_identity then fanlog.ddl_owned_sequences(id) end));
end $$;

create function fanlog.ddl_on_command() returns event_trigger language plpgsql stable as $$
declare
  commands jsonb;
  -- An assignment is cheaper than PERFORM, which starts a query.
  is_told boolean;
begin
  if fanlog.ddl_is_nested() then return; end if;
  select jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
    'class', classid, 'id', objid, 'tag', command_tag,
    'former', case when classid = 'pg_class'::regclass and starts_with(command_tag, 'ALTER ') then fanlog.ddl_former(objid) end)))
  into commands from pg_event_trigger_ddl_commands()
  where schema_name is distinct from 'pg_temp' and (not in_extension or classid = 'pg_class'::regclass)
    and command_tag <> 'SECURITY LABEL';
  if commands is null then return; end if;
  -- Planning a query locks every index of its catalogs until the transaction ends. With those locks held, a transaction
  -- with an old snapshot would fail to find a type or function that is younger. So the plans are made in a rehearsal.
  if fanlog.ddl_has_old_snapshot() then
    begin
      is_told := fanlog.ddl_after_commands(commands);
      raise sqlstate 'FL001';
    exception when sqlstate 'FL001' then null;
    end;
  end if;
  is_told := fanlog.ddl_after_commands(commands);
exception when others then
  perform fanlog.ddl_record_failure(sqlerrm);
end $$;

-- `losers` are the definitions that lost a part. If one is null, it is among the tables that the statement locked.
create function fanlog.ddl_after_drop(dropped text[], losers text[], tag text, can_patch boolean) returns void
language plpgsql as $$
declare
  altered text[] := array(select unnest(losers) except select unnest(dropped));
  tables oid[];
begin
  if array_position(altered, null) is not null then
    altered := array_remove(altered, null) || fanlog.ddl_relation_keys(fanlog.ddl_locked());
  end if;
  tables := array(select fanlog.ddl_oid_of(key) from unnest(altered) key where key like 'pg_class:%');
  -- The rest of the statement has run too, and a table must not be seen with other columns than its parent.
  if tag = 'ALTER TABLE' and tables <> '{}' then
    tables := tables || array(select distinct unnest(fanlog.ddl_reached(ancestor))
                              from unnest(fanlog.ddl_ancestors(tables)) ancestor);
  end if;
  perform fanlog.ddl_record(
    array(select key from unnest(altered) key where key not like 'pg_class:%')
      || case when not can_patch then fanlog.ddl_relation_keys(tables) end,
    tables,
    case when tag not in ('DROP INDEX', 'DROP TRIGGER', 'DROP POLICY') then array(
      select unnest(fanlog.ddl_dependents('pg_type'::regclass, type_id)) from (
        select (select reltype from pg_class where oid = id limit 1) from unnest(tables) id
        union select fanlog.ddl_oid_of(key) from unnest(altered) key where key like 'pg_type:%') types(type_id)) end,
    jsonb_build_object('dropped', dropped));
end $$;

-- Somebody has taken tables out of a publication of Fanlog's, so their rows go missing from here on.
create function fanlog.ddl_after_unpublishing() returns void language plpgsql as $$
declare
  gaps jsonb := (
    select jsonb_agg(jsonb_build_object('publication', address_args[1], 'table', id::int8))
    from pg_event_trigger_dropped_objects(),
         unnest(case object_type
                when 'publication relation' then array[to_regclass(format('%I.%I', variadic address_names))::oid]
                when 'publication namespace' then fanlog.ddl_tables_under(to_regnamespace(quote_ident(address_names[1]))) end) id
    where starts_with(address_args[1], 'fanlog_'));
begin
  if gaps is not null then perform fanlog.ddl_emit(jsonb_build_object('gaps', gaps, 'outdated', true)); end if;
end $$;

create function fanlog.ddl_on_drop() returns event_trigger language plpgsql stable as $$
declare
  dropped text[];
  losers text[];
  just_columns boolean;
  can_patch boolean;
begin
  if fanlog.ddl_is_nested() then return; end if;
  if tg_tag = 'ALTER PUBLICATION' then
    perform fanlog.ddl_after_unpublishing();
    return;
  end if;
  select array_agg(fanlog.ddl_key(classid, objid)) filter (where whole),
         array_agg(coalesce(case when object_type <> 'table column' then fanlog.ddl_home(classid, objid) end,
                            case when objsubid > 0 then fanlog.ddl_key(classid, objid) end))
           filter (where not whole),
         bool_and(object_type in ('table column', 'default value')),
         bool_and(whole or object_type in ('table column', 'default value', 'index', 'table constraint', 'trigger', 'policy'))
  into dropped, losers, just_columns, can_patch
  from pg_event_trigger_dropped_objects(),
       lateral (select objsubid = 0 and object_type in ('table', 'view', 'sequence', 'type', 'schema', 'extension',
                  'function', 'procedure', 'aggregate', 'collation', 'operator', 'cast', 'materialized view',
                  'operator family', 'text search dictionary', 'text search configuration') whole) kind
  where not is_temporary and address_names[1] is distinct from 'pg_temp'
    and (whole or objsubid > 0
         or object_type in ('index', 'table constraint', 'domain constraint', 'default value', 'trigger', 'policy',
                            'rule', 'statistics object', 'operator class', 'operator of access method',
                            'function of access method'));
  -- The other trigger is about to describe the tables that this statement names or reaches.
  if tg_tag = 'ALTER TABLE' and dropped is null and can_patch and losers[1] = all (losers) then return; end if;
  if tg_tag = 'ALTER TABLE' and just_columns and not exists (
    select from pg_event_trigger_dropped_objects() where object_type = 'table column' and not original) then
    return;
  end if;
  if dropped is null and losers is null then return; end if;
  -- A rehearsal, as in ddl_on_command.
  if fanlog.ddl_has_old_snapshot() then
    begin
      perform fanlog.ddl_after_drop(coalesce(dropped, '{}'), coalesce(losers, '{}'), tg_tag, can_patch);
      raise sqlstate 'FL001';
    exception when sqlstate 'FL001' then null;
    end;
  end if;
  perform fanlog.ddl_after_drop(coalesce(dropped, '{}'), coalesce(losers, '{}'), tg_tag, can_patch);
exception when others then
  perform fanlog.ddl_record_failure(sqlerrm);
end $$;

-- Whether each change of a column's type in the statement at hand only casts the column's own values. PostgreSQL shows
-- a trigger no USING clause but in the statement's text, and not even that of a statement in a function in SQL.
create function fanlog.ddl_only_casts() returns boolean language plpgsql as $$
declare
  stack text;
  statement text;
begin
  get diagnostics stack = pg_context;
  stack := substring(stack from 'ddl_on_rewrite\(\)[^\n]*\n?(.*)$');
  statement := case when stack = '' then current_query() when starts_with(stack, 'SQL statement "') then stack end;
  -- The pattern below ignores case, which tells quoted names apart.
  statement := regexp_replace(statement, '"\w*[[:upper:]]\w*"', '?', 'g');
  return statement is not null and regexp_replace(
    statement, '\malter\s+(?:column\s+)?(\w+|"\w+")\s+(?:set\s+data\s+)?type\s+(\w+)\s+using\s+\1\s*::\s*\2\s*(?:[,;"]|$)', ' ', 'gi')
    !~* '\musing\M';
end $$;

-- Reasons 2 and 4 are a computed default and a changed column. The others keep values, but any rewrite forgets the
-- stored value of a column that the same statement adds. A table that an old snapshot cannot see counts too.
create function fanlog.ddl_on_rewrite() returns event_trigger language plpgsql as $$
declare
  id oid := pg_event_trigger_table_rewrite_oid();
  reason int := pg_event_trigger_table_rewrite_reason() & 6;
begin
  if exists (select from pg_class where oid = id and (relpersistence = 't' or relkind <> 'r')) then return; end if;
  if reason & 2 <> 0 or exists (select from pg_attribute where attrelid = id and atthasmissing and age(xmin) <= 0)
     or reason = 4 and not fanlog.ddl_only_casts() then
    perform fanlog.ddl_emit(jsonb_build_object('rewritten', array[id::int8]));
  elsif reason = 4 then
    -- The statement's own event tells of it, so that the origin can see whether the new types keep every value.
    perform set_config('fanlog.recast', concat(current_setting('fanlog.recast', true), id, ' '), true);
  end if;
exception when others then
  perform fanlog.ddl_record_failure(sqlerrm);
end $$;

do $$
declare
  name text;
begin
  foreach name in array array['command', 'drop', 'rewrite'] loop
    execute format($sql$
      alter function fanlog.ddl_on_%s() security definer
        set search_path = pg_catalog, pg_temp set quote_all_identifiers = off set standard_conforming_strings = on
        set DateStyle = 'ISO, YMD' set IntervalStyle = postgres set TimeZone = 'UTC' set extra_float_digits = 3
        set bytea_output = hex set lc_monetary = 'C' set array_nulls = on set client_min_messages = warning
        set lock_timeout = 0 set jit = off set plan_cache_mode = force_generic_plan
        set enable_seqscan = off set enable_indexscan = on set enable_nestloop = on set enable_tidscan = on
        set enable_bitmapscan = off$sql$, name);
  end loop;
end $$;
