-- How an origin brings its publication in line with its choice. Each step is a transaction of its own, so that it holds
-- one table's lock at a time.

create function fanlog.ddl_publication(name text) returns pg_publication language plpgsql stable as $$
begin
  return (select p from pg_publication p where pubname = name and fanlog.ddl_is_ours(pubname, pubowner));
end $$;

create function fanlog.ddl_set_choice(name text, choice jsonb) returns void language sql as $$
  select fanlog.ddl_run(format('comment on publication %I is %L', name, choice))
$$;

-- From PostgreSQL 18 on, a FULL table with a stored generated column refuses updates without this. pg_upgrade does
-- not set it.
create function fanlog.ddl_publish_generated_columns(name text) returns void language sql as $$
  select fanlog.ddl_alter_publication(oid, 'set (publish_generated_columns = stored)') from fanlog.ddl_publication(name) p
  where to_jsonb(p) ->> 'pubgencols' = 'n'
$$;

create function fanlog.ddl_create_publication(name text) returns void language sql as $$
  select fanlog.ddl_run(format('create publication %I', name)) where starts_with(name, 'fanlog_');
  select fanlog.ddl_publish_generated_columns(name)
$$;

-- No catalog tells whom a managed service lets do this, so it is tried and rolled back.
create function fanlog.ddl_may_publish_schemas(publication oid) returns boolean language plpgsql as $$
begin
  if current_setting('server_version_num')::int < 150000 then return false; end if;
  perform fanlog.ddl_alter_publication(publication, 'add tables in schema fanlog');
  raise sqlstate 'FL000';
exception
  when sqlstate 'FL000' or object_not_in_prerequisite_state then return true;
  when insufficient_privilege then return false;
end $$;

-- An origin that polls lists its tables, as nothing would give a new table of a whole schema its replica identity.
create function fanlog.ddl_choose(name text, asked jsonb) returns void language plpgsql as $$
declare
  publication pg_publication := fanlog.ddl_publication(name);
  present jsonb := coalesce(fanlog.ddl_choice(publication.oid), '{}');
  choice jsonb := jsonb_build_object('tables', asked -> 'tables', 'exclude', asked -> 'exclude',
                                     'events', asked -> 'events' = 'true', 'owner', current_user);
begin
  if publication.oid is null then return; end if;
  if choice -> 'events' = 'true' and not fanlog.ddl_sends(publication.oid, 'fanlog.scheme_event'::regclass) then
    perform fanlog.ddl_list(publication.oid, 'fanlog.scheme_event'::regclass);
  elsif choice -> 'events' = 'false' then
    perform fanlog.ddl_unlist(publication.oid, 'fanlog.scheme_event'::regclass);
  end if;
  if present || choice = present then return; end if;
  perform fanlog.ddl_set_choice(name, present || choice || jsonb_build_object(
    'since', pg_current_xact_id()::text,
    'schemas', case when choice -> 'events' = 'true' then fanlog.ddl_may_publish_schemas(publication.oid) else false end));
end $$;

create function fanlog.ddl_harmed_tables() returns oid[] language plpgsql stable as $$
begin
  if current_setting('server_version_num')::int < 180000 then return '{}'; end if;
  return array(select id from (select distinct attrelid from pg_attribute where attgenerated = 'v' offset 0) virtual(id)
               where fanlog.ddl_harm_of_publishing(id) is not null);
end $$;

-- The schemas to publish as a whole: those that are chosen, and send no table that would suffer, that this role cannot
-- give an identity, or that is an excluded partition.
create function fanlog.ddl_schemas_to_publish(choice jsonb) returns oid[] language plpgsql stable as $$
begin
  if not choice @> '{"schemas": true}' then return '{}'; end if;
  return array(
    select oid from pg_namespace where fanlog.ddl_covers(choice, oid)
    except
    select relnamespace from pg_class
    where oid = any (array(
      select unnest(fanlog.ddl_family(id)) from (
        select unnest(fanlog.ddl_harmed_tables())
        union
        select oid from pg_class where relkind = 'r' and oid >= 16384 and not pg_has_role(relowner, 'usage')
        union
        select oid from pg_class
        where choice -> 'exclude' <> '[]' and relkind = 'r' and relispartition
          and case when fanlog.ddl_is_replicable(oid) then not fanlog.ddl_is_chosen(choice, oid) end) left_out(id))));
end $$;

-- Version 0.1.0 always published all tables, which can stay for as long as all are chosen. A new publication does so on
-- PostgreSQL 14, which cannot publish a schema.
create function fanlog.ddl_may_publish_all(name text) returns boolean language plpgsql stable as $$
declare
  publication pg_publication := fanlog.ddl_publication(name);
  choice jsonb := fanlog.ddl_choice(publication.oid);
