-- Values that are equal and yet are written differently.
-- setup
CREATE TABLE rate (k numeric PRIMARY KEY, v text);
CREATE TABLE reading (n numeric, f float8, i interval);
INSERT INTO rate VALUES (1.0, 'a'), (2.0, 'b');
INSERT INTO reading VALUES (1.0, 0, '1 day'), (1.00, 0, '1 day'), (1.0, '-0', '1 day'), (1.0, 0, '24 hours');
-- changes
UPDATE rate SET k = 1.000 WHERE v = 'a';
BEGIN;
DELETE FROM rate WHERE v = 'b';
INSERT INTO rate VALUES (2, 'c');
COMMIT;
DELETE FROM reading WHERE n::text = '1.00';
UPDATE reading SET n = 7 WHERE i::text = '24:00:00';
UPDATE reading SET n = 8 WHERE f::text = '-0';
