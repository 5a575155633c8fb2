CREATE SCHEMA words;
CREATE TEXT SEARCH DICTIONARY words.stem (TEMPLATE = snowball, language = english, stopwords = english);
CREATE TEXT SEARCH DICTIONARY plain (TEMPLATE = simple);
CREATE TEXT SEARCH CONFIGURATION words.prose (COPY = english);
ALTER TEXT SEARCH CONFIGURATION words.prose ALTER MAPPING FOR asciiword, word WITH words.stem, plain;
CREATE TABLE page (body text, terms tsvector GENERATED ALWAYS AS (to_tsvector('words.prose', body)) STORED);
CREATE INDEX ON page USING gin (to_tsvector('words.prose', body));
COMMENT ON TEXT SEARCH CONFIGURATION words.prose IS 'For articles';

ALTER TEXT SEARCH DICTIONARY words.stem (stopwords, language = french);
ALTER TEXT SEARCH DICTIONARY plain (accept = false);
ALTER TEXT SEARCH CONFIGURATION words.prose DROP MAPPING FOR email, url;
ALTER TEXT SEARCH CONFIGURATION words.prose ADD MAPPING FOR tag WITH plain;

ALTER TEXT SEARCH DICTIONARY words.stem RENAME TO "Root";
ALTER TEXT SEARCH CONFIGURATION words.prose SET SCHEMA public;
ALTER TEXT SEARCH CONFIGURATION prose RENAME TO verse;
ALTER SCHEMA words RENAME TO terms;

DROP TEXT SEARCH DICTIONARY plain CASCADE;
