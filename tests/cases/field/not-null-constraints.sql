-- PostgreSQL 18: a NOT NULL can be NO INHERIT or NOT VALID, and a check or a foreign key NOT ENFORCED.
-- version: 18
-- setup
CREATE TABLE animal (id int PRIMARY KEY, name text, legs int CHECK (legs > 0) NOT ENFORCED);
CREATE TABLE stray () INHERITS (animal);
CREATE TABLE pen (animal int CONSTRAINT kept REFERENCES animal, size int);
INSERT INTO animal VALUES (1, 'eel', 0);
INSERT INTO stray VALUES (2, NULL, 4);
INSERT INTO pen VALUES (1, NULL);
-- changes
ALTER TABLE animal ADD CONSTRAINT named NOT NULL name NO INHERIT;
ALTER TABLE pen ADD CONSTRAINT sized NOT NULL size NOT VALID;
ALTER TABLE pen ALTER CONSTRAINT kept NOT ENFORCED;
INSERT INTO stray VALUES (3, NULL, -1);
INSERT INTO pen VALUES (99, 1);
UPDATE pen SET size = 2;
ALTER TABLE pen VALIDATE CONSTRAINT sized;
