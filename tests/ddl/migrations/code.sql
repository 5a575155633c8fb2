CREATE TABLE item (id int PRIMARY KEY, price numeric, name varchar(10));
CREATE FUNCTION taxed(numeric) RETURNS numeric IMMUTABLE LANGUAGE sql RETURN $1 * 1.2;
CREATE FUNCTION cheapest() RETURNS item LANGUAGE sql AS 'SELECT * FROM public.item ORDER BY price LIMIT 1';
CREATE PROCEDURE clear(INOUT n int) LANGUAGE plpgsql AS $$ BEGIN DELETE FROM item; END $$;
CREATE AGGREGATE total(numeric) (sfunc = numeric_add, stype = numeric, initcond = '0');
CREATE OPERATOR ~%~ (rightarg = numeric, function = taxed);
CREATE FUNCTION price_of(item) RETURNS numeric LANGUAGE sql RETURN $1.price;
CREATE CAST (item AS numeric) WITH FUNCTION price_of(item);
CREATE VIEW priced WITH (security_barrier) AS SELECT id, name, total(~%~ price) AS sum FROM item GROUP BY id;
CREATE VIEW named AS SELECT name FROM priced;
CREATE INDEX ON item (taxed(price));
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE OF price ON item FOR EACH ROW WHEN (NEW.price > 0) EXECUTE FUNCTION stamp();
CREATE TRIGGER put INSTEAD OF INSERT ON named FOR EACH ROW EXECUTE FUNCTION stamp();

ALTER TABLE item RENAME price TO cost;
ALTER TABLE item RENAME TO article;
ALTER FUNCTION taxed RENAME TO with_tax;
ALTER FUNCTION stamp RENAME TO mark;
ALTER VIEW priced RENAME name TO label;
ALTER TRIGGER stamp ON article RENAME TO mark;
ALTER TABLE article DISABLE TRIGGER mark;

CREATE OR REPLACE VIEW named AS SELECT label AS name, id FROM priced;
CREATE OR REPLACE PROCEDURE clear(INOUT n int) LANGUAGE plpgsql AS $$ BEGIN DELETE FROM article; END $$;

DROP VIEW priced CASCADE;
DROP FUNCTION price_of CASCADE;
ALTER TABLE article ALTER name TYPE text;
CREATE VIEW priced AS SELECT name FROM article;
DROP TRIGGER mark ON article;

DROP TABLE article CASCADE;
DROP FUNCTION with_tax CASCADE;
