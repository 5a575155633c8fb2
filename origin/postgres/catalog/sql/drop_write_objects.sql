-- Refused writes exist nowhere else, so their tables stay for as long as they hold any.
drop function if exists fanlog.write_open_table, fanlog.write_columns, fanlog.write_reserve;
drop table if exists fanlog.write_ledger;
do $$
begin
  if to_regclass('fanlog.conflict_piece') is null then return; end if;
  if not exists (select from fanlog.conflict) then drop table fanlog.conflict_piece, fanlog.conflict; end if;
end $$;
