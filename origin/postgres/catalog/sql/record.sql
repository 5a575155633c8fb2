-- Writes a statement's event. This runs while the statement holds its locks, so it describes what changed and no more.
--
-- A patch describes only the columns, indexes and constraints whose catalog rows this transaction has written since it
-- last described the table, and lists the ids of those that are "kept". The origin lays it over the definition that it has.

create function fanlog.ddl_has_old_snapshot() returns boolean language sql stable as $$
  select current_setting('transaction_isolation') in ('repeatable read', 'serializable')
$$;

-- It errs towards true: for rows of later transactions, and for those whose command number was overwritten.
create function fanlog.ddl_is_fresh(written xid, command cid, deleted xid, since int8) returns boolean language sql stable as $$
  select age(written) <= 0 and (since = 0 or deleted <> '0'::xid or command::text::int8 >= since)
$$;

-- The result is null if the table must be described in full.
-- Each query here is kept small, as starting it is most of its cost.
create function fanlog.ddl_table_patch(id oid, since int8) returns jsonb language plpgsql stable as $$
declare
  t record;
  part record;
  columns int2[];
  kept_columns int2[];
  indexes oid[];
  kept_indexes oid[];
  -- REINDEX CONCURRENTLY gives an index another oid, with no event.
  index_names text[];
  constraints oid[];
  kept_constraints oid[];
  has_generated boolean := false;
  has_derived_keys boolean := false;
  patch jsonb;
begin
  select reloptions, relowner, relreplident, relrowsecurity, relforcerowsecurity, relhastriggers, relhasindex, relispartition
  into t from pg_class
  where oid = id and relkind = 'r' and relpersistence = 'p' and relnamespace <> 'fanlog'::regnamespace and not relhasrules
    and not exists (select from pg_policy where polrelid = id offset 0);
  if not found then return null; end if;

  select array_agg(attnum) filter (where fanlog.ddl_is_fresh(xmin, cmin, xmax, since)), array_agg(attnum),
         bool_or(attgenerated <> '')
  into columns, kept_columns, has_generated from pg_attribute where attrelid = id and attnum > 0 and not attisdropped;
  for part in select oid, contype, conindid, conparentid, conkey[1] number, fanlog.ddl_is_fresh(xmin, cmin, xmax, since) is_fresh
              from pg_constraint where conrelid = id
  loop
    if part.contype in ('c', 'f') then
      has_derived_keys := has_derived_keys or part.conparentid <> 0;
      if part.is_fresh then constraints := constraints || part.oid; else kept_constraints := kept_constraints || part.oid; end if;
    elsif part.is_fresh then
      if part.contype = 'n' then columns := columns || part.number; else indexes := indexes || part.conindid; end if;
    end if;
  end loop;
  if t.relhasindex then
    for part in select indexrelid, fanlog.ddl_is_fresh(xmin, cmin, xmax, since) is_fresh from pg_index where indrelid = id loop
      -- A partition's index is attached to a new one of its parent without a change of its own row here.
      if t.relispartition and not part.is_fresh then
        select fanlog.ddl_is_fresh(xmin, cmin, xmax, since) into part.is_fresh from pg_class where oid = part.indexrelid;
      end if;
      if part.is_fresh or part.indexrelid = any (indexes) then
        indexes := indexes || part.indexrelid;
      else
        kept_indexes := kept_indexes || part.indexrelid;
        index_names := index_names || (parse_ident(part.indexrelid::regclass::text))[2];
      end if;
    end loop;
  end if;

  patch := jsonb_build_object(
    'kind', 'table', 'id', id::int8, 'options', t.reloptions,
    'row_security', t.relrowsecurity, 'forced_row_security', t.relforcerowsecurity, 'logs_old_rows', t.relreplident = 'f',
    'kept', jsonb_build_object('columns', kept_columns, 'constraints', kept_constraints::int8[], 'indexes', kept_indexes::int8[],
                               'index_names', index_names),
    'columns', case when columns is not null then fanlog.ddl_columns(id, t.relowner, columns) end,
    'triggers', case when t.relhastriggers then fanlog.ddl_triggers(id) end,
    'key', case when not t.relhasindex then null
                when t.relreplident = 'f' then fanlog.ddl_best_key(id)
                when has_generated then fanlog.ddl_identity_index(id, t.relreplident)
                else pg_get_replica_identity_index(id)::oid end::int8);
  if indexes is not null or constraints is not null or has_derived_keys then
    patch := patch || jsonb_build_object(
      'indexes', case when indexes is not null then fanlog.ddl_indexes(id, indexes) end,
      'constraints', case when constraints is not null then fanlog.ddl_constraints(id, 0, constraints) end,
      'derived_keys', case when has_derived_keys then fanlog.ddl_derived_keys(id) end);
  end if;
  return jsonb_strip_nulls(patch);
end $$;

-- Emits one event, and leaves no published table of it without a replica identity. The statement holds the locks of
-- `altered` and `patched`, so no other transaction can be changing their columns. `touched` may be changed by others at
-- any time, which the origin finds out from the snapshot. False if there was nothing to tell.
create function fanlog.ddl_record(altered text[], patched oid[], touched text[], facts jsonb) returns boolean
language plpgsql as $$
declare
  snapshot text := pg_current_snapshot()::text;
  is_old boolean := fanlog.ddl_has_old_snapshot();
  -- " oid:command" for the tables that this transaction described last.
  described text := coalesce(current_setting('fanlog.described', true), '');
  recast text := nullif(current_setting('fanlog.recast', true), '');
  defined jsonb[] := '{}';
  dropped jsonb := coalesce(facts -> 'dropped', '[]');
  tables oid[] := '{}';
  doubted int8[] := '{}';
  unseen text[] := '{}';
  keys text[];
  ways text[];
  key text;
  own boolean;
  id oid;
  body jsonb;
  is_guarded boolean;
  command int8;
