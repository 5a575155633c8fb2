-- A column's type and the functions that read and write it need each other.
-- setup
CREATE TYPE tag;
CREATE FUNCTION tag_in(cstring) RETURNS tag LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION tag_out(tag) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE tag (INPUT = tag_in, OUTPUT = tag_out, LIKE = text);
CREATE TABLE label (id int PRIMARY KEY, name tag);
INSERT INTO label VALUES (1, 'a');
-- changes
INSERT INTO label SELECT generate_series(2, 20), 'b';
UPDATE label SET name = 'c' WHERE id = 1;
