-- Changes of a type that change how stored rows read, though no row is logged.
-- setup
CREATE TYPE mood AS ENUM ('sad','fine');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN score AS int CHECK (VALUE >= 0);
CREATE TABLE diary (id int PRIMARY KEY, m mood, ms mood[], p pair, s score);
INSERT INTO diary VALUES (1,'sad','{sad,fine}',ROW(1,'x'),1);
-- changes
ALTER TYPE mood RENAME VALUE 'sad' TO 'low';
ALTER TYPE mood RENAME TO temper;
ALTER TYPE pair ADD ATTRIBUTE c date;
ALTER TYPE pair RENAME ATTRIBUTE a TO first;
INSERT INTO diary VALUES (2,'low','{low}',ROW(2,'y','2031-01-01'),2);
ALTER TYPE pair DROP ATTRIBUTE b;
ALTER DOMAIN score ADD CONSTRAINT capped CHECK (VALUE < 100);
ALTER DOMAIN score DROP CONSTRAINT score_check;
ALTER DOMAIN score SET DEFAULT -1;
INSERT INTO diary (id) VALUES (3);
