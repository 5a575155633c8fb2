-- What a write of the tables $1 may set off beside itself. $2 and $3 are the tables and names of the source's triggers.
-- The rows are ('function', the name of such a trigger's function), ('cascade', a table that a foreign key's action may
-- change), and ('anywhere', '') if one of those triggers may fire. ('skipping', a name) is such a function that may keep
-- a row from being written, which it does by returning NULL. NEW is NULL in a delete.
with recursive written (id) as (
  select coalesce(a.relid, to_regclass(name))::oid
  from unnest($1::text[]) as name left join pg_partition_ancestors(to_regclass(name)) a on true
), acting (child, parent) as (
  select conrelid, confrelid from pg_constraint
  where contype = 'f' and (confdeltype in ('c', 'n', 'd') or confupdtype in ('c', 'n', 'd'))
), cascaded (id) as (
  select child from acting where parent in (table written)
  union select child from acting join cascaded on parent = id
), source_trigger (host, function, may_skip) as (
  -- In a trigger's type, 1 stands for each row, 2 for BEFORE and 8 for DELETE.
  select tgrelid, proname::text,
         tgtype & 3 = 3 and (prosrc ~* 'return[[:space:]]+null'
                             or tgtype & 8 = 8 and prosrc ~* 'return[[:space:]]+new' and prosrc !~* 'return[[:space:]]+old')
  from unnest($2::text[], $3::text[]) as built (host, name)
  join pg_trigger on tgrelid = to_regclass(host) and tgname = name::name and tgenabled <> 'D'
  join pg_class c on c.oid = tgrelid and relkind in ('r', 'p')
  join pg_proc p on p.oid = tgfoid
)
select 'function', function from source_trigger
union select 'skipping', function from source_trigger where may_skip and host in (table written)
union select 'cascade', id::text from cascaded
union select 'anywhere', '' from source_trigger where host in (table written union table cascaded)
order by 1, 2
