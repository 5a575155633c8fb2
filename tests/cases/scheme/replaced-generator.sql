-- A generated column keeps its stored values when it stops being generated.
-- setup
CREATE FUNCTION rate(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 2';
CREATE TABLE t (id int PRIMARY KEY, v int, note text, g int GENERATED ALWAYS AS (rate(v)) STORED);
INSERT INTO t VALUES (1, 1), (2, 2);
-- changes
CREATE OR REPLACE FUNCTION rate(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT $1 * 3';
UPDATE t SET note = 'touched' WHERE id = 1;
INSERT INTO t VALUES (3, 3);
ALTER TABLE t ALTER g DROP EXPRESSION;
INSERT INTO t VALUES (4, 4, NULL, 0);
