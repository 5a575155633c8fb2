-- DDL on a parent reaches its partitions and children.
-- setup
CREATE TABLE hit (day int, v text) PARTITION BY RANGE (day);
CREATE TABLE hit1 PARTITION OF hit FOR VALUES FROM (0) TO (10);
CREATE TABLE hit2 PARTITION OF hit FOR VALUES FROM (10) TO (20);
CREATE TABLE hit3 PARTITION OF hit FOR VALUES FROM (20) TO (30);
CREATE TABLE animal (id int PRIMARY KEY);
CREATE TABLE bird (wings int) INHERITS (animal);
CREATE TABLE fish (id int NOT NULL);
INSERT INTO hit SELECT g, g FROM generate_series(0,29) g;
INSERT INTO bird VALUES (1,2);
INSERT INTO fish VALUES (2);
-- changes
ALTER TABLE hit ADD n int DEFAULT 4;
ALTER TABLE hit RENAME v TO label;
CREATE INDEX hit_day ON hit (day);
ALTER TABLE hit ALTER label TYPE int USING label::int * 2;
DROP TABLE hit1;
ALTER TABLE hit DETACH PARTITION hit2 CONCURRENTLY;
ALTER TABLE hit ADD PRIMARY KEY (day);
UPDATE hit SET n = day;
ALTER TABLE fish INHERIT animal;
ALTER TABLE animal ADD legs int DEFAULT 2;
ALTER TABLE bird NO INHERIT animal;
ALTER TABLE animal DROP legs;
UPDATE animal SET id = id + 10;
