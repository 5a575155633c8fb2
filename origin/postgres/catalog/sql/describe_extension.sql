-- Extensions, with what users have changed in them: their configuration tables' rows and their functions' properties.

-- The configuration tables of an extension whose rows are replicated. The extensions named here act on their rows, or
-- keep the ids of one database in them. A table can only be published and given an identity by its owner.
create function fanlog.ddl_configuration_tables(extension oid) returns oid[] language plpgsql stable as $$
begin
  return array(
    select id from pg_extension e, unnest(extconfig) id
    where e.oid = extension
      and extname not in ('anon', 'bdr', 'citus', 'pg_cron', 'pg_squeeze', 'pg_tle', 'pgactive', 'pgagent', 'pglogical',
                          'pgq', 'pgsodium', 'repmgr', 'spock', 'supabase_vault', 'timescaledb')
      and exists (select from pg_class where oid = id and relkind = 'r' and not relispartition
                                         and pg_has_role(relowner, 'usage') offset 0));
end $$;

-- What the definition of such a table has beyond any table's. Null for every other relation. A sink of 0.1.0 would
-- try to create the table, unless it is partitioned by a column that it lacks.
create function fanlog.ddl_configuration(id oid) returns jsonb language plpgsql stable as $$
declare
  extension text := fanlog.ddl_extension_of('pg_class'::regclass, id);
begin
  if extension is null or id <> all (fanlog.ddl_configuration_tables(fanlog.ddl_oid_of(extension))) then
    return null;
  end if;
  return jsonb_build_object('extension', true, 'needs', array[extension], 'partitioning_columns', array[32767]);
end $$;

-- One command writes a function and its membership, so a row of another command has been altered since.
create function fanlog.ddl_altered_members(extension oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'name', p.oid::regprocedure::text, 'volatility', provolatile::text,
      'search_path', (select substr(setting, length('search_path=') + 1) from unnest(proconfig) setting
                      where starts_with(setting, 'search_path='))) order by p.oid)
    from pg_depend d
    cross join lateral (select oid, provolatile, proconfig from pg_proc
                        where oid = d.objid and prokind = 'f' and not (xmin = d.xmin and cmin = d.cmin) offset 0) p
    where d.refclassid = 'pg_extension'::regclass and d.refobjid = extension and d.classid = 'pg_proc'::regclass
      and d.deptype = 'e');
end $$;

create function fanlog.ddl_extension(id oid) returns jsonb language plpgsql stable as $$
begin
  return (select jsonb_build_object('kind', 'extension', 'schema', nspname, 'name', extname, 'version', extversion,
                                    'routines', fanlog.ddl_altered_members(id))
          from pg_extension e join pg_namespace n on n.oid = extnamespace where e.oid = id and nspname <> 'pglogical');
end $$;
