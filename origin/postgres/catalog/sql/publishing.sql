-- An origin's publication holds the tables that it replicates and no others, as PostgreSQL decodes every row of a
-- published table and refuses its updates without a replica identity. A table that is listed by name refuses
-- SET UNLOGGED, so a schema is published as a whole wherever that comes to the same.
--
-- The publication's comment holds the origin's choice, for the event triggers: "tables" and "exclude" as LIKE patterns,
-- whether the origin reads "events", and whether the publication may hold whole "schemas".

create function fanlog.ddl_choice(publication oid) returns jsonb language plpgsql stable as $$
begin
  return (select description::jsonb from pg_description
          where objoid = publication and classoid = 'pg_publication'::regclass and starts_with(description, '{"'));
end $$;

-- It does not parse the comment, as a user's could then make the application's DDL fail.
create function fanlog.ddl_has_choice(publication oid) returns boolean language plpgsql stable as $$
begin
  return exists (select from pg_description
                 where objoid = publication and classoid = 'pg_publication'::regclass and description like '{"%"events": %');
end $$;

-- Any role may give a publication such a name, and must not have it filled with this role's rights.
create function fanlog.ddl_is_ours(name name, owner oid) returns boolean language sql stable as $$
  select starts_with(name, 'fanlog_') and pg_has_role(owner, current_user, 'usage')
$$;

-- The next two tell an origin's publication from a user's of a like name, and err in opposite directions. This one
-- guards what could harm a user's publication: taking a table out of it, or changing an identity that it relies on.
-- A superuser's publication passes ddl_is_ours, so it must also hold a choice, unless it has no list to take from.
create function fanlog.ddl_is_surely_ours(p pg_publication) returns boolean language plpgsql stable as $$
begin
  return fanlog.ddl_is_ours(p.pubname, p.pubowner) and (p.puballtables or fanlog.ddl_has_choice(p.oid));
end $$;

-- This one decides whether a table gets the identity without which its updates would fail. An origin's publication has
-- another owner while an administrator has taken over the functions, but not yet every origin's publication.
create function fanlog.ddl_may_be_ours(p pg_publication) returns boolean language plpgsql stable as $$
begin
  return starts_with(p.pubname, 'fanlog_') and (fanlog.ddl_is_ours(p.pubname, p.pubowner) or fanlog.ddl_has_choice(p.oid));
end $$;

-- A table and the partitioned tables above it, whose publications and rules hold for it too.
create function fanlog.ddl_family(id oid) returns oid[] language plpgsql stable as $$
begin
  return id || array(select relid::oid from pg_partition_ancestors(id) where relid <> id);
end $$;

create function fanlog.ddl_whole_schemas(publication oid) returns oid[] language plpgsql stable as $$
begin
  if current_setting('server_version_num')::int < 150000 then return '{}'; end if;
  return array(select pnnspid from pg_publication_namespace where pnpubid = publication);
end $$;

-- The publications that hold a table without listing it.
create function fanlog.ddl_wide_publishers(id oid) returns oid[] language plpgsql stable as $$
begin
  if current_setting('server_version_num')::int < 150000 then
    return array(select oid from pg_publication where puballtables);
  end if;
  return array(select oid from pg_publication where puballtables
               union all
               select pnpubid from pg_publication_namespace
               where pnnspid = any (array(select relnamespace from pg_class where oid = any (fanlog.ddl_family(id)))));
end $$;

create function fanlog.ddl_publishers(id oid) returns setof pg_publication language plpgsql stable as $$
begin
  return query select * from pg_publication
               where oid = any (fanlog.ddl_wide_publishers(id)
                                || array(select prpubid from pg_publication_rel where prrelid = any (fanlog.ddl_family(id))));
end $$;

create function fanlog.ddl_is_published(id oid) returns boolean language plpgsql stable as $$
begin
  return exists (select from fanlog.ddl_publishers(id) p where fanlog.ddl_may_be_ours(p));
end $$;

