-- Once published, a table without a replica identity refuses updates. So each gets one first, also those that a
-- transaction older than the event triggers may still create.
do $$
declare
  ours xid8 := pg_current_xact_id();
  busy boolean := true;
  id oid;
begin
  commit;
  if pg_snapshot_xmin(pg_current_snapshot()) <= ours then raise notice 'waiting for open transactions to end'; end if;
  while pg_snapshot_xmin(pg_current_snapshot()) <= ours loop
    perform pg_sleep(0.1);
    commit;
  end loop;
  while busy loop
    busy := false;
    foreach id in array array(select fanlog.ddl_origin_lacking_identity()) loop
      -- The application's statements wait behind a wait for a lock.
      set local lock_timeout = '100ms';
      begin
        perform fanlog.ddl_origin_give_identity(id);
      exception when lock_not_available or deadlock_detected then
        raise notice 'waiting for a quiet moment to give a replica identity to %', id::regclass;
        busy := true;
      end;
      commit;
    end loop;
    if busy then perform pg_sleep(1); end if;
  end loop;
end $$;
