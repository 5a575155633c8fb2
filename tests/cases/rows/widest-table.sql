-- 1,600 columns, with a key and without.
-- setup
DO $$ BEGIN
  EXECUTE (SELECT format('CREATE TABLE wide (id int PRIMARY KEY, %s)', string_agg(format('c%s int2', g), ', '))
           FROM generate_series(1,1599) g);
END $$;
CREATE TABLE wide_whole (LIKE wide);
INSERT INTO wide (id, c1, c1599) VALUES (1,1,1), (2,2,2);
-- changes
DO $$ BEGIN
  EXECUTE (SELECT format('INSERT INTO wide VALUES (3, %s)', string_agg(g::text, ', ')) FROM generate_series(1,1599) g);
END $$;
INSERT INTO wide_whole SELECT * FROM wide;
UPDATE wide SET c800 = -1;
DELETE FROM wide WHERE id = 2;
UPDATE wide_whole SET c1599 = -1;
DELETE FROM wide_whole WHERE id = 1;
