-- DDL and rewrites inside a transaction that is sent before its commit.
-- setup
CREATE TABLE heap (id int PRIMARY KEY, pad text DEFAULT repeat('p',200));
CREATE TABLE packed (id int PRIMARY KEY);
INSERT INTO packed SELECT generate_series(1,100);
-- changes
BEGIN;
INSERT INTO heap (id) SELECT generate_series(1,1500);
ALTER TABLE heap ADD n int DEFAULT 1;
INSERT INTO heap (id) SELECT generate_series(2001,3500);
ALTER TABLE heap ALTER n TYPE text USING 'n' || id, DROP pad;
UPDATE heap SET n = n || '!' WHERE id % 2 = 0;
CREATE TABLE copied AS SELECT * FROM heap;
DELETE FROM copied WHERE id > 100;
COMMIT;
VACUUM FULL packed;
CLUSTER packed USING packed_pkey;
DELETE FROM packed WHERE id > 50;
