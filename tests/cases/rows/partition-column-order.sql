-- Partitions with another column order, a dropped column, two levels and a default.
-- setup
CREATE TABLE sale (id int, region text, amount numeric, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE sale_eu (amount numeric, gone int, region text NOT NULL, id int NOT NULL);
ALTER TABLE sale_eu DROP gone;
ALTER TABLE sale ATTACH PARTITION sale_eu FOR VALUES IN ('eu');
CREATE TABLE sale_us PARTITION OF sale FOR VALUES IN ('us') PARTITION BY HASH (id);
CREATE TABLE sale_us0 PARTITION OF sale_us FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sale_us1 PARTITION OF sale_us FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE sale_rest PARTITION OF sale DEFAULT;
CREATE INDEX ON sale (amount);
INSERT INTO sale SELECT g, (ARRAY['eu','us','jp'])[g % 3 + 1], g * 1.5 FROM generate_series(1,30) g;
-- changes
UPDATE sale SET region = 'eu' WHERE id % 5 = 0;
UPDATE sale SET id = id + 100, amount = -amount WHERE id < 10;
DELETE FROM sale WHERE id % 7 = 0;
INSERT INTO sale VALUES (500,'eu',1), (500,'us',2);
