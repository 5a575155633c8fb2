-- How an origin finds what no event told it of, without describing everything.
--
-- Each catalog row bears the id of the transaction that wrote it. A definition's stamp is a sum over the rows that it
-- is made of, and changes with any of them. Its spelling is a sum over what other definitions can spell of it.

create function fanlog.ddl_stamps() returns table (key text, stamp text, spelling text) language sql stable as $$
  with heads(class, id, written, spelling) as (
    select tableoid, oid, xmin, nspname::text from pg_namespace where nspname !~ '^pg_'
    union all select tableoid, oid, xmin, relnamespace::text || relname from pg_class
              where oid >= 16384 and relkind in ('r', 'p', 'S', 'v', 'm')
                and (relpersistence = 'p' or (relpersistence, relkind) = ('u', 'S'))
    union all select tableoid, oid, xmin, typnamespace::text || typname from pg_type t
              where oid >= 16384 and typarray <> 0
                and (typrelid = 0 or (select relkind from pg_class where oid = t.typrelid) = 'c')
    union all select tableoid, oid, xmin, pronamespace::text || proname from pg_proc where oid >= 16384
    union all select tableoid, oid, xmin, extnamespace::text from pg_extension
    union all select tableoid, oid, xmin, collnamespace::text || collname from pg_collation where oid >= 16384
    union all select tableoid, oid, xmin, oprnamespace::text from pg_operator where oid >= 16384
    union all select tableoid, oid, xmin, opfnamespace::text || opfname from pg_opfamily where oid >= 16384
    union all select tableoid, oid, xmin, dictnamespace::text || dictname from pg_ts_dict where oid >= 16384
    union all select tableoid, oid, xmin, cfgnamespace::text || cfgname from pg_ts_config where oid >= 16384
    union all select tableoid, oid, xmin, '' from pg_cast where oid >= 16384),
  relation_parts(id, part, written, spelling) as (
    select attrelid, attnum::oid, xmin, attname || atttypid::text from pg_attribute where attrelid >= 16384 and attnum > 0
    union all select indrelid, indexrelid, xmin, null from pg_index where indrelid >= 16384
    union all select indrelid, relam, c.xmin, null from pg_index join pg_class c on c.oid = indexrelid where indrelid >= 16384
    union all select indrelid, inhparent, h.xmin, null from pg_index join pg_inherits h on inhrelid = indexrelid
    union all select conrelid, oid, xmin, null from pg_constraint where conrelid >= 16384
    union all select adrelid, oid, xmin, null from pg_attrdef
    union all select tgrelid, oid, xmin, null from pg_trigger where not tgisinternal
    union all select polrelid, oid, xmin, null from pg_policy
    union all select ev_class, oid, xmin, null from pg_rewrite where ev_class >= 16384
    union all select stxrelid, oid, xmin, null from pg_statistic_ext
    union all select inhrelid, inhparent, xmin, null from pg_inherits
    union all select seqrelid, 0, xmin, null from pg_sequence
    union all select prrelid, oid, xmin, null from pg_publication_rel
    union all select objid, refobjid, d.xmin, null from pg_sequence join pg_depend d
              on classid = 'pg_class'::regclass and objid = seqrelid and refobjsubid > 0),
  parts(class, id, part, written, spelling) as (
    select 'pg_class'::regclass::oid, * from relation_parts
    union all select 'pg_type'::regclass, reltype, attnum::oid, a.xmin, attname || atttypid::text
              from pg_class c join pg_attribute a on attrelid = c.oid where relkind = 'c'
    union all select 'pg_type'::regclass, enumtypid, oid, xmin, enumlabel from pg_enum
    union all select 'pg_type'::regclass, contypid, oid, xmin, null from pg_constraint where contypid >= 16384
    union all select classid, objid, refobjid, xmin, null from pg_depend
              where refclassid = 'pg_extension'::regclass and deptype = 'e'
    union all select refclassid, refobjid, p.oid, p.xmin, null
              from pg_depend join pg_proc p on (p.tableoid, p.oid) = (classid, objid)
              where refclassid = 'pg_extension'::regclass and deptype = 'e'
    union all select 'pg_opfamily'::regclass, opcfamily, oid, xmin, opcnamespace::text || opcname from pg_opclass
              where opcfamily >= 16384
    union all select 'pg_opfamily'::regclass, amopfamily, oid, xmin, null from pg_amop where amopfamily >= 16384
    union all select 'pg_opfamily'::regclass, amprocfamily, oid, xmin, null from pg_amproc where amprocfamily >= 16384
    union all select 'pg_ts_config'::regclass, mapcfg, maptokentype::oid, xmin, null from pg_ts_config_map where mapcfg >= 16384
    -- The comments on parts, such as indexes and constraints, and then those on whole objects and their columns.
    union all select fanlog.ddl_class_of(home), fanlog.ddl_oid_of(home), objoid, written, null
              from (select fanlog.ddl_home(classoid, objoid) home, objoid, xmin written from pg_description
                    where objoid >= 16384
                      and (classoid = any ('{pg_constraint,pg_trigger,pg_policy,pg_rewrite,pg_statistic_ext,pg_opclass}'::regclass[])
                           or (classoid, objoid) in (select tableoid, oid from pg_class where relkind in ('i', 'I', 'c')))
                    offset 0) comments
    union all select classoid, objoid, objsubid::oid, xmin, null from pg_description where objoid >= 16384 or objoid = 2200)
  select fanlog.ddl_key(class, id), sum(hashtextextended(written::text, part::int8))::text,
         sum(hashtextextended(spelling collate "C", part::int8))::text
  from (select class, id, 0::oid, written, spelling collate "C", true from heads
        union all select *, false from parts) all_rows(class, id, part, written, spelling, is_head)
  group by class, id having bool_or(is_head)
  -- These are no definitions. Any definition may spell a role, and any table may be in a publication.
  union all select 'role:' || oid::text, rolname::text, '' from pg_roles
  union all select 'publication:' || oid::text, concat_ws(' ', xmin, fanlog.ddl_whole_schemas(oid)), '' from pg_publication
