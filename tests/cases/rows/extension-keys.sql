-- Keys whose equality lives in an extension, outside the search path.
-- setup
CREATE SCHEMA ext;
CREATE EXTENSION citext SCHEMA ext;
CREATE EXTENSION ltree;
CREATE EXTENSION hstore;
CREATE TABLE login (email ext.citext PRIMARY KEY, tags hstore);
CREATE TABLE branch (path ltree PRIMARY KEY, n int);
CREATE TABLE alias (name ext.citext, tags hstore);
CREATE INDEX ON branch USING gist (path);
INSERT INTO login VALUES ('Ann@example.org', 'a=>1'), ('bob@example.org', NULL), ('Cy@example.org', '');
INSERT INTO branch VALUES ('top', 1), ('top.left', 2);
INSERT INTO alias VALUES ('ann', 'a=>1'), ('ANN', 'a=>1');
-- changes
UPDATE login SET email = 'ANN@EXAMPLE.ORG' WHERE tags ? 'a';
BEGIN;
DELETE FROM login WHERE tags IS NULL;
INSERT INTO login VALUES ('BOB@example.org', 'b=>NULL');
COMMIT;
UPDATE branch SET path = 'root' || path;
DELETE FROM alias WHERE name::text = 'ANN';
