-- A database's roles, owners and grants, and what else the stream does not carry, as one JSON object. inventory.h says
-- what its members mean. It runs with quote_all_identifiers on, so that every version spells a name alike and takes
-- none for a keyword.
with here as (
  select * from pg_database where datname = current_database()
), space as (
  select * from pg_namespace where nspname !~ '^(pg_|(information_schema|fanlog|pglogical)$)'
), member as (
  select classid, objid from pg_depend where deptype = 'e'
), relation as (
  select * from pg_class
  where relnamespace in (select oid from space) and relkind in ('r', 'p', 'v', 'm', 'f', 'S')
    and oid not in (select objid from member where classid = 'pg_class'::regclass)
), object(kind, name, owner, acl, relation, follows_table, is_definer) as (
  select 'DATABASE', '', datdba, coalesce(datacl, acldefault('d', datdba)), null::oid, false, false from here
  union all
  select 'SCHEMA', quote_ident(nspname), nspowner, coalesce(nspacl, acldefault('n', nspowner)), null, false, false
  from space
  union all
  select case relkind when 'S' then 'SEQUENCE' else 'TABLE' end, oid::regclass::text, relowner,
         coalesce(relacl, acldefault(case relkind when 'S' then 's' else 'r' end::"char", relowner)), oid,
         relkind = 'S' and exists (select from pg_depend where classid = 'pg_class'::regclass and objid = oid
                                     and refclassid = classid and deptype in ('a', 'i')), false
  from relation
  union all
  select 'ROUTINE', oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner)), null, false,
         prosecdef and provolatile = 'v'
  from pg_proc
  where pronamespace in (select oid from space)
    and not exists (select from pg_depend where classid = 'pg_proc'::regclass and objid = oid and deptype in ('e', 'i'))
  union all
  select 'TYPE', t.oid::regtype::text, typowner, coalesce(typacl, acldefault('T', typowner)), null, false, false
  from pg_type t left join pg_class c on c.oid = typrelid
  where typnamespace in (select oid from space) and (typtype in ('e', 'd', 'r') or relkind = 'c')
    and t.oid not in (select objid from member where classid = 'pg_type'::regclass)
), setting(role, in_database, name, literal) as (
  -- A list is stored with each item quoted as a name, and SET takes the items one by one.
  select rolname::text, setdatabase <> 0, name,
         case when lower(name) in ('search_path', 'temp_tablespaces', 'session_preload_libraries', 'local_preload_libraries')
              then coalesce((select string_agg(quote_literal(coalesce(replace(item[1], '""', '"'), lower(item[2]))), ', '
                                               order by place)
                             from regexp_matches(value, '"((?:[^"]|"")*)"|([^,\s]+)', 'g') with ordinality items(item, place)),
                            quote_literal(''))
              else quote_literal(value) end
  from pg_db_role_setting left join pg_roles r on r.oid = setrole, unnest(setconfig) entry,
       split_part(entry, '=', 1) name, substr(entry, strpos(entry, '=') + 1) value
  where setdatabase in (0, (select oid from here)) and name !~ '^fanlog[.]'
    and (setrole <> 0 or name <> 'default_transaction_read_only')
), default_privilege as (
  -- An entry for all schemas replaces the built-in defaults, and one for a schema adds to them.
  select pg_get_userbyid(defaclrole)::text as creator, nspname, defaclobjtype, change.*
  from pg_default_acl left join pg_namespace n on n.oid = defaclnamespace,
       lateral (select case when defaclnamespace = 0 then
                  acldefault(case defaclobjtype when 'S' then 's' else defaclobjtype end, defaclrole) end) base(acl),
       lateral ((select true, grantee, privilege_type, is_grantable from aclexplode(defaclacl)
                 except select true, grantee, privilege_type, is_grantable from aclexplode(base.acl))
                union all
                (select false, grantee, privilege_type, false from aclexplode(base.acl)
                 except select false, grantee, privilege_type, false from aclexplode(defaclacl))
               ) change(is_grant, grantee, privilege, is_grantable)
), extra(kind, name, is_known_by_name, object, of_role, roles, pieces, since, may_fail) as (
  select 'policies', format('%I on %s', polname, polrelid::regclass), true, 'TABLE ' || polrelid::regclass::text, null,
         array(select rolname::text from pg_roles where oid = any(polroles)),
         array[format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', polname, polrelid::regclass,
           case when polpermissive then 'PERMISSIVE' else 'RESTRICTIVE' end,
           case polcmd when 'r' then 'SELECT' when 'a' then 'INSERT' when 'w' then 'UPDATE' when 'd' then 'DELETE'
                       else 'ALL' end,
           coalesce((select string_agg(quote_ident(rolname), ', ') from pg_roles where oid = any(polroles)), 'PUBLIC'),
           ' USING (' || pg_get_expr(polqual, polrelid) || ')',
           ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')], 0, false
  from pg_policy where polrelid in (select oid from relation)
  union all
  select 'the row security of', oid::regclass::text, false, 'TABLE ' || oid::regclass::text, null, '{}',
         array[format('ALTER TABLE %s %s ROW LEVEL SECURITY', oid::regclass, verb)], 0, false
  from relation, lateral (values ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity)) flag(verb, is_set)
  where is_set
  union all
  select 'default privileges', format('of %I%s', creator, ' in ' || quote_ident(nspname)), false,
         'SCHEMA ' || quote_ident(nspname), null, array_remove(array[creator, rolname::text], null),
         array[format('ALTER DEFAULT PRIVILEGES FOR ROLE %I%s %s %s ON %s %s %s%s', creator,
           ' IN SCHEMA ' || quote_ident(nspname), case when is_grant then 'GRANT' else 'REVOKE' end, privilege,
           case defaclobjtype when 'r' then 'TABLES' when 'S' then 'SEQUENCES' when 'f' then 'FUNCTIONS'
                              when 'T' then 'TYPES' when 'n' then 'SCHEMAS' else 'LARGE OBJECTS' end,
           case when is_grant then 'TO' else 'FROM' end, coalesce(quote_ident(rolname), 'PUBLIC'),
           case when is_grantable then ' WITH GRANT OPTION' end)],
         case when defaclobjtype = 'L' then 180000 when privilege = 'MAINTAIN' then 170000 else 0 end, false
  from default_privilege left join pg_roles r on r.oid = grantee
  union all
  select case when role is not null then 'the settings of roles' when in_database then 'the database''s settings'
              else 'the settings of all roles' end,
         name || coalesce(' of ' || quote_ident(role), ''), false, null, role, '{}',
         case when not in_database then array[format('ALTER ROLE %s %s', coalesce(quote_ident(role), 'ALL'), assignment)]
              else array[coalesce('ALTER ROLE ' || quote_ident(role) || ' IN', 'ALTER') || ' DATABASE ', ' ' || assignment]
         end, 0, true
  from setting, format('SET %I = %s', name, literal) assignment
  union all
  select 'the database''s comment', '', false, null, null, '{}',
         array['COMMENT ON DATABASE ', ' IS ' || quote_literal(comment)], 0, false
  from here, shobj_description(oid, 'pg_database') comment where comment is not null
  union all
  select 'the replication slots of other programs', slot_name::text, true, null, null, '{}', '{}', 0, false
  from pg_replication_slots where database = current_database() and not starts_with(slot_name::text, 'fanlog_')
)
select jsonb_build_object(
  'version', current_setting('server_version_num')::int,
  'database', current_database(),
  'own_role', session_user,
  'connection_limit', coalesce(nullif(current_setting('fanlog.connection_limit', true), '')::int,
                               (select datconnlimit from here)),
  'roles', (
    select jsonb_object_agg(rolname, jsonb_build_object(
      'attributes', array_remove(array[
        case when rolcanlogin then 'LOGIN' end, case when rolsuper then 'SUPERUSER' end,
        case when rolinherit then 'INHERIT' end, case when rolbypassrls then 'BYPASSRLS' end,
        case when rolcreatedb then 'CREATEDB' end, case when rolcreaterole then 'CREATEROLE' end,
        case when rolreplication then 'REPLICATION' end], null),
      'connection_limit', rolconnlimit,
      'valid_until', coalesce(rolvaliduntil::text, 'infinity'),
      'has_expired', coalesce(rolvaliduntil < now(), false),
      'has_password', rolpassword is not null,
      'is_connected', oid in (select usesysid from pg_stat_activity
                              where datname = current_database() and backend_type = 'client backend'
                                and not starts_with(application_name, 'fanlog'))))
    from pg_authid),
  'memberships', (
    select jsonb_agg(to_jsonb(membership)) from (
      -- The options of a membership came with PostgreSQL 16.
      select rolname as member, pg_get_userbyid(roleid) as role, admin_option as is_admin,
             coalesce((to_jsonb(m) ->> 'inherit_option')::bool, rolinherit) as inherits,
             coalesce((to_jsonb(m) ->> 'set_option')::bool, true) as may_set
      from pg_auth_members m join pg_roles r on r.oid = m.member
      union all
      select pg_get_userbyid(datdba), 'pg_database_owner', false, true, false from here) membership),
  'objects', (
    select jsonb_agg(jsonb_build_object(
      'kind', kind, 'name', name, 'owner', pg_get_userbyid(owner), 'follows_table', follows_table,
      'is_definer', is_definer,
      'grants', (
        select coalesce(jsonb_agg(jsonb_build_array(grantee, col, is_grantable, privileges)), '[]') from (
          select case grantee when 0 then '' else pg_get_userbyid(grantee)::text end, col, is_grantable,
                 array_agg(privilege_type)
          from (select '', acl
                union all
                select quote_ident(attname), attacl from pg_attribute
                where attrelid = relation and attacl is not null and not attisdropped) lists(col, items),
               aclexplode(items)
          group by 1, 2, 3) grants(grantee, col, is_grantable, privileges))))
    from object),
  'extras', (select coalesce(jsonb_agg(jsonb_strip_nulls(to_jsonb(extra)) order by kind, name, pieces), '[]') from extra))
