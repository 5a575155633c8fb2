-- COPY, upserts, a prepared transaction, and a large transaction that is rolled back.
-- setup
CREATE TABLE stock (id int PRIMARY KEY, n int, pad text DEFAULT repeat('p',200));
-- changes
COPY stock (id, n) FROM STDIN;
1	1
2	\N
\.
INSERT INTO stock (id, n) VALUES (2,5), (3,5) ON CONFLICT (id) DO UPDATE SET n = excluded.n + 1;
BEGIN;
INSERT INTO stock (id) SELECT generate_series(100,3000);
ROLLBACK;
BEGIN;
UPDATE stock SET n = 7 WHERE id = 1;
PREPARE TRANSACTION 'stock';
INSERT INTO stock (id) VALUES (4);
COMMIT PREPARED 'stock';
SELECT pg_logical_emit_message(true, 'fanlog', 'DROP TABLE stock');
