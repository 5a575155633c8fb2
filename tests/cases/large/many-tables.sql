-- A thousand tables, half of them created in one transaction while the stream runs.
-- setup
SELECT format('CREATE TABLE t%1$s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (%1$s)', g)
FROM generate_series(1,500) g \gexec
-- changes
BEGIN;
SELECT format('CREATE TABLE t%1$s (id int PRIMARY KEY); INSERT INTO t%1$s VALUES (%1$s)', g)
FROM generate_series(501,1000) g \gexec
SELECT format('UPDATE t%s SET id = -id', g) FROM generate_series(1,1000) g \gexec
COMMIT;
