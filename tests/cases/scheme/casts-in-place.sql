-- Changes of type that rewrite nothing, and values that only the catalog holds.
-- setup
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE DOMAIN seven AS int DEFAULT 7;
CREATE TABLE t (id int PRIMARY KEY, a int, b cidr, c timestamp, d xml, e text, f varchar(9), g timestamptz);
INSERT INTO t VALUES (1, -1, '10.0.0.1/32', '2030-01-01', '<?xml version="1.0"?><a/>', 'x  ', 'y  ', '2030-01-01 05:00+00');
CREATE TABLE u (id int PRIMARY KEY);
INSERT INTO u VALUES (1);
-- changes
SET TimeZone = 'UTC';
ALTER TABLE t ALTER a TYPE oid, ALTER b TYPE inet, ALTER c TYPE timestamptz, ALTER d TYPE text, ALTER e TYPE bpchar;
ALTER TABLE t ALTER g TYPE timestamp;
ALTER TABLE u ADD m mood DEFAULT 'low', ADD s seven, ADD grid int[] DEFAULT '{{1,2},{3,NULL}}', ADD c char(4) DEFAULT 'a',
  ADD b box DEFAULT '(1,1),(0,0)', ADD z text DEFAULT '', ADD y boolean DEFAULT true, ADD at timestamp DEFAULT now();
ALTER TYPE mood RENAME VALUE 'low' TO 'flat';
ALTER DOMAIN seven SET DEFAULT 8;
ALTER TABLE u ALTER at TYPE timestamptz;
VACUUM FULL u;
ALTER TABLE u ADD last int;
INSERT INTO u (id) VALUES (2);
