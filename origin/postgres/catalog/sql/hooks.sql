-- Makes the event triggers if this role may. No catalog tells whom a managed service allows that, so it is tried. They
-- fire in the order of their names, and these are to come before the application's.
do $$
begin
  drop event trigger if exists _fanlog_command;
  drop event trigger if exists _fanlog_drop;
  drop event trigger if exists _fanlog_rewrite;
  create event trigger _fanlog_command on ddl_command_end execute function fanlog.ddl_on_command();
  create event trigger _fanlog_drop on sql_drop execute function fanlog.ddl_on_drop();
  create event trigger _fanlog_rewrite on table_rewrite execute function fanlog.ddl_on_rewrite();
  alter event trigger _fanlog_command enable always;
  alter event trigger _fanlog_drop enable always;
  alter event trigger _fanlog_rewrite enable always;
exception when insufficient_privilege or feature_not_supported then null;
end $$;
