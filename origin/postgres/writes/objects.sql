-- What a source needs for the `writes` of sinks. Several origins may share these, each under the name of its slot.

-- Which proposals have been decided. Only the origin can read these bytes, and they hold no value of any row.
create table if not exists fanlog.write_ledger (
  origin text collate "C",
  key bytea,
  value bytea not null,
  primary key (origin, key)
) with (fillfactor = 70);
alter table fanlog.write_ledger alter value set storage external;

-- The writes that were refused, and the values that "copy-wins" overwrote. Deleting a row dismisses its write.
create table if not exists fanlog.conflict (
  id bigint generated always as identity primary key,
  origin text collate "C" not null,
  sink text collate "C" not null,
  refused_at timestamptz not null default clock_timestamp(),
  reason text not null,
  detail text not null,
  changes bigint not null
);
create index if not exists conflict_sink on fanlog.conflict (origin, sink, reason);
create table if not exists fanlog.conflict_piece (
  id bigint references fanlog.conflict on delete cascade,
  piece bigint,
  proposal bytea not null,
  primary key (id, piece)
);

drop function if exists fanlog.write_open_table, fanlog.write_columns, fanlog.write_reserve;

-- Locks a table against DDL, and says what writing it brings about. It gives no row if the table is gone.
create function fanlog.write_open_table(id oid)
returns table (name text, fingerprint text, events int, rewrites boolean, cascading int2[], checked int2[])
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  locked text;
begin
  -- The name may pass to another table while the lock is waited for.
  loop
    name := (select format('%s.%I', relnamespace::regnamespace, relname) from pg_class where oid = id);
    if name is null then return; end if;
    exit when name = locked;
    execute format('lock table only %s in %s mode', name,
                   case when has_table_privilege(id, 'update, delete') then 'row exclusive' else 'access share' end);
    locked := name;
  end loop;

  select string_agg(concat_ws(' ', attnum, attname, atttypid, atttypmod, attcollation), ','),
         array_agg(attnum) filter (where (select typtype = 'd' from pg_type where oid = atttypid))
  into fingerprint, checked from pg_attribute where attrelid = id and attnum > 0;
  checked := checked || array(select unnest(conkey) from pg_constraint where conrelid = id and contype = 'c');

  -- In a trigger's type, 1 stands for each row, 2 for BEFORE, 4 for INSERT, 8 for DELETE and 16 for UPDATE.
  events := case when (select relhasrules from pg_class where oid = id) then 28 else 0 end;
  rewrites := false;
  cascading := '{}';
  declare
    fired record;
  begin
    for fired in select tgtype, tgconstraint, (select proname from pg_proc where oid = tgfoid) runs
                 from pg_trigger where tgrelid = id and tgenabled <> 'D'
    loop
      if fired.runs ~ '^RI_FKey_(cascade|setnull|setdefault)_upd' then
        cascading := cascading || (select confkey from pg_constraint where oid = fired.tgconstraint);
      elsif fired.runs !~ '^(RI_FKey_(check|noaction|restrict)_|unique_key_recheck$)' then
        events := events | fired.tgtype;
        rewrites := rewrites or fired.tgtype & 19 = 19;
      end if;
    end loop;
  end;
  return next;
end $$;

-- Each column with the type beneath its domains, and with the equality by which a unique index finds its values.
-- First come those that can be set to their own value, and among them those for which no trigger watches.
create function fanlog.write_columns(id oid)
returns table (number int2, name text, base_type text, stored_type text, equals text, compared_in text)
language sql stable set search_path = pg_catalog, pg_temp as $$
  with recursive layer (number, type) as (
    select attnum, atttypid from pg_attribute where attrelid = id and attnum > 0 and not attisdropped
    union all
    select layer.number, typbasetype from layer join pg_type on oid = layer.type where typtype = 'd'
  )
  select a.attnum, quote_ident(a.attname), format_type(t.oid, -1), format_type(a.atttypid, a.atttypmod),
         coalesce(found.equals, '='), coalesce(found.compared_in, '')
  from layer
  join pg_type t on t.oid = layer.type and t.typtype <> 'd'
  join pg_attribute a on a.attrelid = id and a.attnum = layer.number
  left join lateral (
    select format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname) equals,
           (select format(' collate %s.%I', collnamespace::regnamespace, collname) from pg_collation
            where oid = i.indcollation[n]) compared_in
    from pg_index i
    cross join generate_series(0, i.indnkeyatts - 1) n
    join pg_opclass class on class.oid = i.indclass[n]
    join pg_amop m on m.amopfamily = class.opcfamily and m.amopstrategy = 3
                  and m.amoplefttype = class.opcintype and m.amoprighttype = class.opcintype
    join pg_am am on am.oid = m.amopmethod and am.amname = 'btree'
    join pg_operator o on o.oid = m.amopopr
    where i.indrelid = id and i.indisunique and i.indisvalid and i.indpred is null and i.indkey[n] = a.attnum
    order by i.indisreplident desc, i.indisprimary desc, i.indexrelid limit 1
  ) found on true
  order by a.attidentity = 'a' or a.attgenerated <> '',
           exists (select from pg_trigger where tgrelid = id and a.attnum = any (tgattr)), a.attnum
