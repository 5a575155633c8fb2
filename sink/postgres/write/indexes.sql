-- A row for each column of each index of table $1, unique indexes first. An expression has the number 0.
select i.indexrelid,
       (i.indisunique or i.indisexclusion) and i.indimmediate,
       i.indisvalid and i.indpred is null and operators.equal is not null,
       i.indkey[n],
       operators.equal,
       operators.at_most,
       operators.at_least,
       case when c.oid is not null then format(' collate %s.%I', c.collnamespace::regnamespace, c.collname) end,
       class.opcdefault and coalesce(c.collisdeterministic, true),
       i.indisexclusion
from pg_index i
cross join generate_series(0, i.indnkeyatts - 1) n
join pg_opclass class on class.oid = i.indclass[n]
left join pg_collation c on c.oid = i.indcollation[n]
cross join lateral (
  -- A key WITHOUT OVERLAPS has a unique GiST index. That has no order, and each of its classes numbers `=` in its own way.
  select min(name) filter (where case when is_btree then strategy = 3 else i.indisunique and symbol = '=' end) as equal,
         min(name) filter (where is_btree and strategy = 2) as at_most,
         min(name) filter (where is_btree and strategy = 4) as at_least
  from (
    select m.amopmethod = (select oid from pg_am where amname = 'btree'), m.amopstrategy, o.oprname,
           format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname)
    from pg_amop m join pg_operator o on o.oid = m.amopopr
    where m.amopfamily = class.opcfamily and m.amoplefttype = class.opcintype and m.amoprighttype = class.opcintype
  ) member (is_btree, strategy, symbol, name)
) operators
where i.indrelid = $1::regclass
order by i.indisunique desc, i.indimmediate desc, i.indexrelid, n
