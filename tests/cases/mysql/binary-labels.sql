-- An ENUM or a SET in the character set `binary` still has labels, which are text.
-- setup
CREATE TABLE flag (id INT PRIMARY KEY, colour ENUM('red', 'Red') CHARACTER SET binary, marks SET('a', 'A') CHARACTER SET binary);
INSERT INTO flag VALUES (1, 'red', 'a,A');
-- changes
INSERT INTO flag VALUES (2, 'Red', 'A'), (3, NULL, '');
ALTER TABLE flag ADD size ENUM('small', 'large') CHARACTER SET binary NOT NULL;
