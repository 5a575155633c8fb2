-- For the rest of the transaction, the application's event triggers do not fire on Fanlog's DDL, if this role can
-- keep them from it. Those that fire get the usual search_path, on which they may rely.
set local client_min_messages = warning;
do $$
declare
  firing "char"[] := array(select evtenabled from pg_event_trigger
                           where evtenabled <> 'D' and not starts_with(evtname, '_fanlog_'));
begin
  if cardinality(firing) = 0 then return; end if;
  if not 'A' = any (firing) and not 'R' = any (firing) then
    begin
      perform set_config('session_replication_role', 'replica', true);
      return;
    exception when insufficient_privilege then null;
    end;
  end if;
  perform set_config('search_path', '"$user", public', true);
end $$;
