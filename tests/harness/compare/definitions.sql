-- One line for each object of a user. Replica identities are left out, as Fanlog sets them on the source. So
-- are the search paths that a sink gives to functions, what it makes to hash an enum, and its triggers.
WITH space AS (
  SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$|fanlog$)'
), member AS (
  SELECT objid FROM pg_depend WHERE deptype = 'e'
), relation AS (
  SELECT * FROM pg_class
  WHERE relnamespace IN (SELECT oid FROM space) AND relpersistence = 'p' AND oid NOT IN (TABLE member)
), own_type AS (
  SELECT * FROM pg_type WHERE typnamespace IN (SELECT oid FROM space) AND oid NOT IN (TABLE member)
)
SELECT format('schema %I', nspname) FROM space
UNION ALL
SELECT format('extension %I in %s', extname, extnamespace::regnamespace) FROM pg_extension
UNION ALL
SELECT format('enum %s %s', t.oid::regtype,
              ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder))
FROM own_type t WHERE typtype = 'e'
UNION ALL
SELECT format('domain %s %s not null: %s default: %s', oid::regtype, format_type(typbasetype, typtypmod), typnotnull,
              pg_get_expr(typdefaultbin, 0))
FROM own_type WHERE typtype = 'd'
UNION ALL
SELECT format('function %s', regexp_replace(pg_get_functiondef(oid), ' SET search_path TO [^\n]*''pg_temp''\n', ''))
FROM pg_proc WHERE pronamespace IN (SELECT oid FROM space) AND oid NOT IN (TABLE member) AND prokind <> 'a'
  AND proname !~ '^fanlog_hash_'
UNION ALL
SELECT format('sequence %s %s from %s by %s in %s..%s cycle: %s', seqrelid::regclass, seqtypid::regtype, seqstart,
              seqincrement, seqmin, seqmax, seqcycle)
FROM pg_sequence WHERE seqrelid IN (SELECT oid FROM relation)
UNION ALL
SELECT format('relation %s kind: %s %s %s parents: %s', r.oid::regclass, relkind,
              regexp_replace(pg_get_partkeydef(r.oid), ' \S+\.fanlog_hash_\w+', '', 'g'),
              pg_get_expr(relpartbound, r.oid),
              ARRAY(SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = r.oid ORDER BY inhseqno))
FROM relation r WHERE relkind IN ('r', 'p', 'c', 'v')
UNION ALL
SELECT format('column %s.%I number %s %s collate %s not null: %s identity: %s generated: %s default: %s',
              attrelid::regclass, attname, rank() OVER (PARTITION BY attrelid ORDER BY attnum),
              format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity, attgenerated,
              -- A field that was added after a ROW() default is a NULL without a type, which no statement can make.
              replace(pg_get_expr(adbin, adrelid), 'NULL::integer', 'NULL'))
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid IN (SELECT oid FROM relation WHERE relkind IN ('r', 'p', 'c', 'v')) AND attnum > 0 AND NOT attisdropped
UNION ALL
SELECT format('index %s valid: %s', pg_get_indexdef(indexrelid), indisvalid)
FROM pg_index WHERE indrelid IN (SELECT oid FROM relation)
UNION ALL
SELECT format('constraint %I of %s %s %s', conname, conrelid::regclass, contypid::regtype, pg_get_constraintdef(oid))
FROM pg_constraint
WHERE contype <> 'n' AND conname !~ '^_fanlog_'
  AND (conrelid IN (SELECT oid FROM relation) OR contypid IN (SELECT oid FROM own_type))
UNION ALL
SELECT format('view %s %s', oid::regclass, pg_get_viewdef(oid)) FROM relation WHERE relkind = 'v'
UNION ALL
SELECT format('trigger %s', pg_get_triggerdef(oid))
FROM pg_trigger WHERE NOT tgisinternal AND tgname !~ '^_fanlog_' AND tgrelid IN (SELECT oid FROM relation)
