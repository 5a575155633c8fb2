CREATE TABLE animal (id int PRIMARY KEY, name text NOT NULL DEFAULT 'x' CHECK (name <> ''), legs int);
CREATE TABLE pet (owner text, CHECK (owner <> '') NO INHERIT);
CREATE TABLE dog (tricks int, legs int) INHERITS (pet, animal);
CREATE TABLE puppy () INHERITS (dog);

ALTER TABLE animal ADD weight int DEFAULT 3, ADD CONSTRAINT light CHECK (weight < 100);
ALTER TABLE animal RENAME name TO called;
ALTER TABLE animal ALTER weight TYPE numeric;
ALTER TABLE animal DROP legs;

ALTER TABLE ONLY animal DROP CONSTRAINT light;
ALTER TABLE dog NO INHERIT animal;
CREATE TABLE cat (LIKE animal INCLUDING ALL);
ALTER TABLE cat INHERIT animal;

DROP TABLE pet CASCADE;