-- Whether the publication sends every row and column of the table. A partition does not count as sent through its
-- parent's schema: when the parent moves, the server goes on as it had decided for the partition before.
create function fanlog.ddl_sends(publication oid, id oid) returns boolean language plpgsql stable as $$
begin
  if exists (select from pg_publication, pg_class c
             where pg_publication.oid = publication and c.oid = id
               and (puballtables or relnamespace = any (fanlog.ddl_whole_schemas(publication)))) then
    return true;
  end if;
  return exists (select from pg_publication_rel r, to_jsonb(r) listing
                 where prrelid = id and prpubid = publication and listing ->> 'prqual' is null and listing ->> 'prattrs' is null);
end $$;

-- Why PostgreSQL would refuse the table's updates once it is published, whatever its replica identity.
create function fanlog.ddl_harm_of_publishing(id oid) returns text language plpgsql stable as $$
begin
  if not fanlog.ddl_has_generated_column(id, 'v') then return null; end if;
  return (select 'it has a virtual generated column and no key' from pg_class
          where oid = id and relkind = 'r' and relpersistence = 'p' and fanlog.ddl_best_key(id) is null limit 1);
end $$;

create function fanlog.ddl_is_chosen(choice jsonb, id oid) returns boolean language plpgsql stable as $$
declare
  names text[];
begin
  if not exists (select from pg_class where oid = id and relkind = 'r' and fanlog.ddl_is_replicable(id)) then
    return false;
  end if;
  names := array(select nspname || '.' || relname from pg_class c join pg_namespace n on n.oid = relnamespace
                 where c.oid = any (fanlog.ddl_family(id)));
  return exists (select from unnest(names) name, jsonb_array_elements_text(choice -> 'tables') pattern where name like pattern)
     and not exists (select from unnest(names) name, jsonb_array_elements_text(choice -> 'exclude') pattern
                     where name like pattern);
end $$;

-- An old snapshot does not show what an origin has published since. It shows whether the table was chosen, and whether
-- that choice has been replaced. If the table proves to be left out, the origin gives it its identity back.
create function fanlog.ddl_may_be_published_unseen(id oid) returns boolean language plpgsql stable as $$
begin
  if not fanlog.ddl_has_old_snapshot() or not fanlog.ddl_is_replicable(id) then return false; end if;
  return (select coalesce(bool_or(d.xmax <> '0'::xid or fanlog.ddl_is_chosen(fanlog.ddl_choice(p.oid), id)), true)
          from pg_publication p join pg_description d on objoid = p.oid and classoid = p.tableoid
          where fanlog.ddl_is_ours(pubname, pubowner));
end $$;

-- Whether the patterns choose every table that a schema could ever have. A pattern of "exclude" is taken to reach into
-- the schema unless its beginning says otherwise.
create function fanlog.ddl_covers(choice jsonb, namespace oid) returns boolean language plpgsql stable as $$
declare
  prefix text := (select nspname || '.' from pg_namespace
                  where oid = namespace and fanlog.ddl_head(oid, nspname, nspowner, null) is not null
                    and fanlog.ddl_extension_of(tableoid, oid) is null and nspname not in ('repack', 'squeeze'));
begin
  return prefix is not null
     and exists (select from jsonb_array_elements_text(choice -> 'tables') pattern
                 where pattern ~ '(?<!\\)%$' and prefix like pattern)
     and not exists (select from jsonb_array_elements_text(choice -> 'exclude') pattern,
                                 regexp_replace(substring(pattern from '^(?:\\.|[^%\\])*'), '\\(.)', '\1', 'g') beginning
                     where starts_with(beginning, prefix) or starts_with(prefix, beginning));
end $$;

create function fanlog.ddl_alter_publication(publication oid, clause text) returns void language plpgsql as $$
begin
  perform fanlog.ddl_run(format('alter publication %I %s', pubname, clause)) from pg_publication where oid = publication;
end $$;

create function fanlog.ddl_unlist(publication oid, id oid) returns void language plpgsql as $$
begin
  if exists (select from pg_publication_rel where prrelid = id and prpubid = publication) then
    perform fanlog.ddl_alter_publication(publication, format('drop table only %s', id::regclass));
  end if;
end $$;

create function fanlog.ddl_list(publication oid, id oid) returns void language plpgsql as $$
begin
  perform fanlog.ddl_unlist(publication, id);
  perform fanlog.ddl_alter_publication(publication, format('add table only %s', id::regclass));
