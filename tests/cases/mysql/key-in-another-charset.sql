-- Many rows are found at once by a key of several columns, whose text is not in the connection's character set.
-- setup
CREATE TABLE town (n INT, name VARCHAR(9) CHARACTER SET latin1, code CHAR(2) CHARACTER SET utf16, size INT, PRIMARY KEY (n, name, code), UNIQUE (size));
INSERT INTO town VALUES (1, 'é', 'a', 1), (2, 'ü', 'b', 2), (3, 'ß', 'c', 3), (4, 'ø', 'd', 4), (5, 'å', 'e', 5), (6, 'ñ', 'f', 6);
-- changes
UPDATE town SET size = size + 10;
DELETE FROM town WHERE n > 1;
