-- A typed table changes with its type, and a table's row type can be a column's.
-- setup
CREATE TYPE person AS (id int, name text);
CREATE TABLE staff OF person (PRIMARY KEY (id));
CREATE TABLE point2 (x int PRIMARY KEY, y int);
CREATE TABLE shape (id int PRIMARY KEY, at point2, path point2[]);
INSERT INTO staff VALUES (1, 'a');
INSERT INTO shape VALUES (1, (1,2), ARRAY[(3,4)::point2]);
-- changes
ALTER TYPE person ADD ATTRIBUTE age int CASCADE;
INSERT INTO staff VALUES (2, 'b', 30);
ALTER TYPE person RENAME ATTRIBUTE name TO label CASCADE;
INSERT INTO staff VALUES (3, 'c', 40);
ALTER TYPE person ALTER ATTRIBUTE age TYPE bigint CASCADE;
ALTER TYPE person DROP ATTRIBUTE label CASCADE;
INSERT INTO staff VALUES (4, 50);
ALTER TABLE staff NOT OF;
ALTER TABLE point2 ADD z int;
INSERT INTO shape VALUES (2, (1,2,3), ARRAY[(4,5,6)::point2]);
ALTER TABLE point2 DROP y;
INSERT INTO shape VALUES (3, (1,3), NULL);
