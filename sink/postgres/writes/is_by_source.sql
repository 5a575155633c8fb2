-- The body of a function that says, while a trigger changes a row, whether the source will make that change too. That
-- holds for a cascade and for one of the source's own triggers on a table, but not for a view's trigger or one that
-- only this database has. PostgreSQL tells which of them is running only in its call stack, the innermost call first.
-- The words in that stack are translated, but the names of languages and functions are not.
declare
  stack text;
  frame text;
  called text;
begin
  get diagnostics stack = pg_context;
  foreach frame in array (string_to_array(stack, chr(10)))[2:] loop
    if strpos(frame, '$1') > 0 and frame ~ '(DELETE FROM|UPDATE) (ONLY )?".* WHERE .*OPERATOR[(]' then return true; end if;
    continue when strpos(frame, 'PL/') = 0;
    called := coalesce(substring(frame from '("(?:[^"]|"")+"|[^[:space:]."]+)[(][)]'), substring(frame from '"[^"]+"'));
    if starts_with(called, '"') then called := replace(substr(called, 2, length(called) - 2), '""', '"'); end if;
    -- The source would never hear of a row that is skipped, and so not do what the trigger has done in its place.
    if called = any (skipping_functions) and pg_trigger_depth() = 1 then
      raise exception 'the trigger function % changes other rows and may skip its own, so this cannot travel to the source',
                      quote_ident(called)
        using errcode = 'feature_not_supported', hint = 'Make this change on the source, or change those rows directly.';
    end if;
    if called = any (source_functions) then return true; end if;
    if exists (select from pg_proc where proname = called::name and prorettype = 'trigger'::regtype) then
      return false;
    end if;
  end loop;
  -- A trigger that is written in C leaves no name there.
  return true;
end;
