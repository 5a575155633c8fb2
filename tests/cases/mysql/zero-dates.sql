-- Dates that no calendar has, in NOT NULL columns and in a key, may halt a target or collapse into one value.
-- PostgreSQL halts: signed_on
-- setup
SET sql_mode = 'ALLOW_INVALID_DATES';
CREATE TABLE deed (signed_on DATE PRIMARY KEY, filed DATETIME NOT NULL, touched TIMESTAMP NOT NULL DEFAULT '0000-00-00 00:00:00');
INSERT INTO deed VALUES ('0000-00-00', '0000-00-00 00:00:00', DEFAULT), ('1987-00-00', '1987-06-00 10:00:00', DEFAULT), ('0004-03-02', '0004-03-02 01:00:00', '2001-01-01 00:00:00');
-- changes
SET sql_mode = 'ALLOW_INVALID_DATES';
INSERT INTO deed VALUES ('1990-02-30', '1990-04-31 00:00:00', DEFAULT), ('1987-06-00', '0000-00-00 00:00:00', DEFAULT);
DELETE FROM deed WHERE signed_on = '1987-00-00';
SET sql_mode = DEFAULT;