begin
  if cardinality(patched) = 1 and coalesce(cardinality(altered || touched), 0) = 0 then
    keys := array['pg_class:' || patched[1]::text];
    ways := '{patch}';
  else
    select array_agg(k), array_agg(way) into keys, ways
    from (select k, case when bool_and(patch) then 'patch' when bool_or(is_own) then 'own' else 'touched' end way
          from (select unnest(altered), true, false union all select 'pg_class:' || unnest(patched)::text, true, true
                union all select unnest(touched), false, false) named(k, is_own, patch)
          where k is not null group by k) distinct_keys;
  end if;
  for number in 1 .. coalesce(cardinality(keys), 0) loop
    key := keys[number];
    own := ways[number] <> 'touched';
    id := fanlog.ddl_oid_of(key);
    is_guarded := not own or not starts_with(key, 'pg_class:');
    loop
      body := null;
      if ways[number] = 'patch' then
        body := fanlog.ddl_table_patch(
          id, coalesce(nullif(split_part(split_part(described, ' ' || id::text || ':', 2), ' ', 1), '')::int8, 0));
        if facts -> 'has_comments' = 'true' then
          body := body || jsonb_strip_nulls(jsonb_build_object(
            'has_comments', true, 'comment', fanlog.ddl_comment('pg_class'::regclass, id),
            'comments', fanlog.ddl_part_comments(id, 0)));
        end if;
      end if;
      if body is null then
        begin
          body := fanlog.ddl_describe(key);
        exception when others then
          if own and (sqlstate <> '55P03' or starts_with(key, 'pg_class:') and fanlog.ddl_is_replicable(id)) then
            raise;
          end if;
          facts := facts || '{"outdated": true}';
          -- The table's next rows may spell the type's values in a way that its definition does not allow for.
          if starts_with(key, 'pg_class:') and fanlog.ddl_statement_text() ~* 'rename\s+value|\mattribute\M' then
            doubted := doubted || id::int8;
          end if;
          own := false;
        end;
      end if;
      exit when is_guarded or body ->> 'kind' <> 'table' or (body ? 'key' and body -> 'logs_old_rows' = 'false');
      is_guarded := true;
      begin
        exit when not fanlog.ddl_guard_identity(id);
      exception when others then
        facts := facts || '{"outdated": true}';
        exit;
      end;
    end loop;
    if body is not null then
      defined := defined || jsonb_build_object('key', key, 'own', own, 'body', body);
      if own and body ->> 'kind' = 'table' then tables := tables || id; end if;
    elsif own and is_old and not starts_with(key, 'pg_class:') then
      unseen := unseen || key;
    elsif own and (not is_old or id::regclass::text = id::text or exists (select from pg_class where oid = id)) then
      dropped := dropped || to_jsonb(key);
    end if;
  end loop;

  if is_old then
    -- The statement can have changed objects that are younger than the snapshot, and so out of this function's sight.
    facts := facts || jsonb_build_object('outdated', true, 'unseen', unseen);
    doubted := doubted || array(select locked::int8 from unnest(fanlog.ddl_locked()) locked
                                where not exists (select from pg_class where oid = locked));
  end if;
  if recast is not null then
    facts := facts || jsonb_build_object('recast', string_to_array(rtrim(recast), ' ')::int8[]);
    perform set_config('fanlog.recast', '', true);
  end if;
  if cardinality(defined) = 0 and dropped = '[]' and recast is null and facts -> 'outdated' is distinct from 'true' then
    return false;
  end if;
  command := fanlog.ddl_emit(facts || jsonb_build_object(
    'defined', defined, 'dropped', dropped, 'snapshot', snapshot, 'transaction', pg_current_xact_id()::text::int8,
    'old_snapshot', is_old, 'doubted', doubted));
  if cardinality(tables) = 1 then
    described := set_config('fanlog.described', format(' %s:%s%s', tables[1], command, left(described, 500)), true);
  end if;
  return true;
end $$;

-- Records a change that an origin made to a table, over which the event triggers pass.
create function fanlog.ddl_tell_of(id oid) returns void language plpgsql as $$
begin
  if exists (select from pg_event_trigger where evtname = '_fanlog_command') then
    perform fanlog.ddl_record(array['pg_class:' || id::text], '{}', '{}', '{}');
  end if;
end $$;

-- The statement goes through all the same. Its tables must take updates, and are loaded again.
create function fanlog.ddl_record_failure(reason text) returns void language plpgsql as $$
declare
  id oid;
begin
  foreach id in array fanlog.ddl_locked() loop
    begin
      perform fanlog.ddl_guard_identity(id);
    exception when others then null;
    end;
  end loop;
  perform fanlog.ddl_emit(jsonb_build_object('failure', reason, 'doubted', fanlog.ddl_locked()::int8[]));
exception when others then
  raise warning 'Fanlog could not record this statement: %', sqlerrm using hint = 'Restart the origin.';
end $$;