begin
  return choice @> '{"events": true, "tables": ["%"]}' and choice -> 'exclude' = '[]' and fanlog.ddl_harmed_tables() = '{}'
     and (publication.puballtables
          or current_setting('server_version_num')::int < 150000
             and (select rolsuper from pg_roles where rolname = current_user)
             and not exists (select from pg_replication_slots where slot_name = name));
end $$;

-- What is to be done next, in order. `kept` are tables that the origin's rules keep, which may be by a former name.
-- Only the tables `among` are looked at, unless that is null or the publication changes as a whole. `lock` is the one
-- that the application's statements would have to wait behind. To 'refuse' a table is to do nothing about it.
-- To 'widen' is to publish a whole schema, or all tables if the id is 0.
create function fanlog.ddl_publishing_steps(name text, kept oid[], among oid[])
returns table (step text, id oid, lock text) language plpgsql stable as $$
declare
  publication pg_publication := fanlog.ddl_publication(name);
  choice jsonb := fanlog.ddl_choice(publication.oid);
  whole oid[] := fanlog.ddl_whole_schemas(publication.oid);
  to_be_whole oid[] := fanlog.ddl_schemas_to_publish(choice);
  is_read boolean := exists (select from pg_replication_slots where slot_name = name);
  to_be_all boolean := not publication.puballtables and fanlog.ddl_may_publish_all(name);
  t record;
begin
  if choice is null then return; end if;
  if publication.puballtables then
    if fanlog.ddl_may_publish_all(name) then
      to_be_whole := '{}';
    else
      return query select 'narrow', 0::oid, null;
      return;
    end if;
  end if;
  if not (whole @> to_be_whole and to_be_whole @> whole) then among := null; end if;

  for t in
    select c.oid, c.relnamespace,
           exists (select from pg_publication_rel where prrelid = c.oid and prpubid = publication.oid) is_listed,
           pg_has_role(relowner, 'usage') is_owned,
           c.oid in (select unnest(kept)) is_kept, c.oid in (select relation from fanlog.replica_identity) is_noted
    from pg_class c
    where relkind = 'r' and relpersistence = 'p' and c.oid >= 16384 and (among is null or c.oid in (select unnest(among)))
      and c.oid <> 'fanlog.scheme_event'::regclass
  loop
    id := t.oid;
    step := case
      when fanlog.ddl_harm_of_publishing(id) is not null then case when t.is_listed then 'unlist' else 'refuse' end
      when publication.puballtables or to_be_all or t.relnamespace = any (whole) then
        case when fanlog.ddl_identity_needed(id) is not null then 'identify'
             when t.is_listed and t.relnamespace = any (to_be_whole) then 'unlist' end
      when t.relnamespace = any (to_be_whole) and not (is_read and fanlog.ddl_is_replicable(id)) then
        case when fanlog.ddl_identity_needed(id) is not null then 'identify' end
      when t.is_kept or fanlog.ddl_is_chosen(choice, id) then
        case when not fanlog.ddl_sends(publication.oid, id) then 'list'
             when fanlog.ddl_identity_needed(id) is null then null
             -- A table that has passed to another owner can only be let go.
             when t.is_owned then 'identify' else 'unlist' end
      when t.is_listed then 'unlist'
      when t.is_noted and fanlog.ddl_original_identity(id) is not null and not fanlog.ddl_is_published(id)
           and not fanlog.ddl_others_read(id) then 'restore' end;
    continue when step is null;
    lock := case when step = 'restore' or step in ('list', 'identify') and fanlog.ddl_identity_needed(id) is not null
                 then 'exclusive' when step = 'list' and is_read then 'share' end;
    return next;
  end loop;
  return query select 'split', n, null from unnest(whole) n where n <> all (to_be_whole)
               union all select 'widen', n, null from unnest(to_be_whole) n where n <> all (whole)
               union all select 'widen', 0, null where to_be_all;
end $$;

create function fanlog.ddl_give_identity(id oid) returns void language plpgsql as $$
declare
  needed text := fanlog.ddl_identity_needed(id);
begin
  if needed is null then return; end if;
  perform fanlog.ddl_set_identity(id, needed);
  perform fanlog.ddl_tell_of(id);
end $$;

