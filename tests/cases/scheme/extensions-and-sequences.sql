-- Extensions and sequences come, change and go.
-- setup
CREATE EXTENSION ltree;
CREATE SEQUENCE spare;
CREATE TABLE tag (id int PRIMARY KEY, path ltree);
INSERT INTO tag VALUES (1,'a.b');
-- changes
CREATE EXTENSION citext;
CREATE SEQUENCE tag_no START 50 INCREMENT 5;
ALTER TABLE tag ADD name citext UNIQUE, ALTER id SET DEFAULT nextval('tag_no');
INSERT INTO tag (name) VALUES ('Mixed');
ALTER SEQUENCE tag_no MAXVALUE 1000 OWNED BY tag.id;
ALTER SEQUENCE tag_no RENAME TO tag_id;
DROP SEQUENCE spare;
DROP EXTENSION ltree CASCADE;
INSERT INTO tag (name) VALUES ('Other');
