-- The definitions of all that is not a table, and the one way in to describing.

-- pg_repack and pg-osc copy a table's rows into tables of their own, for which no rule on that table would hold.
-- pg_squeeze drops its copy within the transaction that made it, so that is never seen.
create function fanlog.ddl_is_work_object(schema name, name name) returns boolean language sql immutable as $$
  select schema = 'repack' and name ~ '^(log|table|pk)_\d+'
      or starts_with(name, 'pgosc_') and name ~ '^pgosc_(st|at)_.*_[0-9a-f]{6}'
$$;

create function fanlog.ddl_head(namespace oid, name name, owner oid, acl aclitem[]) returns jsonb
language plpgsql stable as $$
begin
  return (select jsonb_build_object('schema', nspname, 'name', name, 'owner', pg_get_userbyid(owner),
                                    'grants', fanlog.ddl_grants(acl, owner))
          from pg_namespace where oid = namespace and nspname !~ '^(pg_|(information_schema|fanlog|pglogical)$)'
            and not fanlog.ddl_is_work_object(nspname, name));
end $$;

-- A sink of 0.1.0 halts on a kind that it does not know, unless the object needs something that does not exist.
create function fanlog.ddl_new_kind(kind text) returns jsonb language sql stable
as $$ select jsonb_build_object('kind', kind, 'needs', array['fanlog:2']) $$;

create function fanlog.ddl_sequence(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_build_object(
      'kind', 'sequence', 'type', format_type(seqtypid, null),
      'text', format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', seqincrement, seqmin, seqmax,
                     seqstart, seqcache, case when not seqcycle then 'NO ' end),
      'table', 'pg_class:' || d.refobjid::text, 'column', d.refobjsubid, 'identity', d.deptype = 'i')
    from pg_sequence
    left join pg_depend d on d.classid = 'pg_class'::regclass and d.objid = id and d.refobjsubid > 0
                             and d.deptype in ('a', 'i')
    where seqrelid = id);
end $$;

-- An unlogged sequence counts, as the default of a logged table may draw on it.
create function fanlog.ddl_relation(id oid) returns jsonb language plpgsql stable as $$
declare
  c pg_class;
  head jsonb;
  query_needs jsonb;
begin
  select * into c from pg_class
  where oid = id and relkind in ('r', 'p', 'S', 'v', 'm') and (relpersistence = 'p' or (relpersistence, relkind) = ('u', 'S'));
  head := fanlog.ddl_head(c.relnamespace, c.relname, c.relowner, c.relacl);
  if head is null then return null; end if;
  if c.relkind = 'S' then
    return head || fanlog.ddl_sequence(id) || jsonb_build_object('unlogged', nullif(c.relpersistence = 'u', false));
  end if;
  if c.relkind in ('r', 'p') then return head || fanlog.ddl_table(c) || fanlog.ddl_table_extras(id); end if;
  query_needs := (select fanlog.ddl_needs(tableoid, oid) from pg_rewrite where ev_class = id and rulename = '_RETURN');
  head := head || fanlog.ddl_table_extras(id) || jsonb_build_object(
    'text', rtrim(pg_get_viewdef(id), ';'), 'options', c.reloptions, 'columns', fanlog.ddl_columns(id, c.relowner));
  if c.relkind = 'v' then
    return head || jsonb_build_object('kind', 'view', 'triggers', fanlog.ddl_triggers(id), 'needs', query_needs);
  end if;
  head := head || fanlog.ddl_new_kind('materialized view');
  -- A refresh gives it a new file. One that is concurrent only writes its row in pg_class.
  return head || jsonb_build_object(
    'indexes', fanlog.ddl_indexes(id), 'needs', head -> 'needs' || query_needs, 'populated', c.relispopulated,
    'file', c.relfilenode::text, 'written', (select format('%s %s', xmin, cmin) from pg_class where oid = id),
    'path', fanlog.ddl_database_path());
end $$;

-- The schemas in the search_path that this database gives its sessions. Null if it sets none.
create function fanlog.ddl_database_path() returns text[] language plpgsql stable as $$
begin
  return (
    select array_agg(coalesce(replace(item[1], '""', '"'), item[2]) order by place)
    from pg_db_role_setting, unnest(setconfig) setting,
         regexp_matches(substr(setting, length('search_path=') + 1), '"((?:[^"]|"")*)"|([^, ]+)', 'g')
           with ordinality matches(item, place)
    where setdatabase = (select oid from pg_database where datname = current_database()) and setrole = 0
      and starts_with(setting, 'search_path='));
