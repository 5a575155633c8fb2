-- What keeps the session's role from writing the tables in $1, a JSON array of objects with a quoted `name` and the
-- names of the `columns` that the sink fills. $2 says whether the sink has yet to take the tables over. Each row has a
-- cause, the names of some of the tables or schemas that it concerns, and the statements that mend all of them.
with wanted as (
  select parts[1] as schema, parts[2] as name, columns
  from jsonb_to_recordset($1::jsonb) given(name text, columns jsonb), parse_ident(given.name) parts
), present as (
  select c.oid, relowner, columns, format('%I.%I', nspname, relname) as name
  from wanted join pg_namespace n on nspname = schema join pg_class c on relnamespace = n.oid and relname = wanted.name
  where relkind in ('r', 'p')
    and not exists (select from pg_depend where classid = c.tableoid and objid = c.oid and deptype = 'e')
), finding(cause, name, mend) as (
  select 'may not use or create tables in the schema', quote_ident(nspname),
         format('GRANT USAGE, CREATE ON SCHEMA %I TO %I;', nspname, current_user)
  from pg_namespace n
  where nspname in (select schema from wanted)
    and not (has_schema_privilege(oid, 'usage') and (not $2::bool or has_schema_privilege(oid, 'create')))
  union all
  select 'does not own', name, format('ALTER TABLE %s OWNER TO %I;', name, current_user) from present
  where $2::bool and not pg_has_role(relowner, 'usage')
  union all
  select 'may not write', name, format('GRANT ALL ON %s TO %I;', name, current_user) from present
  where (not $2::bool or pg_has_role(relowner, 'usage'))
    and not (select bool_and(has_table_privilege(oid, what)) from unnest('{select,insert,update,delete}'::text[]) what)
  union all
  select 'is subject to row security on', name, format('ALTER ROLE %I BYPASSRLS;', current_user) from present
  where row_security_active(oid)
  union all
  select 'has no value for the NOT NULL column', format('%s.%I', name, attname),
         format('ALTER TABLE %s ALTER %I DROP NOT NULL;', name, attname)
  from present join pg_attribute on attrelid = oid
  where $2::bool and attnum > 0 and attnotnull and not atthasdef and attidentity = '' and not columns ? attname
)
select cause, array_to_string((array_agg(name order by name))[1:10], ', ')
                || case when count(*) > 10 then format(' and %s more', count(*) - 10) else '' end,
       string_agg(distinct mend, ' ')
from finding group by cause order by cause
