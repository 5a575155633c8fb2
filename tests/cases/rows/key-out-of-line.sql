-- A key that is stored out of line is sent as unchanged.
-- setup
CREATE TABLE doc (k text PRIMARY KEY, n int, body text);
ALTER TABLE doc ALTER k SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL;
INSERT INTO doc SELECT repeat(g::text, 2400), g, repeat('b', 9000) FROM generate_series(1,4) g;
-- changes
UPDATE doc SET n = 10 WHERE n = 1;
UPDATE doc SET k = repeat('x', 2400) WHERE n = 2;
UPDATE doc SET n = 20 WHERE n = 2;
DELETE FROM doc WHERE n = 3;
BEGIN;
INSERT INTO doc VALUES (repeat('y', 2400), 5, repeat('c', 9000));
UPDATE doc SET n = 50 WHERE n = 5;
COMMIT;
