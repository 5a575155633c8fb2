-- An operator family's definition has its operator classes as parts. CREATE OPERATOR CLASS binds some operators and
-- functions to the class and leaves others loose in the family, so one statement changes both.

-- Those that are bound to `class`, or with 0 the loose ones. Each `text` is an item of CREATE OPERATOR CLASS.
create function fanlog.ddl_family_members(family oid, class oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_agg(jsonb_build_object(
      'name', format('%s %s (%s)', what, number, array_to_string(types, ', ')), 'what', what, 'number', number::text,
      'arguments', types, 'text', words, 'needs', fanlog.ddl_needs(catalog, id)) order by what, id)
    from (
      select tableoid, oid, 'OPERATOR', amopstrategy,
             array[format_type(amoplefttype, null), format_type(amoprighttype, null)],
             concat('OPERATOR ', amopstrategy, ' ', amopopr::regoperator::text,
                    (select format(' FOR ORDER BY %s.%I', opfnamespace::regnamespace, opfname) from pg_opfamily
                     where oid = amopsortfamily))
      from pg_amop where amopfamily = family
      union all
      select tableoid, oid, 'FUNCTION', amprocnum,
             array[format_type(amproclefttype, null), format_type(amprocrighttype, null)],
             format('FUNCTION %s (%s, %s) %s', amprocnum, format_type(amproclefttype, null),
                    format_type(amprocrighttype, null), amproc::oid::regprocedure)
      from pg_amproc where amprocfamily = family) members(catalog, id, what, number, types, words)
    where class = coalesce((select refobjid from pg_depend
                            where classid = catalog and objid = id and refclassid = 'pg_opclass'::regclass limit 1), 0));
end $$;

create function fanlog.ddl_operator_family(id oid) returns jsonb language plpgsql stable as $$
begin
  return (
    select fanlog.ddl_head(opfnamespace, opfname, opfowner, null) || fanlog.ddl_new_kind('operator family')
      || jsonb_build_object(
        'method', (select amname from pg_am where oid = opfmethod),
        'members', fanlog.ddl_family_members(id, 0),
        'classes', (
          select jsonb_agg(jsonb_build_object(
            'id', c.oid::int8, 'name', opcname, 'schema', (select nspname from pg_namespace where oid = opcnamespace),
            'is_default', opcdefault, 'type', format_type(opcintype, null),
            'storage', format_type(coalesce(nullif(opckeytype, 0), opcintype), null),
            'members', fanlog.ddl_family_members(id, c.oid), 'comment', fanlog.ddl_comment(c.tableoid, c.oid),
            'needs', fanlog.ddl_needs(c.tableoid, c.oid)) order by c.oid)
          from pg_opclass c where opcmethod = opfmethod and opcfamily = id))
    from pg_opfamily where oid = id);
end $$;
