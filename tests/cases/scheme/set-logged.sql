-- An unlogged table's rows were never in the log.
-- setup
CREATE UNLOGGED TABLE staging (id int PRIMARY KEY, v text);
CREATE TABLE steady (id int PRIMARY KEY);
INSERT INTO staging VALUES (1,'a'), (2,'b');
INSERT INTO steady VALUES (1), (2);
-- changes
UPDATE staging SET v = 'c' WHERE id = 1;
ALTER TABLE staging SET LOGGED;
INSERT INTO staging VALUES (3,'d');
ALTER TABLE steady SET UNLOGGED;
UPDATE steady SET id = 5 WHERE id = 1;
ALTER TABLE steady SET LOGGED;
INSERT INTO steady VALUES (3);
