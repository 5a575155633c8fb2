-- A virtual column has no stored value, so the log might lack it, above all in the old row of a table without a key.
-- setup
CREATE TABLE keyed (id INT PRIMARY KEY, n INT, note TEXT, twice INT AS (2 * n) VIRTUAL, loud TEXT AS (upper(note)) VIRTUAL,
                    next INT AS (n + 1) STORED);
CREATE TABLE keyless (n INT, note TEXT, twice INT AS (2 * n) VIRTUAL, loud TEXT AS (upper(note)) VIRTUAL);
INSERT INTO keyed (id, n, note) VALUES (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c');
INSERT INTO keyless (n, note) SELECT n, note FROM keyed;
-- changes
INSERT INTO keyed (id, n, note) VALUES (4, 4, 'd'), (1, 0, '') ON DUPLICATE KEY UPDATE n = 10;
UPDATE keyed SET note = 'new' WHERE id = 2;
REPLACE INTO keyed (id, n, note) VALUES (3, 30, 'e');
UPDATE keyless SET n = 10 WHERE n = 1;
DELETE FROM keyless WHERE n = 2;
