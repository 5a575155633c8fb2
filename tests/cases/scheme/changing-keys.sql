-- A table gains, changes and loses its key, and the source's updates keep working.
-- setup
CREATE TABLE seat (a int NOT NULL, b int NOT NULL, v text);
INSERT INTO seat VALUES (1,10,'x'), (2,20,'y'), (2,20,'y');
-- changes
DELETE FROM seat WHERE ctid = (SELECT max(ctid) FROM seat);
ALTER TABLE seat ADD PRIMARY KEY (a);
UPDATE seat SET v = 'one' WHERE a = 1;
ALTER TABLE seat DROP CONSTRAINT seat_pkey, ADD PRIMARY KEY (b);
UPDATE seat SET a = 1;
ALTER TABLE seat DROP CONSTRAINT seat_pkey;
UPDATE seat SET b = b + 1;
CREATE UNIQUE INDEX seat_b ON seat (b);
ALTER TABLE seat REPLICA IDENTITY USING INDEX seat_b;
UPDATE seat SET b = b + 1;
DROP INDEX seat_b;
UPDATE seat SET v = 'same';
ALTER TABLE seat REPLICA IDENTITY DEFAULT;
UPDATE seat SET a = b;
ALTER TABLE seat ADD PRIMARY KEY (a);
ALTER TABLE seat DROP a;
UPDATE seat SET b = 0;
