-- Takes back what PostgreSQL's defaults and ALTER DEFAULT PRIVILEGES have granted.
do $$
declare
  granted record;
begin
  for granted in
    select distinct what, case when grantee = 0 then 'public' else grantee::regrole::text end who
    from (select 'function ' || oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)), proowner
          from pg_proc where pronamespace = 'fanlog'::regnamespace and starts_with(proname, 'ddl_')
          union all
          select oid::regclass::text, relacl, relowner from pg_class
          where relnamespace = 'fanlog'::regnamespace
            and relname in ('scheme_event', 'scheme_event_count', 'replica_identity')) objects(what, acl, owner),
         aclexplode(acl)
    where grantee <> owner
  loop
    execute format('revoke all on %s from %s cascade', granted.what, granted.who);
  end loop;
end $$;
