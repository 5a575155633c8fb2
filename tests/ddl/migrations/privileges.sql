CREATE ROLE ddl_clerk;
CREATE ROLE "ddl Boss";
CREATE SCHEMA books AUTHORIZATION "ddl Boss";
CREATE TABLE books.entry (id serial PRIMARY KEY, who name, secret text);
CREATE VIEW books.ids AS SELECT id FROM books.entry;
CREATE TYPE books.side AS ENUM ('debit');
CREATE FUNCTION books.one() RETURNS int SECURITY DEFINER LANGUAGE sql RETURN 1;
GRANT USAGE ON SCHEMA books TO ddl_clerk;
GRANT SELECT (id, who), INSERT ON books.entry TO ddl_clerk;
ALTER TABLE books.entry ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON books.entry TO ddl_clerk USING (who = current_user) WITH CHECK (id > 0);

ALTER TABLE books.entry OWNER TO "ddl Boss";
ALTER TABLE books.entry ADD line serial;
GRANT SELECT ON books.ids TO ddl_clerk WITH GRANT OPTION;
GRANT USAGE ON ALL SEQUENCES IN SCHEMA books TO PUBLIC;
REVOKE INSERT ON books.entry FROM ddl_clerk;
ALTER POLICY own ON books.entry USING (who <> '');
ALTER TABLE books.entry RENAME who TO author;

REVOKE ALL ON FUNCTION books.one FROM PUBLIC;
REVOKE ALL ON books.entry FROM ddl_clerk;
ALTER TYPE books.side OWNER TO ddl_clerk;
DROP POLICY own ON books.entry;