end $$;

-- What follows the name in CREATE TYPE, for a base type.
create function fanlog.ddl_base_type_text(t pg_type) returns text language plpgsql stable as $$
begin
  return concat_ws(', ',
    'INPUT = ' || fanlog.ddl_function_name(t.typinput), 'OUTPUT = ' || fanlog.ddl_function_name(t.typoutput),
    'RECEIVE = ' || fanlog.ddl_function_name(t.typreceive), 'SEND = ' || fanlog.ddl_function_name(t.typsend),
    'TYPMOD_IN = ' || fanlog.ddl_function_name(t.typmodin), 'TYPMOD_OUT = ' || fanlog.ddl_function_name(t.typmodout),
    'ANALYZE = ' || fanlog.ddl_function_name(t.typanalyze), 'SUBSCRIPT = ' || fanlog.ddl_function_name(t.typsubscript),
    'INTERNALLENGTH = ' || case when t.typlen < 0 then 'VARIABLE' else t.typlen::text end,
    case when t.typbyval then 'PASSEDBYVALUE' end,
    'ALIGNMENT = ' || case t.typalign when 'c' then 'char' when 's' then 'int2' when 'i' then 'int4' else 'double' end,
    'STORAGE = ' || case t.typstorage when 'p' then 'plain' when 'e' then 'external' when 'm' then 'main'
                                      else 'extended' end,
    'CATEGORY = ' || quote_literal(t.typcategory::text), case when t.typispreferred then 'PREFERRED = true' end,
    'DEFAULT = ' || quote_literal(t.typdefault), 'ELEMENT = ' || format_type(nullif(t.typelem, 0), null),
    'DELIMITER = ' || quote_literal(t.typdelim::text), case when t.typcollation <> 0 then 'COLLATABLE = true' end);
end $$;

create function fanlog.ddl_type(id oid) returns jsonb language plpgsql stable as $$
declare
  t pg_type;
begin
  select * into t from pg_type where oid = id;
  return fanlog.ddl_head(t.typnamespace, t.typname, t.typowner, coalesce(t.typacl, acldefault('T', t.typowner)))
  || case t.typtype
  when 'e' then jsonb_build_object('kind', 'enum', 'labels', (
    select jsonb_agg(jsonb_build_object('id', oid::int8, 'name', enumlabel) order by enumsortorder)
    from pg_enum where enumtypid = id))
  when 'b' then fanlog.ddl_new_kind('base type') || jsonb_build_object('text', fanlog.ddl_base_type_text(t))
  when 'c' then jsonb_build_object('kind', 'composite', 'columns', fanlog.ddl_columns(t.typrelid, t.typowner),
                                   'comments', fanlog.ddl_part_comments(t.typrelid, 0))
  when 'd' then jsonb_build_object(
    'kind', 'domain', 'not_null', t.typnotnull, 'default', pg_get_expr(t.typdefaultbin, 0),
    'constraints', fanlog.ddl_constraints(0, id), 'comments', fanlog.ddl_part_comments(0, id),
    'text', concat(format_type(t.typbasetype, t.typtypmod), (
      select ' COLLATE ' || t.typcollation::regcollation::text from pg_type
      where oid = t.typbasetype and typcollation <> t.typcollation)))
  when 'r' then (
    select jsonb_build_object(
      'kind', 'range', 'multirange', (select typname from pg_type where oid = rngmultitypid),
      'text', concat_ws(', ', 'SUBTYPE = ' || format_type(rngsubtype, null),
        (select format('SUBTYPE_OPCLASS = %s.%I', opcnamespace::regnamespace, opcname) from pg_opclass
         where oid = rngsubopc and not opcdefault),
        'COLLATION = ' || nullif(rngcollation, 0)::regcollation::text,
        'SUBTYPE_DIFF = ' || fanlog.ddl_function_name(rngsubdiff)))
    from pg_range where rngtypid = id and rngcanonical = 0)
  end;
end $$;

create function fanlog.ddl_function_name(id oid) returns text language plpgsql stable as $$
begin
  return (select format('%s.%I', pronamespace::regnamespace, proname) from pg_proc where oid = id);
end $$;

create function fanlog.ddl_operator_name(id oid) returns text language plpgsql stable as $$
begin
  return (select format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) from pg_operator where oid = id);
