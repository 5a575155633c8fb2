-- A minimal image leaves a virtual column out, though the update has changed it.
-- setup
CREATE TABLE word (id INT PRIMARY KEY, n INT, twice INT AS (2 * n) VIRTUAL, more INT AS (twice + 1) VIRTUAL);
INSERT INTO word (id, n) VALUES (1, 1), (2, 2);
-- changes
SET binlog_row_image = MINIMAL;
UPDATE word SET n = 40 WHERE id = 2;
