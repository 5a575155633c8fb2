CREATE TABLE feed (id int PRIMARY KEY, v text, w int UNIQUE);
CREATE TABLE other (id serial PRIMARY KEY, feed int REFERENCES feed);
CREATE TYPE mood AS ENUM ('up', 'down');
CREATE TABLE diary (m mood DEFAULT 'up', n int CHECK (n > 0));
CREATE SCHEMA one CREATE TABLE t (a int PRIMARY KEY);
CREATE SCHEMA two CREATE TABLE t (b int PRIMARY KEY);

ALTER TABLE feed RENAME TO swap;
ALTER TABLE other RENAME TO feed;
ALTER TABLE swap RENAME TO other;
ALTER TABLE other RENAME v TO swap;
ALTER TABLE other RENAME w TO v;
ALTER TABLE other RENAME swap TO w;
ALTER INDEX feed_pkey RENAME TO swap;
ALTER INDEX other_pkey RENAME TO feed_pkey;
ALTER INDEX swap RENAME TO other_pkey;
ALTER TYPE mood RENAME VALUE 'up' TO 'swap';
ALTER TYPE mood RENAME VALUE 'down' TO 'up';
ALTER TYPE mood RENAME VALUE 'swap' TO 'down';
ALTER SCHEMA one RENAME TO swap;
ALTER SCHEMA two RENAME TO one;
ALTER SCHEMA swap RENAME TO two;

ALTER TYPE mood RENAME TO old_mood;
CREATE TYPE mood AS ENUM ('up', 'down', 'level');
ALTER TABLE diary ALTER m DROP DEFAULT, ALTER m TYPE mood USING m::text::mood, ALTER m SET DEFAULT 'level';
DROP TYPE old_mood;

DROP TABLE feed;
CREATE TABLE feed (v text, id serial PRIMARY KEY);
ALTER TABLE other DROP COLUMN v, ADD COLUMN v int UNIQUE;
ALTER TABLE diary RENAME TO diary_prev;
CREATE TABLE diary (id int PRIMARY KEY);
DROP SCHEMA one CASCADE;
CREATE SCHEMA one CREATE TABLE t (c text);
