-- A value of 100 MB, written and then left untouched.
-- setup
CREATE TABLE film (id int PRIMARY KEY, views int, reel text);
ALTER TABLE film ALTER reel SET STORAGE EXTERNAL;
-- changes
INSERT INTO film SELECT 1, 0, repeat(string_agg(md5(g::text), ''), 100) FROM generate_series(1,32768) g;
INSERT INTO film VALUES (2, 0, 'short');
UPDATE film SET views = 1;
UPDATE film SET id = 3 WHERE id = 1;
