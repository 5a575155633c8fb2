CREATE EXTENSION citext;
CREATE TYPE phase AS ENUM ('solid', 'gas');
CREATE TYPE span AS (lo int, tag text, p phase);
CREATE FUNCTION is_short(bytea) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT length($1) < 9';
CREATE DOMAIN blob AS bytea DEFAULT '\x00' CHECK (is_short(VALUE));
CREATE TYPE floats AS RANGE (subtype = float8, subtype_diff = float8mi);
CREATE COLLATION plain (locale = 'C');
CREATE TABLE sample (id int PRIMARY KEY, p phase, ps phase[], s span, b blob, f floats, m floats_multirange,
                     mail citext UNIQUE, word text COLLATE plain, EXCLUDE USING gist (f WITH &&));
CREATE TABLE holder (whole sample);
CREATE SEQUENCE ticket AS smallint START 5 CYCLE;

ALTER TYPE phase ADD VALUE 'liquid' BEFORE 'gas';
ALTER TYPE phase ADD VALUE 'ice' BEFORE 'solid';
ALTER TYPE span ADD ATTRIBUTE hi int;
ALTER TYPE span RENAME ATTRIBUTE tag TO label;
ALTER TYPE span DROP ATTRIBUTE lo;
ALTER DOMAIN blob DROP DEFAULT;
ALTER SEQUENCE ticket MINVALUE 50 START 60 RESTART OWNED BY sample.id;
ALTER TABLE sample ALTER id SET DEFAULT nextval('ticket');
DROP TABLE holder;

ALTER DOMAIN blob SET NOT NULL;
ALTER DOMAIN blob ADD CONSTRAINT filled CHECK (VALUE <> '');
ALTER FUNCTION is_short RENAME TO is_brief;
ALTER TYPE phase RENAME TO state;
ALTER COLLATION plain RENAME TO bytewise;
CREATE SCHEMA kinds;
ALTER TYPE span SET SCHEMA kinds;
ALTER EXTENSION citext SET SCHEMA kinds;

ALTER DOMAIN blob DROP CONSTRAINT filled;
DROP TYPE state CASCADE;
CREATE TYPE state AS ENUM ('plasma');
ALTER TABLE sample ADD COLUMN p state;
DROP EXTENSION citext CASCADE;
DROP FUNCTION is_brief CASCADE;
DROP SEQUENCE ticket CASCADE;