end $$;

-- The tables whose rows the publication of a schema sends, which include partitions in other schemas.
create function fanlog.ddl_tables_under(namespace oid) returns oid[] language plpgsql stable as $$
begin
  return array(
    select c.oid from pg_class c
    where relkind = 'r' and relpersistence = 'p' and c.oid = any (fanlog.ddl_descendants(array(
      select objid from pg_depend
      where refclassid = 'pg_namespace'::regclass and refobjid = namespace and classid = 'pg_class'::regclass)))
      and (relnamespace = namespace or relispartition));
end $$;

-- Lists those of `tables` that can be replicated, so that they stay published without their schema.
create function fanlog.ddl_list_all(publication oid, tables oid[]) returns void language plpgsql as $$
declare
  names text := (select string_agg('only ' || id::regclass::text, ', ') from unnest(tables) id
                 where fanlog.ddl_is_replicable(id) and fanlog.ddl_harm_of_publishing(id) is null
                   and not exists (select from pg_publication_rel where prrelid = id and prpubid = publication));
begin
  if names is not null then perform fanlog.ddl_alter_publication(publication, 'add table ' || names); end if;
end $$;

create function fanlog.ddl_split_schema(publication oid, namespace oid) returns void language plpgsql as $$
begin
  perform fanlog.ddl_list_all(publication, fanlog.ddl_tables_under(namespace));
  perform fanlog.ddl_alter_publication(publication, format('drop tables in schema %s', namespace::regnamespace));
end $$;

-- Takes a table out at once, as its updates would fail from now on. Only its origin can narrow a publication of all
-- tables, which it does as soon as it hears of the table.
create function fanlog.ddl_unpublish(publication oid, id oid) returns void language plpgsql as $$
begin
  perform fanlog.ddl_split_schema(publication, namespace) from unnest(fanlog.ddl_whole_schemas(publication)) namespace
  where namespace in (select relnamespace from pg_class where oid = any (fanlog.ddl_family(id)));
  perform fanlog.ddl_unlist(publication, id);
  perform fanlog.ddl_emit('{"outdated": true}');
end $$;

-- An event trigger calls this after a table was made, renamed or moved. It lists the table where it is chosen, and gives
-- the publications that may have missed some of its rows. Only one transaction at a time can alter a publication, and
-- the application's must not take turns for that. So the origin is left to list the table if another is at it.
create function fanlog.ddl_publish_placed(id oid, had_rows_here boolean) returns text[]
language plpgsql set lock_timeout = '1ms' as $$
declare
  publication record;
  gaps text[] := '{}';
begin
  for publication in
    select oid, pubname, pubowner from pg_publication where starts_with(pubname, 'fanlog_') and not fanlog.ddl_sends(oid, id)
  loop
    begin
      if fanlog.ddl_is_ours(publication.pubname, publication.pubowner)
         and fanlog.ddl_choice(publication.oid) @> '{"events": true}' and fanlog.ddl_harm_of_publishing(id) is null
         and fanlog.ddl_is_chosen(fanlog.ddl_choice(publication.oid), id) then
        -- A partition is not locked by a statement on its parent, and may have writers.
        execute format('lock table only %s in share mode', id::regclass);
        perform fanlog.ddl_list(publication.oid, id);
        continue when not had_rows_here;
      end if;
    exception when insufficient_privilege or lock_not_available or internal_error then null;
    end;
    gaps := gaps || publication.pubname::text;
  end loop;
  return gaps;
end $$;

create function fanlog.ddl_publish_new_schema(namespace oid) returns void language plpgsql set lock_timeout = '1ms' as $$
begin
  perform fanlog.ddl_alter_publication(oid, format('add tables in schema %s', namespace::regnamespace))
  from pg_publication, fanlog.ddl_choice(oid) choice
  where fanlog.ddl_is_ours(pubname, pubowner) and not puballtables and choice @> '{"schemas": true}'
    and fanlog.ddl_covers(choice, namespace) and namespace <> all (fanlog.ddl_whole_schemas(oid));
exception when insufficient_privilege or lock_not_available or internal_error then null;
end $$;
