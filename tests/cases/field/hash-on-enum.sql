-- An enum is hashed by its labels' oids, which are others on the target, so a partition there would refuse its rows.
-- setup
CREATE TYPE suit AS ENUM ('club', 'spade', 'heart', 'it''s');
CREATE TABLE card ("Suit" suit, rank int, PRIMARY KEY ("Suit", rank)) PARTITION BY HASH ("Suit", rank);
CREATE TABLE card_0 PARTITION OF card FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE card_1 PARTITION OF card FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO card SELECT s, r FROM unnest(enum_range(NULL::suit)) s, generate_series(1, 9) r;
-- changes
ALTER TYPE suit ADD VALUE 'diamond';
ALTER TYPE suit RENAME VALUE 'club' TO 'clover';
INSERT INTO card SELECT s, r FROM unnest(enum_range(NULL::suit)) s, generate_series(10, 19) r;
