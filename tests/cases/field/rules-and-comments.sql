-- What a rule did on the source arrives as rows, so it must not fire again, even if it is enabled ALWAYS.
-- setup
CREATE TABLE stock (id int PRIMARY KEY, n int);
CREATE TABLE trail (id int, n int);
CREATE RULE note AS ON UPDATE TO stock DO ALSO INSERT INTO trail VALUES (OLD.id, OLD.n);
COMMENT ON COLUMN stock.n IS 'In boxes';
INSERT INTO stock SELECT generate_series(1, 20), 0;
-- changes
ALTER TABLE stock ENABLE ALWAYS RULE note;
CREATE STATISTICS both_columns ON id, n FROM stock;
COMMENT ON TABLE trail IS 'Written by a rule';
COMMENT ON COLUMN trail.n IS 'Before the update';
ALTER TABLE trail ADD remark text;
COMMENT ON COLUMN trail.remark IS 'Soon to go';
COMMENT ON COLUMN trail.n IS NULL;
ALTER TABLE trail DROP remark;
UPDATE stock SET n = 1;
UPDATE stock SET n = 2 WHERE id = 1;
