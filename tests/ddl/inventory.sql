with space as (
  select oid from pg_namespace where nspname !~ '^(pg_|information_schema$|fanlog$)'
), member as (
  select objid from pg_depend where deptype = 'e'
), relation as (
  select * from pg_class
  where relnamespace in (table space) and relpersistence = 'p' and oid not in (table member)
), kind as (
  select * from pg_type where typnamespace in (table space) and typtype in ('e', 'd', 'r') and oid not in (table member)
), routine as (
  select * from pg_proc where pronamespace in (table space) and oid not in (table member)
), line(words) as (
  select 'schema ' || oid::regnamespace from space
  union all select format('extension %s %s', extname, extnamespace::regnamespace) from pg_extension
  union all select format('relation %s %s %s %s %s %s', oid::regclass, relkind, case when relkind in ('r', 'v') then reloptions end,
                          pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid), pg_get_viewdef(oid)) from relation
  union all select format('parent %s %s %s', inhrelid::regclass, inhseqno, inhparent::regclass)
            from pg_inherits where inhrelid in (select oid from relation)
  union all select format('column %s %I %s %s %s %s %s %s %s', attrelid::regclass, attname, format_type(atttypid, atttypmod),
                          attcollation::regcollation, attnotnull, attidentity, attgenerated, attstorage, pg_get_expr(adbin, adrelid))
            from pg_attribute left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
            where attrelid in (select oid from relation where relkind not in ('i', 'I')) and attnum > 0 and not attisdropped
  union all select format('%s %s', pg_get_indexdef(indexrelid), indisvalid)
            from pg_index where indrelid in (select oid from relation)
  union all select format('constraint %s %s %s %s', conrelid::regclass, contypid::regtype,
                          conname, pg_get_constraintdef(oid))
            from pg_constraint where contype <> 'n'
              and (conrelid in (select oid from relation) or contypid in (select oid from kind))
  union all select format('%s %s', pg_get_triggerdef(oid), tgenabled) from pg_trigger
            where not tgisinternal and tgrelid in (select oid from relation)
  union all select format('sequence %s %s %s', seqrelid::regclass, to_jsonb(s) - 'seqrelid',
                          (select pg_describe_object(refclassid, refobjid, refobjsubid) from pg_depend
                           where objid = seqrelid and refobjsubid > 0 and refobjid in (select oid from relation)))
            from pg_sequence s where seqrelid in (select oid from relation)
  union all select format('type %s %s %s %s %s', oid::regtype, format_type(typbasetype, typtypmod), typnotnull,
                          pg_get_expr(typdefaultbin, 0),
                          array(select enumlabel from pg_enum where enumtypid = kind.oid order by enumsortorder)) from kind
  union all select format('routine %s %s', oid::regprocedure, case when prokind <> 'a' then
                          regexp_replace(pg_get_functiondef(oid), ' SET search_path TO [^\n]*''pg_temp''\n', '') end)
            from routine
  union all select 'operator ' || oid::regoperator from pg_operator
            where oprnamespace in (table space) and oid not in (table member)
  union all select 'collation ' || oid::regcollation from pg_collation where collnamespace in (table space)
  union all select format('cast %s %s', castsource::regtype, casttarget::regtype) from pg_cast
            where oid >= 16384 and oid not in (table member)
  union all select format('rights %s %s %s', what, owner::regrole, array(select item::text from unnest(acl) item order by 1))
            from (select format('%s %s %s', oid::regclass, relrowsecurity, relforcerowsecurity), relowner,
                         coalesce(relacl, acldefault(case relkind when 'S' then 's' else 'r' end::"char", relowner)) from relation
                  union all select format('%s %s', attrelid::regclass, attname), 0, attacl from pg_attribute
                            where cardinality(attacl) > 0 and attrelid in (select oid from relation)
                  union all select oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner)) from routine
                  union all select oid::regtype::text, typowner, coalesce(typacl, acldefault('T', typowner)) from kind
                  union all select nspname::text, nspowner, coalesce(nspacl, acldefault('n', nspowner)) from pg_namespace
                            where oid in (table space)) rights(what, owner, acl)
            where $1
  union all select 'policy ' || p::text from pg_policies p where $1
)
select string_agg(replace(words, E'\n', ' '), E'\n' order by words) from line
