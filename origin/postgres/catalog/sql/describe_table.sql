-- A table's definition. Columns of catalogs that some supported version lacks are read through to_jsonb.

create function fanlog.ddl_grants(acl aclitem[], owner oid) returns jsonb language plpgsql stable strict as $$
begin
  if cardinality(acl) = 0 then return null; end if;
  return (select jsonb_agg(jsonb_build_object('to', case when grantee = 0 then '' else pg_get_userbyid(grantee) end,
                                              'what', privilege_type, 'onward', is_grantable)
                           order by grantee, privilege_type)
          from aclexplode(acl) where grantee <> owner);
end $$;

create function fanlog.ddl_base_type(id oid) returns oid language plpgsql stable as $$
begin
  return coalesce((select fanlog.ddl_base_type(typbasetype) from pg_type where oid = id and typtype = 'd'), id);
end $$;

-- The facts that decide how a type's stored values read as text. Values keep their text while none is taken away.
create function fanlog.ddl_text_facts(id oid) returns text[] language plpgsql stable as $$
declare
  t pg_type;
begin
  select * into t from pg_type where oid = id;
  return case
    when id in ('text'::regtype, 'varchar'::regtype) then array['text']
    when t.typtype = 'd' then fanlog.ddl_text_facts(t.typbasetype)
    when t.typtype = 'e' then
      array(select format('%s=%s', oid, enumlabel) from pg_enum where enumtypid = id order by oid)
    when t.typtype = 'r' then (select fanlog.ddl_text_facts(rngsubtype) from pg_range where rngtypid = id)
    when t.typtype = 'm' then (select fanlog.ddl_text_facts(rngsubtype) from pg_range where rngmultitypid = id)
    when t.typtype = 'c' then
      array(select format('%s(%s)', id, string_agg(attnum::text, ',' order by attnum))
            from pg_attribute where attrelid = t.typrelid and attnum > 0 and not attisdropped)
      || array(select fact from pg_attribute, unnest(fanlog.ddl_text_facts(atttypid)) fact
               where attrelid = t.typrelid and attnum > 0 and not attisdropped order by attnum, fact collate "C")
    when t.typelem <> 0 and t.typlen = -1 then fanlog.ddl_text_facts(t.typelem)
    else array[t.typoutput::oid::text] end;
end $$;

create function fanlog.ddl_text_order(id oid) returns text language plpgsql stable as $$
declare
  provider "char" := 'c';
  locale text;
  is_exact boolean := true;
begin
  if id <> 'pg_catalog."default"'::regcollation then
    select collprovider, collcollate, collisdeterministic into provider, locale, is_exact from pg_collation where oid = id;
  elsif current_setting('server_version_num')::int >= 150000 then
    select datlocprovider, datcollate into provider, locale from pg_database where datname = current_database();
  else
    select datcollate into locale from pg_database where datname = current_database();
  end if;
  return case
    when not is_exact then 'opaque'
    when getdatabaseencoding() not in ('UTF8', 'LATIN1', 'SQL_ASCII') then 'collated'
    when provider = 'b' or (provider = 'c' and locale in ('C', 'POSIX')) then 'bytewise'
    else 'collated' end;
end $$;

-- What a column's description says of a type that is not one of PostgreSQL's own base types.
create function fanlog.ddl_column_type(id oid) returns jsonb language plpgsql stable as $$
begin
  return (select jsonb_build_object(
            'base', typname, 'builtin', oid < 10000, 'text_facts', fanlog.ddl_text_facts(id),
            'labels', case when typtype = 'e'
                      then array(select enumlabel from pg_enum where enumtypid = base.oid order by enumsortorder) end)
          from pg_type base where oid = fanlog.ddl_base_type(id));
end $$;

create function fanlog.ddl_has_unproven_not_null(id oid, number int2) returns boolean language plpgsql stable as $$
begin
  if current_setting('server_version_num')::int < 180000 then return false; end if;
  return exists (select from pg_constraint where conrelid = id and contype = 'n' and not convalidated and conkey[1] = number);
end $$;

create function fanlog.ddl_default(id oid, number int2) returns jsonb language plpgsql stable as $$
begin
  return (select jsonb_build_object('text', pg_get_expr(adbin, id), 'id', md5(adbin::text),
                                    'needs', fanlog.ddl_needs('pg_attrdef'::regclass, oid, 0, id))
          from pg_attrdef where adrelid = id and adnum = number);
end $$;

-- This also describes the attributes of a composite type and the columns of a view.
-- It runs in the application's statements, where
-- starting a query costs more than running it. So it is a loop over a small one, and the usual column needs no other.
create function fanlog.ddl_columns(id oid, owner oid, just int2[] default null) returns jsonb language plpgsql stable as $$
declare
  a record;
  body jsonb;
  bodies jsonb[];
  default_order text;
