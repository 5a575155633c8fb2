-- Text search dictionaries and configurations.

-- `settings` are the names of the options in `text`, which a target needs to take one away.
create function fanlog.ddl_dictionary(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select fanlog.ddl_head(dictnamespace, dictname, dictowner, null) || fanlog.ddl_new_kind('text search dictionary')
      || jsonb_build_object(
        'template', (select format('%s.%I', tmplnamespace::regnamespace, tmplname) from pg_ts_template
                     where oid = dicttemplate),
        'text', dictinitoption,
        'settings', (select string_agg(item[1], ', ')
                     from regexp_matches(dictinitoption, $re$(\w+|"(?:[^"]|"")*") = (?:E?'(?:[^']|'')*'|[^,]*)$re$, 'g') item))
    from pg_ts_dict where oid = id);
end $$;

create function fanlog.ddl_search_configuration(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select fanlog.ddl_head(cfgnamespace, cfgname, cfgowner, null) || fanlog.ddl_new_kind('text search configuration')
      || jsonb_build_object(
        'text', (select format('%s.%I', prsnamespace::regnamespace, prsname) from pg_ts_parser where oid = cfgparser),
        'mappings', (
          select jsonb_agg(jsonb_build_object('token', alias, 'text', dictionaries) order by tokid)
          from ts_token_type(cfgparser), lateral (
            select string_agg(mapdict::regdictionary::text, ', ' order by mapseqno) from pg_ts_config_map
            where mapcfg = id and maptokentype = tokid) mapping(dictionaries)
          where dictionaries is not null))
    from pg_ts_config where oid = id);
end $$;
