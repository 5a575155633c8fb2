-- Tables, columns and indexes trade names.
-- setup
CREATE TABLE blue (id int PRIMARY KEY, a text, b int);
CREATE TABLE green (id int PRIMARY KEY, c date);
INSERT INTO blue VALUES (1,'a',2);
INSERT INTO green VALUES (1,'2031-01-01');
-- changes
BEGIN;
ALTER TABLE blue RENAME a TO spare;
ALTER TABLE blue RENAME b TO a;
ALTER TABLE blue RENAME spare TO b;
ALTER TABLE blue RENAME TO spare;
ALTER TABLE green RENAME TO blue;
ALTER TABLE spare RENAME TO green;
ALTER INDEX blue_pkey RENAME TO spare;
ALTER INDEX green_pkey RENAME TO blue_pkey;
ALTER INDEX spare RENAME TO green_pkey;
INSERT INTO green VALUES (2,'b',3);
COMMIT;
INSERT INTO blue VALUES (2,'2031-01-02');
