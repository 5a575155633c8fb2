-- A table with rows and no columns, and one with nothing but a key.
-- setup
CREATE TABLE blank ();
CREATE TABLE bare (id int PRIMARY KEY);
INSERT INTO blank SELECT FROM generate_series(1,3);
INSERT INTO bare VALUES (1), (2);
-- changes
INSERT INTO blank SELECT FROM generate_series(1,2);
DELETE FROM blank WHERE ctid = (SELECT min(ctid) FROM blank);
UPDATE bare SET id = id;
UPDATE bare SET id = 3 WHERE id = 1;
