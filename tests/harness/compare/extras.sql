-- One line for each comment, rule, statistics object, materialized view, base type, operator class and text search
-- object of a user. The classes that a sink makes to hash an enum are left out.
WITH own AS (
  SELECT class, id FROM (
    SELECT tableoid, oid, relnamespace FROM pg_class WHERE relpersistence = 'p'
    UNION ALL SELECT tableoid, oid, typnamespace FROM pg_type
    UNION ALL SELECT tableoid, oid, opcnamespace FROM pg_opclass WHERE opcname !~ '^fanlog_hash_'
    UNION ALL SELECT tableoid, oid, opfnamespace FROM pg_opfamily WHERE opfname !~ '^fanlog_hash_'
    UNION ALL SELECT tableoid, oid, dictnamespace FROM pg_ts_dict
    UNION ALL SELECT tableoid, oid, cfgnamespace FROM pg_ts_config) objects(class, id, namespace)
  WHERE id >= 16384 AND namespace::regnamespace::text !~ '^(pg_|fanlog$)'
    AND (class, id) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
)
SELECT format('comment on %s %s: %s', type, identity, description)
FROM pg_description, pg_identify_object(classoid, objoid, objsubid)
WHERE objoid >= 16384 AND schema IS DISTINCT FROM 'fanlog' AND type NOT IN ('extension', 'event trigger', 'publication')
  AND identity <> 'fanlog' AND (classoid, objoid) NOT IN (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
UNION ALL
SELECT format('rule %s', pg_get_ruledef(oid)) FROM pg_rewrite
WHERE rulename <> '_RETURN' AND ('pg_class'::regclass, ev_class) IN (TABLE own)
UNION ALL
SELECT format('statistics %s target: %s', pg_get_statisticsobjdef(oid), nullif(stxstattarget, -1)) FROM pg_statistic_ext
WHERE ('pg_class'::regclass, stxrelid) IN (TABLE own)
UNION ALL
SELECT format('materialized view %s %s populated: %s %s', oid::regclass, reloptions, relispopulated, pg_get_viewdef(oid))
FROM pg_class WHERE relkind = 'm' AND (tableoid, oid) IN (TABLE own)
UNION ALL
SELECT format('base type %s %s', oid::regtype, (typinput, typoutput, typlen, typbyval, typalign, typstorage, typcategory,
                                                typdefault, typdelim, typcollation <> 0))
FROM pg_type WHERE typtype = 'b' AND typarray <> 0 AND (tableoid, oid) IN (TABLE own)
UNION ALL
SELECT format('dictionary %s %s', oid::regdictionary, dictinitoption) FROM pg_ts_dict WHERE (tableoid, oid) IN (TABLE own)
UNION ALL
SELECT format('text search configuration %s %s', oid::regconfig,
              ARRAY(SELECT (maptokentype, mapdict::regdictionary) FROM pg_ts_config_map WHERE mapcfg = oid
                    ORDER BY maptokentype, mapseqno))
FROM pg_ts_config WHERE (tableoid, oid) IN (TABLE own)
UNION ALL
SELECT format('operator class %s %s', (pg_identify_object(tableoid, oid, 0)).identity,
              (opcintype::regtype, opckeytype::regtype, opcdefault))
FROM pg_opclass WHERE (tableoid, oid) IN (TABLE own)
UNION ALL
SELECT format('operator family %s %s %s', (pg_identify_object(tableoid, oid, 0)).identity,
              ARRAY(SELECT (amopstrategy, amopopr::regoperator)::text FROM pg_amop WHERE amopfamily = f.oid ORDER BY 1),
              ARRAY(SELECT (amprocnum, amproclefttype::regtype, amproc)::text FROM pg_amproc WHERE amprocfamily = f.oid
                    ORDER BY 1))
FROM pg_opfamily f WHERE (tableoid, oid) IN (TABLE own)
