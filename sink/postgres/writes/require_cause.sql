-- What the source's triggers change is not sent, as the source runs them again for the row that set them off. If that
-- row is never written, the source hears of neither. This trigger function refuses such a statement.
--
-- It fires first and last among a table's triggers. Before a row or a statement it notes how many changes the source's
-- triggers have made so far, and each row that is written wipes the note. A note that is still there when the number
-- has risen stands for changes without a cause. Notes are settings, so a rollback undoes them too. Statements are
-- watched only with an argument, which stands for the table.
declare
  effects constant text := '#' || coalesce(current_setting('fanlog.effects', true), '');
  row_note constant text := 'fanlog.row_' || pg_trigger_depth()::text;
  statement_note text;
  noted text;
begin
  if current_setting(row_note, true) not in ('', effects) then
    raise exception 'a trigger of the source has changed other rows for a row of %.% that was then not written, so this cannot travel to the source',
                    tg_table_schema, tg_table_name
      using errcode = 'feature_not_supported', hint = 'Make this change on the source, or change those rows directly.';
  end if;
  noted := set_config(row_note, case when tg_level = 'ROW' and tg_when = 'BEFORE' then effects else '' end, true);
  if tg_nargs = 0 then
    if tg_op = 'DELETE' then return old; end if;
    return new;
  end if;

  -- An upsert or a MERGE fires the triggers of several kinds of statement, first all BEFORE and later all AFTER.
  statement_note := 'fanlog.statement_' || tg_argv[0] || '_' || pg_trigger_depth()::text;
  noted := coalesce(current_setting(statement_note, true), '');
  if tg_when = 'BEFORE' then
    if not starts_with(noted, 'begun') then noted := set_config(statement_note, 'begun' || effects, true); end if;
  elsif noted in ('begun' || effects, 'ended' || effects) then
    noted := set_config(statement_note, 'ended' || effects, true);
  elsif noted <> '' then
    raise exception 'a trigger of the source has changed other rows for a statement that wrote no row of %.%, so this cannot travel to the source',
                    tg_table_schema, tg_table_name
      using errcode = 'feature_not_supported', hint = 'Make this change on the source, or change those rows directly.';
  end if;
  return null;
end
