-- A partitioned index is completed one partition at a time, at two levels, and one branch never gets it.
-- setup
CREATE TABLE trip (zone int, km int) PARTITION BY LIST (zone);
CREATE TABLE near PARTITION OF trip FOR VALUES IN (1) PARTITION BY RANGE (km);
CREATE TABLE near_short PARTITION OF near FOR VALUES FROM (0) TO (10);
CREATE TABLE near_long PARTITION OF near DEFAULT;
CREATE TABLE far PARTITION OF trip DEFAULT;
CREATE INDEX by_km ON ONLY trip (km);
CREATE INDEX near_by_km ON ONLY near (km);
ALTER INDEX by_km ATTACH PARTITION near_by_km;
CREATE INDEX short_by_km ON near_short (km);
ALTER INDEX near_by_km ATTACH PARTITION short_by_km;
INSERT INTO trip VALUES (1, 5), (1, 50), (2, 5);
-- changes
CREATE INDEX long_by_km ON near_long (km);
ALTER INDEX near_by_km ATTACH PARTITION long_by_km;
INSERT INTO trip VALUES (1, 6);