$$;

-- What tells whether a table's rows changed unseen between two readings: a rewrite gives it another file and writes
-- some column's row of the catalog, and a publication that left it out for a while lists it anew.
create function fanlog.ddl_table_stamps(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_build_object(
      'file', relfilenode::int8, 'width', relnatts,
      'columns', (select coalesce(jsonb_object_agg(attnum, xmin::text), '{}') from pg_attribute
                  where attrelid = id and attnum > 0 and not attisdropped),
      'links', array(select xmin::text from pg_inherits where inhrelid = id order by inhseqno),
      'constraints', (select coalesce(jsonb_object_agg(conname, oid::int8), '{}') from pg_constraint
                      where conrelid = id and contype in ('p', 'u', 'x')),
      'listings', (select coalesce(jsonb_object_agg(pubname, r.oid::int8), '{}')
                   from pg_publication_rel r join pg_publication p on p.oid = prpubid
                   where prrelid = id and starts_with(pubname, 'fanlog_')))
    from pg_class where oid = id);
end $$;

-- These stamps show that a type was altered, even if it was then altered back. A new label changes none of them.
create function fanlog.ddl_type_stamps(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_object_agg(part, written::text)
    from (select 'type', xmin from pg_type where oid = id
          union all select oid::text, xmin from pg_enum where enumtypid = id
          union all select 'attributes', c.xmin from pg_class c where oid = (select typrelid from pg_type where oid = id)
          union all select attnum::text, xmin from pg_attribute
                    where attrelid = (select typrelid from pg_type where oid = id) and attnum > 0) parts(part, written));
end $$;

-- Describes `keys`, and what spells any of `respelt`. The body is null for what is gone or not replicated. What DDL
-- has locked, or changes while it is being spelt, is not read.
create function fanlog.ddl_read(keys text[], respelt text[]) returns table (key text, body jsonb, is_read boolean)
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
  for key in select unnest(keys)
             union select unnest(fanlog.ddl_dependents(fanlog.ddl_class_of(k), fanlog.ddl_oid_of(k))) from unnest(respelt) k
  loop
    begin
      body := case when fanlog.ddl_home(fanlog.ddl_class_of(key), fanlog.ddl_oid_of(key)) = key then fanlog.ddl_describe(key) end;
      if body ->> 'kind' = 'table' then
        body := body || jsonb_build_object('polled', fanlog.ddl_table_stamps(fanlog.ddl_oid_of(key)));
      elsif starts_with(key, 'pg_type:') then
        body := body || jsonb_build_object('polled', fanlog.ddl_type_stamps(fanlog.ddl_oid_of(key)));
      end if;
      is_read := true;
    exception when lock_not_available or internal_error or undefined_table or undefined_object or undefined_column then
      body := to_jsonb(sqlerrm);
      is_read := false;
    end;
    return next;
  end loop;
end $$;

-- Changes when values of these types get another text, or other values become possible in them or in the table, as
-- after a function in a check is replaced.
create function fanlog.ddl_type_stamp(relation oid, types oid[]) returns text language sql stable as $$
  with recursive parts(id) as (
    (select unnest(types)
     union all
     select used.refobjid from pg_depend part
     join pg_depend used on (used.classid, used.objid, used.refclassid) = (part.classid, part.objid, 'pg_type'::regclass)
     where part.refclassid = 'pg_class'::regclass and part.refobjid = relation)
    union
    select part from parts join pg_type t on t.oid = id, unnest(
      array[typbasetype, typelem]
      || array(select atttypid from pg_attribute where attrelid = typrelid and attnum > 0)
      || array(select rngsubtype from pg_range where id in (rngtypid, rngmultitypid))) part
    where part >= 16384)
  select md5(concat(
    (select string_agg(concat(fanlog.ddl_type_stamps(id), array(select oid from pg_constraint where contypid = id order by oid)),
                       '' order by id) from parts),
    array(select p.xmin::text
          from (select 'pg_class'::regclass, relation union all select 'pg_type'::regclass, id from parts) hosts(class, id)
          join pg_depend part on (part.refclassid, part.refobjid) = (class, id)
          join pg_depend call on (call.classid, call.objid, call.refclassid) = (part.classid, part.objid, 'pg_proc'::regclass)
          join pg_proc p on p.oid = call.refobjid order by p.oid)))
$$;

-- Returns false if DDL holds the table's lock for longer than a moment. Waiting for this lock holds up nobody.
create function fanlog.ddl_await_ddl(id oid) returns boolean language plpgsql set lock_timeout = '2s' as $$
begin
  perform pg_relation_size(id);
  return true;
exception when lock_not_available then
  return false;
end $$;