end $$;

create function fanlog.ddl_aggregate(p pg_proc) returns text language plpgsql stable as $$
begin
  return (
    select format('CREATE OR REPLACE AGGREGATE %s(%s) (%s)', fanlog.ddl_function_name(p.oid),
      coalesce(nullif(pg_get_function_arguments(p.oid), ''), '*'),
      concat_ws(', ', 'SFUNC = ' || fanlog.ddl_function_name(aggtransfn), 'STYPE = ' || format_type(aggtranstype, null),
        'INITCOND = ' || quote_literal(agginitval), 'FINALFUNC = ' || fanlog.ddl_function_name(aggfinalfn),
        case when aggfinalextra then 'FINALFUNC_EXTRA' end,
        'FINALFUNC_MODIFY = ' || case aggfinalmodify when 'r' then 'READ_ONLY' when 's' then 'SHAREABLE'
                                                     else 'READ_WRITE' end,
        'COMBINEFUNC = ' || fanlog.ddl_function_name(aggcombinefn),
        'SERIALFUNC = ' || fanlog.ddl_function_name(aggserialfn),
        'DESERIALFUNC = ' || fanlog.ddl_function_name(aggdeserialfn),
        'MSFUNC = ' || fanlog.ddl_function_name(aggmtransfn), 'MINVFUNC = ' || fanlog.ddl_function_name(aggminvtransfn),
        'MSTYPE = ' || format_type(nullif(aggmtranstype, 0), null), 'MINITCOND = ' || quote_literal(aggminitval),
        'MFINALFUNC = ' || fanlog.ddl_function_name(aggmfinalfn), case when aggmfinalextra then 'MFINALFUNC_EXTRA' end,
        'SORTOP = ' || fanlog.ddl_operator_name(aggsortop), case when aggkind = 'h' then 'HYPOTHETICAL' end,
        case p.proparallel when 's' then 'PARALLEL = SAFE' when 'r' then 'PARALLEL = RESTRICTED' end))
    from pg_aggregate where aggfnoid = p.oid);
end $$;

create function fanlog.ddl_object(class oid, id oid) returns jsonb language plpgsql stable as $$
begin
  case class::regclass::text
  when 'pg_class' then return fanlog.ddl_relation(id);
  when 'pg_type' then return fanlog.ddl_type(id);
  when 'pg_namespace' then return (
    select fanlog.ddl_head(oid, nspname, nspowner, nspacl) || '{"kind": "schema"}' from pg_namespace where oid = id);
  when 'pg_extension' then return fanlog.ddl_extension(id);
  when 'pg_ts_dict' then return fanlog.ddl_dictionary(id);
  when 'pg_ts_config' then return fanlog.ddl_search_configuration(id);
  when 'pg_opfamily' then return fanlog.ddl_operator_family(id);
  when 'pg_proc' then return (
    select fanlog.ddl_head(pronamespace, proname, proowner, coalesce(proacl, acldefault('f', proowner)))
      || jsonb_build_object('kind', 'function', 'definer', prosecdef,
           'arguments', array(select format_type(t, null) from unnest(proargtypes::oid[]) t),
           'text', case when prokind = 'a' then fanlog.ddl_aggregate(p) else pg_get_functiondef(id) end,
           -- Only a body that is kept as text looks its names up when it runs.
           'path', case when prokind = 'f' and prosqlbody is null and prorettype <> 'trigger'::regtype
                             and (select lanname from pg_language where oid = prolang) not in ('c', 'internal')
                             and not exists (select from unnest(proconfig) s where starts_with(s, 'search_path='))
                   then coalesce(fanlog.ddl_database_path(), '{}') end)
    from pg_proc p where oid = id);
  when 'pg_collation' then return (
    select fanlog.ddl_head(collnamespace, collname, collowner, null) || jsonb_build_object('kind', 'collation',
      'text', concat_ws(', ',
        'PROVIDER = ' || case collprovider when 'i' then 'icu' when 'b' then 'builtin' else 'libc' end,
        case when collprovider = 'c' then format('LC_COLLATE = %L, LC_CTYPE = %L', collcollate, collctype)
             else format('LOCALE = %L', coalesce(j ->> 'colllocale', j ->> 'colliculocale', collcollate::text)) end,
        'RULES = ' || quote_literal(j ->> 'collicurules'), 'DETERMINISTIC = ' || collisdeterministic::text))
    from pg_collation c, to_jsonb(c) j where oid = id);
  when 'pg_operator' then return (
    select fanlog.ddl_head(oprnamespace, oprname, oprowner, null) || jsonb_build_object('kind', 'operator',
      'arguments', array_remove(array[format_type(nullif(oprleft, 0), null), format_type(oprright, null)], null),
      'text', concat_ws(', ', 'FUNCTION = ' || fanlog.ddl_function_name(oprcode),
        'LEFTARG = ' || format_type(nullif(oprleft, 0), null), 'RIGHTARG = ' || format_type(oprright, null),
        'COMMUTATOR = ' || fanlog.ddl_operator_name(oprcom), 'NEGATOR = ' || fanlog.ddl_operator_name(oprnegate),
        'RESTRICT = ' || fanlog.ddl_function_name(oprrest), 'JOIN = ' || fanlog.ddl_function_name(oprjoin),
        case when oprcanhash then 'HASHES' end, case when oprcanmerge then 'MERGES' end))
    from pg_operator where oid = id and oprcode <> 0);
  when 'pg_cast' then return (
    select jsonb_build_object('kind', 'cast',
      'arguments', array[format_type(castsource, null), format_type(casttarget, null)],
      'text', concat(case castmethod when 'f' then 'WITH FUNCTION ' || castfunc::regprocedure::text
                                     when 'i' then 'WITH INOUT' else 'WITHOUT FUNCTION' end,
                     case castcontext when 'a' then ' AS ASSIGNMENT' when 'i' then ' AS IMPLICIT' end))
    from pg_cast where oid = id);
  end case;
