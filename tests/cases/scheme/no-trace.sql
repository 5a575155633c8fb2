-- Temporary objects and DDL that is rolled back.
-- setup
CREATE TABLE keep (id int PRIMARY KEY, v text);
INSERT INTO keep VALUES (1,'a');
-- changes
CREATE TEMP TABLE scratch AS SELECT 2 AS id;
CREATE INDEX ON scratch (id);
CREATE TEMP VIEW glance AS SELECT * FROM keep;
CREATE FUNCTION pg_temp.two() RETURNS int LANGUAGE sql AS 'SELECT 2';
BEGIN;
ALTER TABLE keep ADD kept int;
SAVEPOINT s;
ALTER TABLE keep ADD lost int DEFAULT 1;
CREATE TABLE lost AS SELECT generate_series(1,5000) AS n;
INSERT INTO keep VALUES (9,'lost',9,9);
ROLLBACK TO s;
INSERT INTO keep SELECT id, 'b', 2 FROM scratch;
COMMIT;
DO $$ BEGIN
  DROP TABLE keep CASCADE;
  RAISE division_by_zero;
EXCEPTION WHEN division_by_zero THEN
  INSERT INTO keep VALUES (3,'c',3);
END $$;
