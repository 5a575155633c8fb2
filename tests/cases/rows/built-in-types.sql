-- Every built-in type, in a table with a key and in one whose rows are matched whole.
-- setup
CREATE TABLE keyed (id int PRIMARY KEY, bo bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, nu numeric,
  ns numeric(8,3), mo money, ch "char", na name, bp char(5), vc varchar(9), te text, by bytea, da date, ti time,
  tz timetz, ts timestamp, tt timestamptz, iv interval, uu uuid, js json, jb jsonb, jp jsonpath, xm xml, bi bit(4),
  vb varbit, ip inet, ci cidr, ma macaddr, m8 macaddr8, po point, li line, ls lseg, bx box, pa path, pg polygon,
  cr circle, tv tsvector, tq tsquery, r4 int4range, r8 int8range, rn numrange, rd daterange, rt tsrange, rz tstzrange,
  mr int4multirange, md datemultirange, oi oid, td tid, xi xid, x8 xid8, cd cid, ln pg_lsn, sn pg_snapshot,
  rc regclass, ry regtype, rp regproc, rf regconfig, rs regnamespace, iw int2vector, ow oidvector, cu refcursor);
CREATE TABLE whole (LIKE keyed);
-- changes
INSERT INTO keyed VALUES (1, true, -32768, -2147483648, -9223372036854775808, 0.1, 0.1, 1.500, 12345.678, 12.34, 'x',
  'a name', 'ab', 'ab  ', 'żółć 🙂', '\x0001ff', '2031-02-03', '04:05:06.789', '04:05:06+05:30',
  '2031-02-03 04:05:06.789012', '2031-02-03 04:05:06-08', '1 year -2 mons 3 days -04:05:06.7',
  'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "b": 2}', '{"b": [1, 2.50]}', '$.a[*] ? (@ > 1)',
  '<a x="1">b</a>text', B'1010', B'001', '192.0.2.1/24', '2001:db8::/32', '08:00:2b:01:02:03',
  '08:00:2b:01:02:03:04:05', '(1.5,-2)', '{1,2,3}', '[(0,0),(1,1)]', '(1,1),(0,0)', '[(0,0),(1,1),(2,0)]',
  '((0,0),(1,1),(2,0))', '<(0,0),2>', 'a:1A fat:2', 'fat & !rat', '[1,5)', 'empty', '(1.5,)', '[2031-01-01,infinity)',
  '[2031-01-01,2031-01-02]', '(,2031-01-02 00:00+02)', '{[1,2),[4,6)}', '{}', 4294967295, '(3,4)', '77',
  '18446744073709551615', '5', '16/B374D848', '10:20:14,15', 'keyed', 'int4', 'now', 'english', 'public', '1 2', '3 4',
  'cursor');
INSERT INTO keyed (id) VALUES (2);
INSERT INTO keyed (id, bo, i2, i4, i8, f4, f8, nu, te, vc) VALUES
  (3, false, 32767, 2147483647, 9223372036854775807, 3.4028235e38, 1.7976931348623157e308, 1e300, '007', '1e3'),
  (4, NULL, 0, 0, 0, 1e-45, 5e-324, 0.000, '1.0', ' 1'),
  (5, NULL, 0, 0, 0, 'NaN', 'Infinity', '-Infinity', 'NaN', '');
INSERT INTO whole SELECT * FROM keyed;
INSERT INTO whole SELECT * FROM keyed;
UPDATE keyed SET id = id + 10;
UPDATE whole SET i2 = 1 WHERE id IN (1, 2, 5);
DELETE FROM whole WHERE ctid IN (SELECT min(ctid) FROM whole GROUP BY id);
