-- Which index is the key of a table.

-- The indexes whose columns are sent, never NULL and unique at any moment.
create function fanlog.ddl_keys(id oid) returns setof pg_index language sql stable as $$
  select * from pg_index i
  where indrelid = id and indisunique and indimmediate and indisvalid and indpred is null and indexprs is null
    and not exists (
      select from pg_attribute a
      where attrelid = id and attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1])
        and (not attnotnull or attgenerated <> ''
             or current_setting('server_version_num')::int >= 180000 and exists (
               select from pg_constraint where conrelid = id and contype = 'n' and not convalidated
                                           and conkey[1] = a.attnum))
      offset 0)
$$;

create function fanlog.ddl_best_key(id oid) returns oid language plpgsql stable as $$
begin
  return (select indexrelid from fanlog.ddl_keys(id) order by indisprimary desc, indexrelid limit 1);
end $$;

create function fanlog.ddl_identity_index(id oid, identity "char") returns oid language plpgsql stable as $$
begin
  return (select indexrelid from fanlog.ddl_keys(id)
          where (identity = 'd' and indisprimary) or (identity = 'i' and indisreplident) limit 1);
end $$;
