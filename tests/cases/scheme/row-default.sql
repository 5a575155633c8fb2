-- A default of a composite type gains a field with the type.
-- setup
CREATE TYPE pair AS (n int, t text);
CREATE TABLE t (id int PRIMARY KEY, p pair DEFAULT ROW(1, 'a'));
INSERT INTO t VALUES (1);
-- changes
ALTER TYPE pair ADD ATTRIBUTE more int;
INSERT INTO t VALUES (2);
