-- DDL under another search path, and under the replica role.
-- setup
CREATE SCHEMA app;
CREATE TABLE app.thing (id int PRIMARY KEY);
CREATE TABLE public.thing (id int PRIMARY KEY);
-- changes
SET search_path = app;
CREATE TYPE size AS ENUM ('s','m');
CREATE FUNCTION usual() RETURNS size LANGUAGE sql AS $$ SELECT 'm'::app.size $$;
ALTER TABLE thing ADD s size DEFAULT usual();
INSERT INTO thing VALUES (1);
SET session_replication_role = replica;
CREATE TABLE quiet (v text);
INSERT INTO quiet VALUES ('a');
UPDATE quiet SET v = 'b';
ALTER TABLE public.thing ADD n int;
INSERT INTO public.thing VALUES (1,2);
