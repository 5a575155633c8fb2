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
  -- Version 0.1.0 made this sequence, and its origins install their own functions again if they do not find it.
  if to_regclass('fanlog.scheme_event_count') is not null then grant select on fanlog.scheme_event_count to public; end if;
end $$;

-- pg_dump reads every table, so without this only a superuser could run it. No event ever shows in its table.
grant usage on schema fanlog to public;
grant select on fanlog.scheme_event, fanlog.replica_identity to public;
