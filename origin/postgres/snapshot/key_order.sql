-- A row for each column of the index that lets table $1 be read in ranges of the columns $2; none if there is no such index.
-- Only a unique index's own collations are sure to tell all rows apart. Without the index, each range would cost a scan.
with chosen as (
  select i.*
  from pg_index i join pg_class c on c.oid = indexrelid join pg_am am on am.oid = c.relam
  where indrelid = $1 and indisunique and indimmediate and indisvalid and indpred is null and amname = 'btree'
    and (indkey::int2[])[0:indnkeyatts - 1] = $2::int2[]
    and indoption[0] in (0, 3)  -- ascending or descending, with NULLs in their usual place
    and not exists (select from generate_series(0, indnkeyatts - 1) n join pg_opclass o on o.oid = indclass[n]
                    where not opcdefault or indoption[n] <> indoption[0])
  order by indisprimary desc, indexrelid limit 1
)
select format('%s/%s/%s ', attnum, atttypid, indcollation[n]),
       case when indcollation[n] <> attcollation then ' collate ' || indcollation[n]::regcollation end,
       -- For another type, `>` might not be the operator that ORDER BY uses.
       t.typtype = 'e' or coalesce(base.typnamespace, t.typnamespace) = 'pg_catalog'::regnamespace
from chosen
cross join generate_series(0, indnkeyatts - 1) n
join pg_attribute on attrelid = indrelid and attnum = indkey[n]
join pg_type t on t.oid = atttypid
left join pg_type base on base.oid = t.typbasetype
order by n
