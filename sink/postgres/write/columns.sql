-- The columns of table $1, each with the type beneath its domains.
with recursive layer (number, type, modifier) as (
  select attnum, atttypid, atttypmod from pg_attribute where attrelid = $1::regclass and attnum > 0 and not attisdropped
  union all
  select number, typbasetype, typtypmod from layer join pg_type on oid = type where typtype = 'd'
)
select a.attnum,
       a.attname,
       format_type(t.oid, -1),
       format_type(t.oid, layer.modifier),
       t.typarray <> 0,
       case when t.typarray <> 0 then t.typdelim else ',' end,
       a.attidentity = 'a',
       a.attgenerated <> '',
       t.oid = any ('{int2,int4,int8}'::regtype[]),
       t.typtype = 'e'
         or t.oid = any ('{bool,int2,int4,int8,oid,uuid,date,time,timestamp,timestamptz,bytea,text,varchar}'::regtype[]),
       t.oid = any ('{int2,int4,int8,numeric,uuid,date,timestamp,timestamptz,text,varchar,bpchar}'::regtype[]),
       format_type(a.atttypid, a.atttypmod),
       t.oid,
       t.oid not in ('varchar'::regtype, 'xml'::regtype)
         and exists (select from pg_cast where castsource = 'varchar'::regtype and casttarget = t.oid and castmethod <> 'i'
                                           and (castmethod = 'f' or t.typcategory <> 'S'))
from layer
join pg_type t on t.oid = layer.type and t.typtype <> 'd'
join pg_attribute a on a.attrelid = $1::regclass and a.attnum = layer.number
order by a.attnum
