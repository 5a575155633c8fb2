-- A definition's key is "catalog:oid". Indexes, constraints, defaults, triggers, policies, rules and statistics objects
-- belong to their table's, operator classes to their family's, and an extension's functions to the extension's.

create function fanlog.ddl_key(class oid, id oid) returns text language sql stable
as $$ select class::regclass::text || ':' || id::text $$;

-- The key of the definition that an object belongs to. Null for kinds that Fanlog does not describe.
create function fanlog.ddl_home(class oid, id oid) returns text language plpgsql stable strict as $$
declare
  whole record;
begin
  case class::regclass::text
  when 'pg_class' then
    return (select case c.relkind
                   when 'c' then fanlog.ddl_key('pg_type'::regclass, c.reltype)
                   when 't' then null
                   else fanlog.ddl_key(class, coalesce((select indrelid from pg_index where indexrelid = id), id)) end
            from pg_class c where c.oid = id limit 1);
  when 'pg_type', 'pg_proc', 'pg_cast' then
    select refclassid, refobjid into whole from pg_depend
    where classid = class and objid = id and (deptype = 'i' or (deptype = 'e' and class = 'pg_proc'::regclass)) limit 1;
    return case when found then fanlog.ddl_home(whole.refclassid, whole.refobjid) else fanlog.ddl_key(class, id) end;
  when 'pg_namespace', 'pg_extension', 'pg_collation', 'pg_operator', 'pg_opfamily', 'pg_ts_dict', 'pg_ts_config' then
    return fanlog.ddl_key(class, id);
  when 'pg_constraint' then
    return (select case when conrelid <> 0 then 'pg_class:' || conrelid::text else 'pg_type:' || contypid::text end
            from pg_constraint where oid = id limit 1);
  when 'pg_attrdef' then return (select 'pg_class:' || adrelid::text from pg_attrdef where oid = id limit 1);
  when 'pg_trigger' then return (select 'pg_class:' || tgrelid::text from pg_trigger where oid = id limit 1);
  when 'pg_policy' then return (select 'pg_class:' || polrelid::text from pg_policy where oid = id limit 1);
  when 'pg_rewrite' then return (select 'pg_class:' || ev_class::text from pg_rewrite where oid = id limit 1);
  when 'pg_statistic_ext' then return (select 'pg_class:' || stxrelid::text from pg_statistic_ext where oid = id limit 1);
  when 'pg_opclass' then return (select 'pg_opfamily:' || opcfamily::text from pg_opclass where oid = id limit 1);
  when 'pg_amop' then return (select 'pg_opfamily:' || amopfamily::text from pg_amop where oid = id limit 1);
  when 'pg_amproc' then return (select 'pg_opfamily:' || amprocfamily::text from pg_amproc where oid = id limit 1);
  else return null;
  end case;
end $$;

create function fanlog.ddl_class_of(key text) returns oid language sql stable
as $$ select split_part(key, ':', 1)::regclass::oid $$;

create function fanlog.ddl_oid_of(key text) returns oid language sql stable
as $$ select split_part(key, ':', 2)::oid $$;

create function fanlog.ddl_extension_of(class oid, id oid) returns text language plpgsql stable strict as $$
begin
  return (select 'pg_extension:' || refobjid::text from pg_depend
          where classid = class and objid = id and deptype = 'e' limit 1);
end $$;

-- The need for an operator family or a text search object is spelled "key of its schema/key". A sink of 0.1.0, whose
-- user creates these by hand, reads only the schema, and so keeps the indexes and columns that have the need.
create function fanlog.ddl_need_in_schema(key text) returns text language plpgsql stable as $$
declare
  id oid := fanlog.ddl_oid_of(key);
  namespace oid := case split_part(key, ':', 1)
                   when 'pg_opfamily' then (select opfnamespace from pg_opfamily where oid = id)
                   when 'pg_ts_dict' then (select dictnamespace from pg_ts_dict where oid = id)
                   else (select cfgnamespace from pg_ts_config where oid = id) end;
begin
  if id < 16384 or fanlog.ddl_head(namespace, '', 0, null) is null then return null; end if;
  return coalesce(fanlog.ddl_extension_of(fanlog.ddl_class_of(key), id),
                  fanlog.ddl_extension_of('pg_namespace'::regclass, namespace) || '/' || key,
                  format('pg_namespace:%s/%s', namespace, key));
end $$;

-- What an object or one of its columns cannot exist without: keys, and "key.attnum" for columns. `host` is the
-- table that is being described, if any, which spares the lookups for the most common need.
create function fanlog.ddl_needs(class oid, id oid, part int default 0, host oid default 0) returns jsonb
language plpgsql stable as $$
declare
  needs text[] := '{}';
  needed record;
  home text;