-- A publication of all tables cannot be altered into another kind, so a new one takes over its name. The server may
-- decode a row with either, and asks whether that held the table when the row was written. So the new one is made first,
-- and takes over only when every transaction from before it has ended. Each call makes one of those three moves.
create function fanlog.ddl_narrow(name text) returns void language plpgsql as $$
declare
  former record;
  next_name text := left(name, 58) || '.next';
  next oid := (fanlog.ddl_publication(next_name)).oid;
  choice jsonb := fanlog.ddl_choice(next);
begin
  select format('%s/%s', oid, xmin) version, fanlog.ddl_choice(oid) choice into strict former
  from pg_publication where pubname = name and puballtables;
  if next is null then
    perform fanlog.ddl_create_publication(next_name);
    next := (fanlog.ddl_publication(next_name)).oid;
    perform fanlog.ddl_choose(next_name, former.choice);
    perform fanlog.ddl_alter_publication(next, format('add tables in schema %s', namespace::regnamespace))
    from unnest(fanlog.ddl_schemas_to_publish(fanlog.ddl_choice(next))) namespace;
    perform fanlog.ddl_list_all(next, array(
      select oid from pg_class where relkind = 'r' and oid >= 16384 and not fanlog.ddl_sends(next, oid)));
  elsif not choice ? 'ready' then
    perform fanlog.ddl_set_choice(next_name, choice || jsonb_build_object('ready', pg_current_xact_id()::text));
  elsif exists (select from pg_snapshot_xip(pg_current_snapshot()) running where running < (choice ->> 'ready')::xid8) then
    raise lock_not_available;
  else
    -- Both are one call, as a row that was written between the two could never be decoded.
    perform fanlog.ddl_run(format('drop publication %1$I; alter publication %2$I rename to %1$I', name, next_name));
    -- This tells the origin that there was no gap.
    perform fanlog.ddl_set_choice(name, choice || jsonb_build_object(
      'replaces', former.version, 'as', (select format('%s/%s', oid, xmin) from pg_publication where oid = next)));
  end if;
end $$;

create function fanlog.ddl_publish_all(name text) returns void language plpgsql as $$
declare
  choice jsonb := fanlog.ddl_choice((fanlog.ddl_publication(name)).oid);
begin
  if exists (select from pg_replication_slots where slot_name = name) then return; end if;
  if exists (select from pg_class where fanlog.ddl_identity_needed(oid) is not null) then raise lock_not_available; end if;
  perform fanlog.ddl_run(format('drop publication %1$I; create publication %1$I for all tables', name));
  perform fanlog.ddl_set_choice(name, choice);
end $$;

create function fanlog.ddl_take_step(name text, step text, id oid) returns void language plpgsql as $$
declare
  publication oid := (fanlog.ddl_publication(name)).oid;
  member oid;
begin
  if publication is null or id between 1 and 16383 and step not in ('widen', 'split') then return; end if;
  if step in ('list', 'identify', 'unlist', 'restore') and not exists (select from pg_class where oid = id) then return; end if;
  case step
  when 'narrow' then perform fanlog.ddl_narrow(name);
  when 'identify' then perform fanlog.ddl_give_identity(id);
  when 'restore' then if not fanlog.ddl_is_published(id) then perform fanlog.ddl_restore_identity(id); end if;
  when 'unlist' then perform fanlog.ddl_unlist(publication, id);
  when 'split' then perform fanlog.ddl_split_schema(publication, id);
  when 'list' then
    perform fanlog.ddl_give_identity(id);
    -- A transaction's rows from before this would not be sent, and a load might not see them either. A slot that is
    -- yet to be made waits for such transactions by itself.
    if exists (select from pg_replication_slots where slot_name = name) then
      execute format('lock table only %s in share mode', id::regclass);
    end if;
    perform fanlog.ddl_list(publication, id);
    perform fanlog.ddl_give_identity(id);
  when 'widen' then
    if id = 0 then
      perform fanlog.ddl_publish_all(name);
      return;
    end if;
    -- A transaction that is older than the choice may have made a table there, and given it no identity.
    if exists (select from pg_replication_slots where slot_name = name) and exists (
      select from pg_snapshot_xip(pg_current_snapshot()) running
      where running < (fanlog.ddl_choice(publication) ->> 'since')::xid8) then
      raise lock_not_available;
    end if;
    foreach member in array fanlog.ddl_tables_under(id) loop
      if fanlog.ddl_identity_needed(member) is not null
         or exists (select from pg_replication_slots where slot_name = name) and fanlog.ddl_is_replicable(member)
            and not fanlog.ddl_sends(publication, member) then
        raise lock_not_available;
      end if;
    end loop;
    perform fanlog.ddl_alter_publication(publication, format('add tables in schema %s', id::regnamespace));
  end case;
end $$;
