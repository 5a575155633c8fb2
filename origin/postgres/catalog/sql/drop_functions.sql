-- The event triggers and the tables' checks go with the functions.
drop event trigger if exists _fanlog_command;
drop event trigger if exists _fanlog_drop;
drop event trigger if exists _fanlog_rewrite;
do $$
declare
  functions text := (select string_agg(oid::regprocedure::text, ', ') from pg_proc
                     where pronamespace = to_regnamespace('fanlog') and starts_with(proname, 'ddl_'));
begin
  if functions is not null then execute format('drop function %s cascade', functions); end if;
end $$;