begin
  if id is null then return '[]'; end if;
  for needed in
    select refclassid, refobjid, refobjsubid from pg_depend
    where classid = class and objid = id and objsubid = part and deptype in ('n', 'a', 'i') and refobjid >= 16384
  loop
    if needed.refobjid = host and needed.refclassid = 'pg_class'::regclass then
      needs := needs || concat('pg_class:', host, '.' || nullif(needed.refobjsubid, 0)::text);
      continue;
    end if;
    home := fanlog.ddl_home(needed.refclassid, needed.refobjid);
    if home ^@ 'pg_opfamily:' or home ^@ 'pg_ts_' then
      needs := needs || coalesce(fanlog.ddl_extension_of(needed.refclassid, needed.refobjid),
                                 fanlog.ddl_need_in_schema(home));
      continue;
    end if;
    needs := needs || coalesce(
      fanlog.ddl_extension_of(coalesce(fanlog.ddl_class_of(home), needed.refclassid),
                              coalesce(fanlog.ddl_oid_of(home), needed.refobjid)),
      home || case when needed.refobjsubid > 0 then '.' || needed.refobjsubid::text else '' end);
  end loop;
  if cardinality(needs) < 2 then return to_jsonb(array_remove(needs, null)); end if;
  return to_jsonb(array(select distinct need collate "C" from unnest(needs) need where need is not null order by 1));
end $$;

-- The definitions that spell an object's name, or hold values of it at any depth.
create function fanlog.ddl_dependents(class oid, id oid) returns text[] language plpgsql stable as $$
begin
  return array(
    with recursive walk(classid, objid, spreads) as (
      select class, id, true
      union
      select next.* from walk
      cross join lateral (
        select d.*, (select c from pg_class c where d.classid = 'pg_class'::regclass and c.oid = d.objid limit 1) relation
        from pg_depend d where d.refclassid = walk.classid and d.refobjid = walk.objid offset 0) d
      cross join lateral (
        select d.classid, d.objid,
               walk.classid in ('pg_namespace'::regclass, 'pg_extension'::regclass)
               or d.classid in ('pg_type'::regclass, 'pg_opclass'::regclass) or (d.relation).relkind is not distinct from 'S'
        union all
        select 'pg_type'::regclass::oid, (d.relation).reltype, true
        where walk.classid = 'pg_type'::regclass and (d.relation).reltype <> 0) next
      where walk.spreads)
    select distinct home from walk, fanlog.ddl_home(classid, objid) home where home is not null);
end $$;

create function fanlog.ddl_owned_sequences(id oid) returns text[] language plpgsql stable as $$
begin
  return array(select 'pg_class:' || objid::text from pg_depend
               where refclassid = 'pg_class'::regclass and refobjid = id and refobjsubid > 0
                 and classid = 'pg_class'::regclass and deptype in ('a', 'i')
                 and exists (select from pg_sequence where seqrelid = objid offset 0));
end $$;

create function fanlog.ddl_children(id oid) returns oid[] language plpgsql stable as $$
begin
  return array(select inhrelid from pg_inherits where inhparent = id);
end $$;

create function fanlog.ddl_descendants(ids oid[]) returns oid[] language plpgsql stable as $$
begin
  return array(with recursive tree(id) as (
                 select unnest(ids) union select unnest(fanlog.ddl_children(id)) from tree)
               select id from tree);
end $$;

create function fanlog.ddl_ancestors(ids oid[]) returns oid[] language plpgsql stable as $$
begin
  return array(with recursive tree(id) as (
                 select unnest(ids)
                 union select unnest(array(select inhparent from pg_inherits where inhrelid = id)) from tree)
               select id from tree);
end $$;

-- The tables with a foreign key to a partitioned table among `ids` or above them.
create function fanlog.ddl_referrers(ids oid[]) returns oid[] language plpgsql stable as $$
begin
  return array(
    select distinct k.conrelid from unnest(fanlog.ddl_ancestors(ids)) id
    cross join lateral (select objid from pg_depend
                        where refclassid = 'pg_class'::regclass and refobjid = id and classid = 'pg_constraint'::regclass
                          and exists (select from pg_partitioned_table where partrelid = id) offset 0) d
    cross join lateral (select conrelid from pg_constraint where oid = d.objid and confrelid = id offset 0) k);
end $$;

-- The relations that this transaction has locked for more than reading or writing rows.
create function fanlog.ddl_locked() returns oid[] language plpgsql as $$
begin
  return array(select distinct relation from pg_locks
               where pid = pg_backend_pid() and locktype = 'relation' and relation >= 16384
                 and mode not in ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock'));
end $$;
