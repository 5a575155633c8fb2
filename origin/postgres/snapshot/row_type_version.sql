-- A text that changes with any DDL on the columns of table $1, or on the enums and composites in them at any depth.
with recursive used(id) as (
  select reltype from pg_class where oid = $1
  union
  select part
  from used join pg_type t on t.oid = id
  cross join lateral (
    select t.typelem
    union all select t.typbasetype
    union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
    union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)) parts(part)
)
select coalesce(string_agg(version, ' ' order by version), '')
from (select format('%s/%s/%s', attrelid, attnum, a.xmin)
      from pg_attribute a where attrelid = any (array(select typrelid from used join pg_type on oid = id)) and attnum > 0
      union all
      select format('%s/%s', oid, xmin) from pg_enum where enumtypid = any (array(table used))) versions(version)
