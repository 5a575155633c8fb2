-- Of the sequences with the keys $1 and the names $2, this gives those that one of the tables $3 owns or uses in a
-- default, and those that no table does. The second column is true for the former.
with written (id) as (
  select coalesce(a.relid, to_regclass(name))::oid
  from unnest($3::text[]) as name left join pg_partition_ancestors(to_regclass(name)) a on true
), usage (sequence, host) as (
  select objid, refobjid from pg_depend
  where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
  union all
  select refobjid, adrelid from pg_depend join pg_attrdef d on d.oid = objid
  where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass
)
select key, count(host) > 0
from unnest($1::text[], $2::text[]) as built (key, name)
join pg_sequence on seqrelid = to_regclass(name)
left join usage on sequence = seqrelid
group by key having count(host) = 0 or bool_or(host in (table written))
