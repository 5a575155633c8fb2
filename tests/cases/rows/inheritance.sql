-- A change to a parent's row must not touch a child's row with the same key.
-- setup
CREATE TABLE city (id int PRIMARY KEY, name text CHECK (name <> ''));
CREATE TABLE port (depth int);
CREATE TABLE capital (country text, PRIMARY KEY (id)) INHERITS (city);
CREATE TABLE harbour_capital () INHERITS (capital, port);
INSERT INTO city VALUES (1,'a'), (2,'b');
INSERT INTO capital VALUES (1,'c','x'), (2,'d','y');
INSERT INTO harbour_capital VALUES (1,'e','z',9);
-- changes
UPDATE ONLY city SET name = 'parent' WHERE id = 1;
DELETE FROM ONLY city WHERE id = 2;
UPDATE city SET name = name || '!';
INSERT INTO port VALUES (3);
TRUNCATE ONLY port;
