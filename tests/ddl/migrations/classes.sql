CREATE TYPE tag;
CREATE FUNCTION tag_in(cstring) RETURNS tag LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION tag_out(tag) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE tag (INPUT = tag_in, OUTPUT = tag_out, LIKE = text, CATEGORY = 'S', DEFAULT = 'none');
CREATE CAST (tag AS bytea) WITHOUT FUNCTION;
CREATE FUNCTION tag_order(tag, tag) RETURNS int LANGUAGE internal IMMUTABLE STRICT AS 'byteacmp';
CREATE FUNCTION tag_less(tag, tag) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'bytealt';
CREATE FUNCTION tag_same(tag, tag) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'byteaeq';
CREATE OPERATOR < (leftarg = tag, rightarg = tag, function = tag_less);
CREATE OPERATOR = (leftarg = tag, rightarg = tag, function = tag_same);
CREATE OPERATOR CLASS tag_ops DEFAULT FOR TYPE tag USING btree AS OPERATOR 1 <, OPERATOR 3 =, FUNCTION 1 tag_order(tag, tag);
CREATE TABLE label (name tag PRIMARY KEY, others tag[]);
CREATE TYPE tags AS RANGE (SUBTYPE = tag);
CREATE OPERATOR FAMILY spread USING hash;
CREATE OPERATOR CLASS small FOR TYPE int USING hash FAMILY spread AS OPERATOR 1 =, FUNCTION 1 hashint4(int);
CREATE TABLE bin (n int);
CREATE INDEX ON bin USING hash (n small);
COMMENT ON OPERATOR CLASS small USING hash IS 'Of four bytes';
COMMENT ON TYPE tag IS 'Bytewise';

ALTER OPERATOR FAMILY spread USING hash ADD OPERATOR 1 = (int, bigint), FUNCTION 1 hashint8(bigint);
CREATE OPERATOR CLASS tiny FOR TYPE smallint USING hash FAMILY spread AS OPERATOR 1 =, FUNCTION 2 hashint2extended;

CREATE SCHEMA kit;
ALTER OPERATOR CLASS small USING hash RENAME TO middling;
ALTER OPERATOR CLASS middling USING hash SET SCHEMA kit;
ALTER OPERATOR FAMILY spread USING hash RENAME TO "Spread";
ALTER TYPE tag RENAME TO mark;
ALTER FUNCTION tag_in RENAME TO mark_in;

ALTER OPERATOR FAMILY "Spread" USING hash DROP OPERATOR 1 (int, bigint);
DROP OPERATOR CLASS tiny USING hash;

DROP OPERATOR FAMILY "Spread" USING hash CASCADE;
DROP TABLE label;
DROP TYPE mark CASCADE;
