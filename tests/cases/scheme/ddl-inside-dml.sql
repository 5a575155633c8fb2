-- Statements that run other statements.
-- setup
CREATE TABLE log (n serial PRIMARY KEY, what text);
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
CREATE FUNCTION noted(text) RETURNS int LANGUAGE sql AS 'INSERT INTO public.log (what) VALUES ($1) RETURNING n';
CREATE FUNCTION spawn() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  EXECUTE format('CREATE TABLE child%s (id int PRIMARY KEY)', NEW.id);
  EXECUTE format('INSERT INTO child%s VALUES (1)', NEW.id);
  RETURN NEW; END $$;
CREATE TRIGGER spawn BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION spawn();
-- changes
INSERT INTO t VALUES (3), (4);
ALTER TABLE t ADD n int DEFAULT noted('default');
CREATE TABLE made AS SELECT noted('as') n FROM t;
PREPARE few AS SELECT * FROM t;
CREATE TABLE executed AS EXECUTE few;
CREATE SCHEMA shop CREATE TABLE item (id serial PRIMARY KEY) CREATE VIEW items AS SELECT * FROM item CREATE INDEX ON item (id);
INSERT INTO shop.item DEFAULT VALUES;
BEGIN;
ALTER TABLE made ADD late int DEFAULT 3;
INSERT INTO made VALUES (0, 0);
PREPARE TRANSACTION 'scheme case';
INSERT INTO log (what) VALUES ('between');
COMMIT PREPARED 'scheme case';