$$;

-- Moves a sequence past a block of its values. Between reading and setting it, other sessions could draw some of them,
-- so it must be locked, and only DDL locks a sequence. Giving it to its own owner does so and changes nothing.
create function fanlog.write_reserve(id oid, wanted int8, out first int8, out last int8, out increment int8)
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  s pg_sequence;
  used numeric;
  bound numeric;
  granted numeric;
begin
  -- From here on, no other session can alter it.
  perform nextval(id::regclass);
  select * into s from pg_sequence where seqrelid = id;
  if s.seqcycle then raise 'the sequence % cycles, so its values cannot be shared out', id::regclass; end if;
  perform fanlog.ddl_run(format('alter sequence %s owner to %s', id::regclass,
                                (select relowner::regrole from pg_class where oid = id)));
  execute format('select last_value from %s', id::regclass) into used;

  -- A column may be narrower than its sequence.
  select min(case atttypid when 'int2'::regtype then 32767 when 'int4'::regtype then 2147483647 end) into bound
  from pg_depend join pg_attrdef d on d.oid = objid join pg_attribute on attrelid = adrelid and attnum = adnum
  where classid = 'pg_attrdef'::regclass and refclassid = 'pg_class'::regclass and refobjid = id;
  bound := case when s.seqincrement > 0 then least(s.seqmax, bound) else greatest(s.seqmin, -bound) end;
  -- Most of what is left stays with the source, however often sinks ask.
  granted := least(wanted, div(bound - used, s.seqincrement * 256::numeric));
  if granted < 1 then raise 'the sequence % has too few values left to share any out', id::regclass; end if;
  first := used + s.seqincrement;
  last := used + s.seqincrement * granted;
  increment := s.seqincrement;
  perform setval(id::regclass, last);
end $$;

-- A refused write may hold any value, so PostgreSQL's defaults and ALTER DEFAULT PRIVILEGES must grant it to nobody.
do $$
declare
  everyone text := (select string_agg(distinct case when grantee = 0 then 'public' else grantee::regrole::text end, ', ')
                    from pg_default_acl, aclexplode(defaclacl)
                    where pg_get_userbyid(defaclrole) = current_user and grantee <> defaclrole);
begin
  execute format('revoke all on function fanlog.write_reserve from %s', concat_ws(', ', 'public', everyone));
  if everyone is null then return; end if;
  execute format('revoke all on fanlog.write_ledger, fanlog.conflict, fanlog.conflict_piece from %s', everyone);
end $$;
grant select on fanlog.write_ledger, fanlog.conflict_id_seq to public;

-- But pg_dump reads every table, and must go on working for the roles that can do so now. They learn nothing new.
do $$
declare
  readers text := (
    select string_agg(r.oid::regrole::text, ', ') from pg_roles r
    where not rolsuper and not pg_has_role(r.oid, 'pg_read_all_data', 'usage')
      and has_database_privilege(r.oid, current_database(), 'connect')
      and (select bool_and(has_schema_privilege(r.oid, relnamespace, 'usage') and has_table_privilege(r.oid, c.oid, 'select')
                           and (not relrowsecurity or rolbypassrls
                                or not relforcerowsecurity and pg_has_role(r.oid, relowner, 'usage')))
           from pg_class c join pg_namespace n on n.oid = relnamespace
           where relkind in ('r', 'p') and nspname !~ '^(pg_|information_schema$|fanlog$)'));
begin
  execute format('grant select on fanlog.conflict, fanlog.conflict_piece to %s',
                 concat_ws(', ', 'pg_database_owner', readers));
end $$;
