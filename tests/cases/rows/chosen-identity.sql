-- A replica identity that is not the primary key, and indexes that cannot be a key.
-- setup
CREATE TABLE badge (id int PRIMARY KEY, code text NOT NULL, v int);
CREATE UNIQUE INDEX badge_code ON badge (code) INCLUDE (v);
ALTER TABLE badge REPLICA IDENTITY USING INDEX badge_code;
CREATE TABLE muted (id int PRIMARY KEY, v int);
ALTER TABLE muted REPLICA IDENTITY NOTHING;
CREATE TABLE loose (a int UNIQUE, b int NOT NULL);
CREATE UNIQUE INDEX ON loose (b) WHERE b > 10;
CREATE TABLE booking (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
INSERT INTO badge VALUES (1,'a',0), (2,'b',0);
INSERT INTO muted VALUES (1,0), (2,0);
INSERT INTO loose VALUES (NULL,1), (NULL,1), (1,11);
INSERT INTO booking VALUES (1,'[1,3)'), (2,'[3,5)');
-- changes
UPDATE badge SET id = 9 WHERE code = 'a';
UPDATE badge SET code = 'z' WHERE id = 2;
UPDATE muted SET v = 1 WHERE id = 1;
DELETE FROM muted WHERE id = 2;
UPDATE loose SET b = 2 WHERE ctid = (SELECT min(ctid) FROM loose);
BEGIN;
UPDATE booking SET during = '[8,9)' WHERE id = 1;
UPDATE booking SET during = '[1,3)' WHERE id = 2;
UPDATE booking SET during = '[3,5)' WHERE id = 1;
COMMIT;