begin
  for a in
    select attnum, attname, atttypid, atttypmod, attcollation, attnotnull, atthasdef, atthasmissing, attidentity, attgenerated,
           attstorage, attcompression, attacl, case when atthasmissing then array_to_string(attmissingval, '') end missing,
           t.typname, t.typcollation, t.typstorage, t.typoutput::oid,
           t.oid < 10000 and t.typtype = 'b' and t.typelem = 0 is_plain,
           exists (select from pg_depend where classid = 'pg_class'::regclass and objid = id and objsubid = attnum offset 0)
             has_needs
    from pg_attribute a cross join lateral (select * from pg_type where oid = atttypid offset 0) t
    where attrelid = id and attnum > 0 and not attisdropped and (just is null or attnum = any (just)) order by attnum
  loop
    body := jsonb_build_object(
      'id', a.attnum, 'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod),
      'type_id', concat_ws(' ', a.atttypid, a.atttypmod, a.attcollation), 'base', a.typname, 'builtin', true,
      'text_facts', array[case when a.atttypid in ('text'::regtype, 'varchar'::regtype) then 'text' else a.typoutput::text end],
      'not_null', a.attnotnull and not fanlog.ddl_has_unproven_not_null(id, a.attnum), 'needs', '[]'::jsonb);
    if not a.is_plain then body := body || fanlog.ddl_column_type(a.atttypid); end if;
    if a.attcollation = 'pg_catalog."default"'::regcollation then
      default_order := coalesce(default_order, fanlog.ddl_text_order(a.attcollation));
      body := body || jsonb_build_object('order', default_order);
    elsif a.attcollation <> 0 then
      body := body || jsonb_build_object('order', fanlog.ddl_text_order(a.attcollation));
    end if;
    if a.attcollation <> 0 and getdatabaseencoding() = 'SQL_ASCII' then body := body || '{"byte_characters": true}'; end if;
    if a.atthasdef then body := body || jsonb_build_object('default', fanlog.ddl_default(id, a.attnum)); end if;
    if a.has_needs or a.atthasmissing or a.attidentity <> '' or a.attgenerated <> '' or a.attcollation <> a.typcollation
       or a.attstorage <> a.typstorage or a.attcompression <> '' or a.attacl is not null then
      body := body || jsonb_build_object(
        'collation', case when a.attcollation <> a.typcollation then a.attcollation::regcollation::text end,
        'identity', nullif(a.attidentity::text, ''), 'generated', nullif(a.attgenerated::text, ''), 'missing', a.missing,
        'storage', nullif(a.attstorage, a.typstorage)::text, 'compression', nullif(a.attcompression::text, ''),
        'grants', fanlog.ddl_grants(a.attacl, owner),
        'needs', case when a.has_needs then fanlog.ddl_needs('pg_class'::regclass, id, a.attnum) else '[]' end);
    end if;
    if a.attidentity <> '' then
      body := body || jsonb_build_object('sequence', (
        select 'pg_class:' || objid::text from pg_depend
        where refclassid = 'pg_class'::regclass and refobjid = id and refobjsubid = a.attnum
          and classid = 'pg_class'::regclass and deptype = 'i' limit 1));
    end if;
    bodies := bodies || body;
  end loop;
  return to_jsonb(bodies);
end $$;

-- Indexes are described with the primary keys, unique constraints and exclusion constraints that they serve.
create function fanlog.ddl_indexes(id oid, just oid[] default null) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', i.indexrelid::int8, 'name', c.relname, 'unique', i.indisunique, 'immediate', i.indimmediate,
      'constraint', pg_get_constraintdef(k.oid),
      'text', substr(pg_get_indexdef(i.indexrelid),
                     length(format('CREATE %sINDEX %I ON %s%s ', case when i.indisunique then 'UNIQUE ' end, c.relname,
                                   case when c.relkind = 'I' then 'ONLY ' end, id::regclass)) + 1),
      'columns', case when i.indexprs is null and i.indpred is null and i.indisvalid
                           and (i.indisunique or c.relam = (select oid from pg_am where amname = 'btree'))
                 then (i.indkey::int2[])[0:i.indnkeyatts - 1] end,
      'parent', (select inhparent::int8 from pg_inherits where inhrelid = i.indexrelid),
      'needs', fanlog.ddl_needs('pg_class'::regclass, i.indexrelid, 0, id)
               || fanlog.ddl_needs('pg_constraint'::regclass, k.oid, 0, id))
      order by i.indexrelid)
    from pg_index i
    cross join lateral (select * from pg_class where oid = i.indexrelid offset 0) c
    left join pg_constraint k on k.conrelid = id and k.conindid = i.indexrelid and k.contype in ('p', 'u', 'x')
    where i.indrelid = id and (just is null or i.indexrelid = any (just)) and (i.indisvalid or c.relkind = 'I'));
