-- A row for each kind of thing that the source holds and a PostgreSQL target will not get, or only under a condition:
-- the kind, how many there are, and the names of the first $1. The kind is NULL for what only a superuser can create.
with recursive member as (
  select classid, objid, refobjid as extension from pg_depend where deptype = 'e'
), space as (
  select oid from pg_namespace where nspname !~ '^(pg_|(information_schema|fanlog|pglogical)$)'
), relation as (
  select * from pg_class
  where relnamespace in (table space) and oid not in (select objid from member where classid = 'pg_class'::regclass)
), absent(id) as (
  select oid from relation where relkind = 'f' or (relkind in ('r', 'p') and relpersistence = 'u')
  union
  select ev_class from absent
  join pg_depend on refclassid = 'pg_class'::regclass and refobjid = id and classid = 'pg_rewrite'::regclass
  join pg_rewrite r on r.oid = objid and rulename = '_RETURN'
), object(what, class, id) as (
  select case relkind when 'f' then 'foreign tables' when 'r' then 'unlogged tables' when 'p' then 'unlogged tables'
                      else 'views over foreign or unlogged tables' end, c.tableoid, c.oid
  from absent join pg_class c on c.oid = id
  union all select 'indexes that are not valid', 'pg_class'::regclass, indexrelid from pg_index
            where not indisvalid and indexrelid in (select oid from relation where relkind = 'i')
  union all select 'CLUSTER ON of the indexes', 'pg_class'::regclass, indexrelid from pg_index
            where indisclustered and indrelid in (select oid from relation)
  union all select 'the tablespaces of', 'pg_class'::regclass, oid from relation where reltablespace <> 0
  union all select 'the table access methods of', 'pg_class'::regclass, oid from relation
            where relkind in ('r', 'm') and relam <> (select oid from pg_am where amname = 'heap')
  union all select distinct 'the statistics settings of columns in', 'pg_class'::regclass, attrelid from pg_attribute
            where attnum > 0 and not attisdropped and (attstattarget > 0 or attoptions::text ~ 'n_distinct')
              and attrelid in (select oid from relation)
  union all select 'domain checks and NOT NULL constraints that are NOT VALID', tableoid, oid from pg_constraint
            where not convalidated and (contypid <> 0 or contype = 'n')
  union all select 'range types with a canonical function', 'pg_type'::regclass, rngtypid from pg_range
            where rngcanonical <> 0
  union all select 'operator classes in a family of PostgreSQL or an extension', tableoid, oid from pg_opclass
            where opcfamily < 16384 or opcfamily in (select objid from member where classid = 'pg_opfamily'::regclass)
  union all select 'objects in pg_catalog', classid, objid from (
              select tableoid, oid, pronamespace from pg_proc
              union all select tableoid, oid, oprnamespace from pg_operator
              union all select tableoid, oid, dictnamespace from pg_ts_dict
              union all select tableoid, oid, cfgnamespace from pg_ts_config) own(classid, objid, namespace)
            where namespace = 'pg_catalog'::regnamespace
  union all select 'text search parsers and templates', tableoid, oid from pg_ts_parser
  union all select 'text search parsers and templates', tableoid, oid from pg_ts_template
  union all select 'access methods', tableoid, oid from pg_am
  union all select 'languages', tableoid, oid from pg_language
  union all select 'transforms', tableoid, oid from pg_transform
  union all select 'encoding conversions', tableoid, oid from pg_conversion
  union all select 'foreign servers', tableoid, oid from pg_foreign_server
  union all select 'event triggers', tableoid, oid from pg_event_trigger where evtname !~ '^_fanlog_'
  union all select 'publications', tableoid, oid from pg_publication where pubname !~ '^fanlog_'
  union all select 'default privileges', tableoid, oid from pg_default_acl
  union all select distinct 'the security labels of', classoid, objoid from pg_seclabel
), superuser_only(class, id) as (
  select tableoid, oid from pg_opfamily
  union all select tableoid, oid from pg_type where typtype = 'b' and typarray <> 0
  union all select p.tableoid, p.oid from pg_proc p join pg_language l on l.oid = prolang
            where not lanpltrusted and prokind <> 'a' and pronamespace in (table space)
              and not exists (select from pg_depend where classid = p.tableoid and objid = p.oid and deptype = 'i')
), finding(what, name) as (
  select what, (pg_identify_object(class, id, 0)).identity
  from (table object union all select null, class, id from superuser_only) listed(what, class, id)
  where id >= 16384 and (class, id) not in (select classid, objid from member)
  union all select 'large objects', count(*) || ' in all' from pg_largeobject_metadata having count(*) > 0
  union all select 'subscriptions', quote_ident(subname) from pg_subscription
            where subdbid = (select oid from pg_database where datname = current_database())
  union all select 'the database''s settings', split_part(setting, '=', 1)
            from pg_db_role_setting, unnest(setconfig) setting
            where setdatabase = (select oid from pg_database where datname = current_database())
              and setting !~ '^(fanlog\.|default_transaction_read_only=)'
  union all select 'the source''s rows or values in these tables and sequences of extensions',
                   c.oid::regclass::text
            from member join pg_class c on (c.tableoid, c.oid) = (classid, objid)
            where relkind in ('r', 'S') and c.oid <> all ($2::oid[])
)
select what, count(*), array_to_string((array_agg(name order by name collate "C"))[1:$1::int], ', ')
from finding group by what order by what collate "C" nulls first