end $$;

-- It is null for what is gone or not replicated. Spelling a definition locks the relations in it. So this gives up
-- with lock_not_available rather than wait, and rolls back to let go of the locks.
create function fanlog.ddl_describe(key text) returns jsonb language plpgsql stable set lock_timeout = '10ms' as $$
declare
  class oid := fanlog.ddl_class_of(key);
  id oid := fanlog.ddl_oid_of(key);
  body jsonb;
begin
  if id < 16384 and key <> 'pg_namespace:2200' then return null; end if;
  if fanlog.ddl_extension_of(class, id) is not null
     and (class <> 'pg_class'::regclass or fanlog.ddl_configuration(id) is null) then
    return null;
  end if;
  body := fanlog.ddl_object(class, id);
  if body is null then return null; end if;
  body := body || jsonb_build_object(
    'v', 1, 'needs', fanlog.ddl_needs(class, id) || coalesce(body -> 'needs', '[]'),
    -- A target has its own comments on an extension and on the schema public.
    'comment', case when class <> 'pg_extension'::regclass
                    then nullif(fanlog.ddl_comment(class, id), 'standard public schema') end);
  raise sqlstate 'FL000';
exception when sqlstate 'FL000' then
  return jsonb_strip_nulls(body);
end $$;

-- Every definition by its key, from one snapshot.
create function fanlog.ddl_describe_all() returns jsonb language plpgsql stable
set jit = off set plan_cache_mode = force_generic_plan set quote_all_identifiers = off as $$
begin
  return (
    with objects as materialized (
      select tableoid, oid from pg_namespace
      union all select tableoid, oid from pg_class where oid >= 16384 and relkind in ('r', 'p', 'S', 'v', 'm')
      union all select tableoid, oid from pg_type where oid >= 16384 and typtype in ('e', 'c', 'd', 'r')
      union all select tableoid, oid from pg_type where oid >= 16384 and typtype = 'b' and typarray <> 0
      union all select tableoid, oid from pg_proc where oid >= 16384
      union all select tableoid, oid from pg_extension
      union all select tableoid, oid from pg_collation where oid >= 16384
      union all select tableoid, oid from pg_operator where oid >= 16384
      union all select tableoid, oid from pg_opfamily where oid >= 16384
      union all select tableoid, oid from pg_ts_dict where oid >= 16384
      union all select tableoid, oid from pg_ts_config where oid >= 16384
      union all select tableoid, oid from pg_cast where oid >= 16384),
    keys as materialized (
      select fanlog.ddl_key(tableoid, oid) key from objects
      where fanlog.ddl_home(tableoid, oid) = fanlog.ddl_key(tableoid, oid))
    select coalesce(jsonb_object_agg(key, body), '{}') from keys, fanlog.ddl_describe(key) body where body is not null);
end $$;