end $$;

-- Checks and foreign keys, without the copies that a foreign key has for each partition that it refers to.
create function fanlog.ddl_constraints(relation oid, domain_type oid, just oid[] default null) returns jsonb
language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', k.oid::int8, 'name', k.conname, 'text', pg_get_constraintdef(k.oid), 'valid', k.convalidated,
      'references', 'pg_class:' || nullif(k.confrelid, 0)::text, 'inherited', k.conparentid <> 0,
      'own_columns', case when k.contype = 'f' then k.conkey end, 'referenced_columns', k.confkey,
      'timing', case when k.condeferred then 'DEFERRABLE INITIALLY DEFERRED'
                     when k.condeferrable then 'DEFERRABLE INITIALLY IMMEDIATE' else 'NOT DEFERRABLE' end,
      'needs', fanlog.ddl_needs('pg_constraint'::regclass, k.oid, 0, relation)) order by k.oid)
    from pg_constraint k
    where k.conrelid = relation and k.contypid = domain_type and k.contype in ('c', 'f')
      and (just is null or k.oid = any (just))
      and (select p.conrelid from pg_constraint p where p.oid = k.conparentid) is distinct from relation);
end $$;

-- The foreign keys that PostgreSQL made for partitions, on either side. Only their names are news to a target.
create function fanlog.ddl_derived_keys(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object('name', conname, 'references', 'pg_class:' || confrelid::text,
                                        'text', split_part(pg_get_constraintdef(oid), ' REFERENCES ', 1)) order by oid)
    from pg_constraint where conrelid = id and contype = 'f' and conparentid <> 0);
end $$;

create function fanlog.ddl_triggers(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', oid::int8, 'name', tgname, 'text', pg_get_triggerdef(oid), 'enabled', tgenabled::text,
      'inherited', tgparentid <> 0, 'needs', fanlog.ddl_needs('pg_trigger'::regclass, oid)) order by oid)
    from pg_trigger where tgrelid = id and not tgisinternal
      -- These are a sink's, if this database is a writable copy too.
      and tgname !~ '^.?_fanlog_');
end $$;

create function fanlog.ddl_policies(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', oid::int8, 'name', polname, 'permissive', polpermissive,
      'command', case polcmd when 'r' then 'SELECT' when 'a' then 'INSERT' when 'w' then 'UPDATE'
                             when 'd' then 'DELETE' else 'ALL' end,
      'roles', array(select case when r = 0 then '' else pg_get_userbyid(r) end from unnest(polroles) r),
      'text', concat(' USING (' || pg_get_expr(polqual, id) || ')',
                     ' WITH CHECK (' || pg_get_expr(polwithcheck, id) || ')'),
      'needs', fanlog.ddl_needs('pg_policy'::regclass, oid)) order by oid)
    from pg_policy where polrelid = id);
end $$;

create function fanlog.ddl_table(c pg_class) returns jsonb language plpgsql stable as $$
begin
  return jsonb_build_object(
    'kind', 'table', 'id', c.oid::int8, 'options', c.reloptions,
    'columns', fanlog.ddl_columns(c.oid, c.relowner),
    'indexes', fanlog.ddl_indexes(c.oid),
    'constraints', fanlog.ddl_constraints(c.oid, 0),
    'derived_keys', fanlog.ddl_derived_keys(c.oid),
    'triggers', case when c.relhastriggers then fanlog.ddl_triggers(c.oid) end,
    'policies', fanlog.ddl_policies(c.oid),
    'row_security', c.relrowsecurity, 'forced_row_security', c.relforcerowsecurity,
    'logs_old_rows', c.relreplident = 'f',
    'key', case when c.relreplident = 'f' or c.relkind = 'p' then fanlog.ddl_best_key(c.oid)
                else fanlog.ddl_identity_index(c.oid, c.relreplident) end::int8,
    'parents', array(select inhparent::int8 from pg_inherits where inhrelid = c.oid order by inhseqno),
    'bound', pg_get_expr(c.relpartbound, c.oid),
    'partitioning', case when c.relkind = 'p' then pg_get_partkeydef(c.oid) end,
    'partitioning_columns', array(select objsubid from pg_depend
                                  where classid = 'pg_class'::regclass and objid = c.oid and objsubid > 0
                                    and deptype = 'i' and refobjid = c.oid order by 1));
end $$;

create function fanlog.ddl_is_replicable(id oid) returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_class where oid = id and id >= 16384 and relkind in ('r', 'p') and relpersistence = 'p'
                   and fanlog.ddl_head(relnamespace, relname, relowner, null) is not null
                   and (fanlog.ddl_extension_of(tableoid, oid) is null or fanlog.ddl_configuration(oid) is not null));
end $$;
