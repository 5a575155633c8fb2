-- A materialized view's rows are not in the log, and a concurrent refresh does not even give it a new file.
-- setup
CREATE TABLE sale (id int PRIMARY KEY, shop int, n int);
INSERT INTO sale VALUES (1, 1, 5), (2, 2, 7);
CREATE FUNCTION sales() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM public.sale';
CREATE MATERIALIZED VIEW total AS SELECT shop, sum(n) AS n, sales() FROM sale GROUP BY shop;
CREATE UNIQUE INDEX ON total (shop);
CREATE MATERIALIZED VIEW best AS SELECT max(n) FROM total;
-- changes
BEGIN;
INSERT INTO sale VALUES (3, 1, 10);
REFRESH MATERIALIZED VIEW CONCURRENTLY total;
INSERT INTO sale VALUES (4, 3, 20);
REFRESH MATERIALIZED VIEW CONCURRENTLY total;
COMMIT;
REFRESH MATERIALIZED VIEW best;
CREATE TABLE copied AS TABLE sale;
CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM copied;
