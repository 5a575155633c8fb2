-- Fanlog's tables on a source. Its functions there are named fanlog.ddl_*, and only their owner may call them.

-- Whoever may not call this cannot pass the checks below, not even a member of pg_write_all_data.
create function fanlog.ddl_may_write() returns boolean language plpgsql as 'begin return true; end';

create table if not exists fanlog.scheme_event (event text not null);
alter table fanlog.scheme_event replica identity full, add constraint by_fanlog check (fanlog.ddl_may_write());

-- Counts events outside of any transaction, so that a reader of the whole catalog can tell whether it was disturbed.
create sequence if not exists fanlog.scheme_event_count;

-- The tables whose replica identity Fanlog changed.
create table if not exists fanlog.replica_identity (
  relation oid primary key,
  original "char" not null,
  original_index oid,
  -- A rule needs old rows, so the table stays FULL even with a key.
  for_rules boolean not null default false
);
alter table fanlog.replica_identity add constraint by_fanlog check (fanlog.ddl_may_write());

-- The row is only there to be logged. Deleting it by its address reads no row of another transaction.
create function fanlog.ddl_emit(body jsonb) returns void language plpgsql
set enable_seqscan = off set enable_tidscan = on as $$
declare
  address tid;
begin
  insert into fanlog.scheme_event values ((body || '{"v": 1}')::text) returning ctid into address;
  delete from fanlog.scheme_event where ctid = address;
  perform nextval('fanlog.scheme_event_count');
end $$;
