-- Views, functions and triggers, and a column type changed beneath a view.
-- setup
CREATE TABLE item (id int PRIMARY KEY, price int);
CREATE TABLE item_log (id int, price int);
CREATE VIEW cheap AS SELECT id, price FROM item WHERE price < 10;
INSERT INTO item VALUES (1,5);
-- changes
CREATE FUNCTION taxed(n bigint) RETURNS bigint IMMUTABLE LANGUAGE sql AS 'SELECT n * 2';
CREATE INDEX item_taxed ON item (taxed(price));
CREATE FUNCTION log_item() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO item_log VALUES (NEW.id, NEW.price); RETURN NEW; END $$;
CREATE TRIGGER log_item AFTER INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION log_item();
INSERT INTO item VALUES (2,20);
BEGIN;
DROP VIEW cheap;
ALTER TABLE item ALTER price TYPE bigint;
CREATE VIEW cheap AS SELECT id, taxed(price) FROM item WHERE price < 15;
CREATE VIEW cheapest AS SELECT min(taxed) FROM cheap;
COMMIT;
CREATE OR REPLACE FUNCTION log_item() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO item_log VALUES (NEW.id, 0); RETURN NEW; END $$;
ALTER FUNCTION taxed RENAME TO with_tax;
ALTER VIEW cheapest RENAME TO bargain;
ALTER TRIGGER log_item ON item RENAME TO audit;
UPDATE item SET price = 7;
