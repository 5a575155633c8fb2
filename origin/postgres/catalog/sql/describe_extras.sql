-- What a relation has beside its columns, indexes and triggers: comments, rules and statistics objects.

create function fanlog.ddl_comment(class oid, id oid) returns text language plpgsql stable as $$
begin
  return (select description from pg_description where objoid = id and classoid = class and objsubid = 0);
end $$;

-- The comments on the columns and parts of a relation, or on the checks of a domain.
create function fanlog.ddl_part_comments(relation oid, domain_type oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object('part', part, 'of', key, 'text', words) order by part, key collate "C")
    from (
      select 'column', format('pg_class:%s.%s', relation, objsubid), description from pg_description
      where objoid = relation and classoid = 'pg_class'::regclass and objsubid > 0
      union all
      select part, key, (select description from pg_description where objoid = id and classoid = class and objsubid = 0)
      from (
        select 'index', 'pg_class:' || indexrelid::text, 'pg_class'::regclass::oid, indexrelid from pg_index
        where indrelid = relation
        union all
        select case when contype in ('p', 'u', 'x') then 'key' when relation = 0 then 'check' else 'constraint' end,
               case when contype in ('p', 'u', 'x') then 'pg_class:' || conindid::text
                    else 'pg_constraint:' || oid::text end, tableoid, oid
        from pg_constraint where conrelid = relation and contypid = domain_type and contype in ('p', 'u', 'x', 'c', 'f')
        union all
        select 'trigger', 'pg_trigger:' || oid::text, tableoid, oid from pg_trigger
        where tgrelid = relation and not tgisinternal
        union all select 'policy', 'pg_policy:' || oid::text, tableoid, oid from pg_policy where polrelid = relation
        union all select 'rule', 'pg_rewrite:' || oid::text, tableoid, oid from pg_rewrite where ev_class = relation
        union all
        select 'statistics', 'pg_statistic_ext:' || oid::text, tableoid, oid from pg_statistic_ext
        where stxrelid = relation) parts(part, key, class, id)
      offset 0) comments(part, key, words)
    where words is not null);
end $$;

create function fanlog.ddl_rules(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', oid::int8, 'name', rulename, 'text', rtrim(pg_get_ruledef(oid), ';'), 'enabled', ev_enabled::text,
      'needs', fanlog.ddl_needs(tableoid, oid)) order by oid)
    from pg_rewrite where ev_class = id and rulename <> '_RETURN');
end $$;

-- `text` is what stands between the name and FROM.
create function fanlog.ddl_statistics(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'id', s.oid::int8, 'name', stxname, 'schema', (select nspname from pg_namespace where oid = stxnamespace),
      'text', left(substr(pg_get_statisticsobjdef(s.oid),
                          length(format('CREATE STATISTICS %s.%I ', stxnamespace::regnamespace, stxname)) + 1),
                   -length(format(' FROM %s', id::regclass))),
      'target', nullif(stxstattarget, -1)::text, 'needs', fanlog.ddl_needs(s.tableoid, s.oid)) order by s.oid)
    from pg_statistic_ext s where stxrelid = id);
end $$;

-- The relation may also be a view or a materialized view.
create function fanlog.ddl_table_extras(id oid) returns jsonb language plpgsql stable as $$
begin
  return jsonb_build_object('comments', fanlog.ddl_part_comments(id, 0), 'rules', fanlog.ddl_rules(id),
                            'statistics', fanlog.ddl_statistics(id))
      || coalesce(fanlog.ddl_configuration(id), '{}');
end $$;
