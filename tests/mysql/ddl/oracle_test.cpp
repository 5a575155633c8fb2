#include "tests/mysql/ddl/oracle.h"

#include <fmt/format.h>

#include <catch2/catch.hpp>

namespace fanlog::test {
namespace {

using Statements = std::vector<std::string>;

void expect(Oracle& oracle, Oracle::Outcome outcome, const Statements& statements) {
  for (const std::string& sql : statements) {
    CAPTURE(sql);
    CHECK(oracle.run(sql) == outcome);
  }
}

void expect_followed(Oracle& oracle, const Statements& statements) {
  expect(oracle, Oracle::Outcome::Followed, statements);
}

void expect_rewritten(Oracle& oracle, const Statements& statements) {
  expect(oracle, Oracle::Outcome::Rewritten, statements);
}

}  // namespace

TEST_CASE("every spelling of a type is read as the server reads it", "[ddl][sample]") {
  Oracle oracle;
  expect_followed(
      oracle,
      {R"(CREATE TABLE numbers (a BOOL, b INT1 UNSIGNED, c INT2, d MIDDLEINT UNSIGNED, e INTEGER(5) ZEROFILL,
      f INT8 SIGNED, g SERIAL, h DEC, i NUMERIC(7), j FIXED(9, 3) UNSIGNED, k FLOAT(10), l FLOAT(30), m FLOAT(7, 2), n REAL,
      o DOUBLE PRECISION, p FLOAT8, q BIT, r BIT(9), s TINYINT(1), t TINYINT(1) UNSIGNED, u BIGINT UNSIGNED, v YEAR))",
       R"(CREATE TABLE texts (a CHAR, b CHARACTER VARYING(4), c NATIONAL CHAR(3), d NVARCHAR(5), e NCHAR VARYING(2),
      f VARCHAR(6) BINARY, g CHAR(2) ASCII, h CHAR(2) UNICODE, i CHAR(2) BYTE, j VARCHAR(3) CHARSET binary, k TEXT(100),
      l TEXT(70000) CHARACTER SET latin1, m BLOB(300), n LONG, o LONG VARBINARY, p TINYTEXT COLLATE utf8_bin, q JSON,
      r ENUM('a ', 'it''s', "b\\c", 'é') CHARACTER SET latin1, s SET('x', 'y') NOT NULL COLLATE 'ascii_bin', t BINARY,
      u TEXT CHARACTER SET binary) DEFAULT CHARSET = utf8mb4 COMMENT 'engine = x')",
       R"(CREATE TABLE others (a DATE, b TIME(0), c DATETIME(3), d TIMESTAMP(6) NULL, e POINT, f GEOMETRYCOLLECTION,
      g INT AS (a + 1), h INT GENERATED ALWAYS AS (length('a,)')) STORED, i INT INVISIBLE COMMENT 'NOT NULL'
      CHECK (i > 0)) ENGINE MyISAM COLLATE latin1_german1_ci)",
       "CREATE TABLE copied LIKE texts", "CREATE TABLE IF NOT EXISTS copied (a INT)",
       "CREATE TABLE `a``b c` (LIKE numbers)",
       "CREATE TABLE 1a (2b INT, `select` INT, period INT, `3` INT) PARTITION BY HASH (2b) PARTITIONS 2"});
  if (is_mariadb())
    expect_followed(oracle, {"CREATE OR REPLACE TABLE copied (a UUID, b INET6, c INT AS (1) PERSISTENT)"});
}

TEST_CASE("sql_mode, comments and character sets decide what DDL means", "[ddl][sample]") {
  Oracle oracle;
  expect_followed(oracle, {"CREATE /* TEMPORARY */ TABLE t ( -- a INT,\n b INT, # c INT,\n d INT /*!40101 , e INT */ "
                           "/*!50800 , f INT */ /*M!100100 , g INT */ /*M!999999 , h INT */ /*!99999 , i INT /* x */ "
                           "*/, j INT DEFAULT -1)"});
  CHECK(oracle.table("t").columns.size() == 5);
  oracle.prepare("INSERT INTO t () VALUES (); SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT'");
  expect_followed(oracle,
                  {R"(ALTER TABLE "t" ADD "k""l" VARCHAR(9) DEFAULT 'a\', ADD m REAL, RENAME COLUMN "b" TO "n")"});
  oracle.prepare("SET sql_mode = 'STRICT_ALL_TABLES'");
  expect_followed(oracle, {R"(ALTER TABLE t ADD o VARCHAR(9) DEFAULT "a\'\n\%" ' b')",
                           "ALTER DATABASE CHARACTER SET latin1", "CREATE TABLE u (a VARCHAR(9), b TEXT, c ENUM('x'))",
                           "ALTER TABLE u ADD d CHAR(2), DEFAULT CHARSET ascii"});
  oracle.prepare("INSERT INTO u VALUES ('é€', 'ü', 'x', NULL); ALTER TABLE u MODIFY d CHAR(2) CHARSET ascii");
  expect_followed(oracle,
                  {"ALTER TABLE u DROP d", "ALTER TABLE u CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"});
  expect_rewritten(oracle, {"ALTER TABLE u CONVERT TO CHARACTER SET latin1"});
}

TEST_CASE("the old rows of a table get the values that the server gives them", "[ddl][sample]") {
  Oracle oracle;
  oracle.run("CREATE TABLE t (id INT PRIMARY KEY)");
  oracle.prepare("INSERT INTO t VALUES (1), (2)");
  expect_followed(
      oracle,
      {R"(ALTER TABLE t ADD a INT DEFAULT 2.5, ADD b INT DEFAULT '-07', ADD c DECIMAL(5,1) DEFAULT 2.75,
      ADD d DECIMAL(5,2) DEFAULT -0.001, ADD e DECIMAL(4,2) DEFAULT 9.999, ADD f FLOAT DEFAULT 0.123456789, ADD g DOUBLE DEFAULT 1e300,
      ADD h BOOL DEFAULT TRUE, ADD i BIT(10) DEFAULT b'101', ADD j BIT(8) DEFAULT 200, ADD k BIGINT UNSIGNED DEFAULT 18446744073709551615,
      ADD l YEAR DEFAULT 2031, ADD m INT(5) ZEROFILL DEFAULT 3, ADD n DECIMAL(3,3) DEFAULT .5)",
       R"(ALTER TABLE t ADD (o CHAR(5) DEFAULT 'ab  ', p VARCHAR(5) DEFAULT 'é𝄞 ', q BINARY(3) DEFAULT 'a', r VARBINARY(3) DEFAULT x'00ff',
      s VARCHAR(4) DEFAULT 12, u ENUM('x', 'y') DEFAULT 'y', v SET('x', 'y', 'z') DEFAULT 'z,x', w VARCHAR(3) DEFAULT _utf8mb4'', x INT DEFAULT NULL))",
       R"(ALTER TABLE t ADD aa DATE DEFAULT '2031-02-03', ADD ab DATETIME(3) DEFAULT '2031-02-03 04:05:06.50', ADD ac DATETIME DEFAULT '2031-02-03',
      ADD ad TIME(2) DEFAULT '04:05:06.10', ADD ae TIMESTAMP NULL DEFAULT '2030-01-01 23:00:00', ADD af DATETIME(6) DEFAULT NOW(6),
      ADD ag TIMESTAMP(2) NOT NULL DEFAULT CURRENT_TIMESTAMP(2) ON UPDATE CURRENT_TIMESTAMP(2), ADD ah DATETIME DEFAULT CURRENT_TIMESTAMP)",
       R"(ALTER TABLE t ADD ba INT NOT NULL, ADD bb DECIMAL(4,2) NOT NULL, ADD bc DOUBLE NOT NULL, ADD bd TEXT NOT NULL, ADD be BLOB NOT NULL,
      ADD bf BINARY(2) NOT NULL, ADD bg ENUM('q', 'r') NOT NULL, ADD bh SET('q') NOT NULL, ADD bi BIT(9) NOT NULL, ADD bj DATE NOT NULL,
      ADD bk TIME NOT NULL, ADD bl DATETIME(3) NOT NULL, ADD bm YEAR NOT NULL, ADD bn TIMESTAMP NOT NULL)"});
  expect_rewritten(
      oracle,
      {"ALTER TABLE t ADD ca INT DEFAULT (id * 2)", "ALTER TABLE t ADD cb INT AUTO_INCREMENT UNIQUE",
       "ALTER TABLE t ADD cc INT AS (id + 1)", "ALTER TABLE t ADD cd DATE DEFAULT '31-2-3'",
       "ALTER TABLE t ADD ce DATETIME DEFAULT '2031-02-03 04:05:06.7'", "ALTER TABLE t ADD cf ENUM('x') DEFAULT 'X'"});
}

TEST_CASE("columns keep their ids through renames, and lose them with a drop", "[ddl][sample]") {
  Oracle oracle;
  oracle.run("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, c INT, d INT, KEY (c), KEY two (a, d))");
  oracle.prepare("INSERT INTO t VALUES (1, 2, 3, 4, 5)");
  expect_followed(
      oracle,
      {"ALTER TABLE t CHANGE a b INT, CHANGE b a INT", "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a",
       "ALTER TABLE t RENAME COLUMN a TO e, ADD a INT DEFAULT 6 AFTER id", "ALTER TABLE t DROP c, ADD c INT",
       "ALTER TABLE t DROP a, CHANGE COLUMN B a INT FIRST",
       "ALTER TABLE t MODIFY D BIGINT AFTER a, ADD f INT AFTER d, ADD g INT FIRST",
       "ALTER TABLE t CHANGE e h INT AFTER g, MODIFY f INT AFTER h", "ALTER TABLE t DROP COLUMN h, RENAME TO u",
       "ALTER TABLE u ALTER COLUMN a SET DEFAULT 3, ALTER c DROP DEFAULT, ORDER BY a DESC, c",
       "CREATE TABLE v (id INT)", "RENAME TABLE u TO w, v TO u, w TO v", "TRUNCATE v",
       "DROP TABLE IF EXISTS u, nothing"});
  if (!is_mariadb()) return;
  oracle.prepare("INSERT INTO v (id, a) VALUES (1, 2)");
  expect_followed(
      oracle,
      {"ALTER ONLINE TABLE IF EXISTS v WAIT 5 ADD IF NOT EXISTS a INT DEFAULT 9, DROP IF EXISTS z, ADD COLUMN IF NOT "
       "EXISTS y INT",
       "ALTER TABLE v CHANGE y k INT, ADD y DATE, MODIFY y CHAR(2) NOT NULL DEFAULT 'x' AFTER id",
       "ALTER TABLE v DROP y, ADD y DATE FIRST, ADD l INT, MODIFY y INT DEFAULT 3",
       "SET STATEMENT lock_wait_timeout = 5 FOR ALTER TABLE v CHANGE IF EXISTS z x INT, CHANGE IF EXISTS a z INT"});
}

TEST_CASE("only a widening spares a table its load", "[ddl][sample]") {
  Oracle oracle;
  oracle.run(
      "CREATE TABLE t (a SMALLINT UNSIGNED, b DECIMAL(5,2), c CHAR(4), d VARBINARY(3), e ENUM('x', 'y'), f "
      "DATETIME(1), g INT, h FLOAT)");
  oracle.prepare("INSERT INTO t VALUES (65535, 1.25, 'é ', 'a', 'y', '2031-02-03 04:05:06.7', 0, 0.1)");
  expect_followed(
      oracle, {"ALTER TABLE t MODIFY a INT, MODIFY b DECIMAL(9,2), MODIFY c VARCHAR(9), MODIFY d BLOB",
               "ALTER TABLE t MODIFY c TEXT COLLATE utf8mb4_bin, MODIFY e ENUM('x', 'y', 'z'), MODIFY f DATETIME(6)",
               "ALTER TABLE t MODIFY a INT NOT NULL, ENGINE = InnoDB, ALGORITHM = COPY, FORCE", "OPTIMIZE TABLE t",
               "ALTER TABLE t PARTITION BY RANGE (a) (PARTITION p VALUES LESS THAN (70000))",
               "ALTER TABLE t ADD PARTITION (PARTITION q VALUES LESS THAN (80000))"});
  expect_rewritten(
      oracle, {"ALTER TABLE t MODIFY b DECIMAL(9,1)", "ALTER TABLE t MODIFY b DECIMAL(9,3)",
               "ALTER TABLE t MODIFY f DATETIME", "ALTER TABLE t MODIFY h DOUBLE", "ALTER TABLE t MODIFY d BINARY(3)",
               "ALTER TABLE t MODIFY c CHAR(9)", "ALTER TABLE t MODIFY g INT AUTO_INCREMENT, ADD KEY (g)",
               "ALTER TABLE t TRUNCATE PARTITION p, q", "ALTER TABLE t DROP PARTITION p"});
  oracle.prepare("SET sql_mode = ''");
  expect_rewritten(oracle, {"ALTER TABLE t MODIFY h DOUBLE NOT NULL REMOVE PARTITIONING"});
}

TEST_CASE("what a lax sql_mode does to rows is foreseen", "[ddl][sample]") {
  Oracle oracle;
  oracle.run("CREATE TABLE t (id INT PRIMARY KEY, a DATE, b DATETIME)");
  // The oracle compares the values of each statement that is followed.
  for (const std::string mode : {"", "NO_ZERO_IN_DATE", "NO_ZERO_DATE", "ALLOW_INVALID_DATES"}) {
    const auto fill = [&] {
      oracle.prepare(fmt::format(R"(SET sql_mode = 'ALLOW_INVALID_DATES';
          REPLACE INTO t (id, a, b) VALUES (1, '2031-00-00', '2031-02-31'), (2, '2031-02-30', '2031-02-00'); SET sql_mode = '{}')",
                                 mode));
    };
    fill();
    CAPTURE(mode);
    expect_followed(oracle, {"ALTER TABLE t ADD c TEXT DEFAULT '', ADD d BLOB NOT NULL DEFAULT '', ADD KEY (a)",
                             "ALTER TABLE t DISABLE KEYS", "ALTER TABLE t DROP c, DROP d, DROP KEY a"});
    for (const char* change :
         {"MODIFY id BIGINT", "MODIFY b DATETIME(3)", "ENGINE = MyISAM", "ADD e INT", "ENGINE = InnoDB",
          "DROP e, ALGORITHM = COPY", "ADD CHECK (id > 0)", "MODIFY id INT, MODIFY b DATETIME"}) {
      fill();
      oracle.run(fmt::format("ALTER TABLE t {}", change));
    }
  }
}

TEST_CASE("values that depend on the session are left to a load", "[ddl][sample]") {
  Oracle oracle;
  oracle.run(
      "CREATE TABLE t (a ENUM('x', 'X') COLLATE utf8mb4_bin, b TIMESTAMP NULL, c CHAR(19) AS (concat(b)) STORED)");
  oracle.prepare("INSERT INTO t (a, b) VALUES ('X', '2031-02-03'); SET time_zone = '+01:00'");
  expect_rewritten(oracle, {"ALTER TABLE t FORCE, ALGORITHM = COPY",
                            "ALTER TABLE t DROP c, ADD d CHAR(2) CHARSET utf16 DEFAULT _binary'ab'"});
  oracle.prepare("SET sql_mode = ''");
  expect_rewritten(oracle, {"ALTER TABLE t MODIFY a ENUM('x', 'X') COLLATE utf8mb4_general_ci",
                            "ALTER TABLE t ADD e ENUM('y', 'Y') DEFAULT 'Y'"});
  oracle.prepare("SET character_set_connection = utf16");
  expect_rewritten(oracle, {"ALTER TABLE t ADD f VARBINARY(9) DEFAULT 'ab'"});
}

TEST_CASE("keys get the names that the server gives them", "[ddl][sample]") {
  Oracle oracle;
  expect_followed(
      oracle,
      {"CREATE TABLE p (id INT, code VARCHAR(9) UNIQUE, note TEXT, CONSTRAINT PRIMARY KEY USING BTREE (id), KEY "
       "(code(3), id), FULLTEXT (note))",
       R"(CREATE TABLE c (id INT KEY, p INT, code VARCHAR(9), q INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE,
      CONSTRAINT named FOREIGN KEY (code) REFERENCES p (code) ON UPDATE SET NULL ON DELETE NO ACTION, CONSTRAINT one UNIQUE (q, id), CHECK (q > 0)))",
       "ALTER TABLE c ADD r INT, ADD FOREIGN KEY (r) REFERENCES c (id) ON DELETE SET NULL",
       "ALTER TABLE p RENAME COLUMN id TO number", "RENAME TABLE p TO parent, c TO child",
       "ALTER TABLE child DROP FOREIGN KEY child_ibfk_1, RENAME INDEX one TO two",
       "CREATE UNIQUE INDEX late USING BTREE ON child (p, q)", "ALTER TABLE child DROP CONSTRAINT two",
       "CREATE TABLE twice (a INT, b INT, c INT, KEY (c), FOREIGN KEY (a) REFERENCES child (id), FOREIGN KEY (b) "
       "REFERENCES child (id))",
       "ALTER TABLE twice ADD CONSTRAINT again FOREIGN KEY (a) REFERENCES parent (number), ADD FOREIGN KEY (c) "
       "REFERENCES child (id)",
       "ALTER TABLE twice RENAME INDEX b TO own", "ALTER TABLE twice ADD KEY (a, b), ADD KEY (b, c), ADD KEY (c, a)",
       "CREATE TABLE k (a INT, b INT)", "ALTER TABLE k ADD PRIMARY KEY (a)",
       "ALTER TABLE k DROP PRIMARY KEY, ADD PRIMARY KEY (b), ADD INDEX i (a)", "DROP INDEX i ON k",
       "DROP INDEX `PRIMARY` ON k", "CREATE VIEW seen AS SELECT 1",
       "CREATE TRIGGER fired BEFORE INSERT ON k FOR EACH ROW SET @a = 1"});
}

TEST_CASE("a shadow takes over its table's id and its columns' histories", "[ddl]") {
  Oracle oracle;
  expect_followed(oracle,
                  {"CREATE TABLE t (id INT PRIMARY KEY, secret INT, a INT)", "ALTER TABLE t RENAME COLUMN secret TO b",
                   "CREATE TABLE __t_new (id INT PRIMARY KEY, b INT, a INT)",
                   "ALTER TABLE __t_new CHANGE b c INT, ADD d INT", "ALTER TABLE t ADD e INT"});
  const mysql::NativeTable before = oracle.table("t");
  CHECK(oracle.table("__t_new").shadow_of == "t");
  expect(oracle, Oracle::Outcome::Doubted, {"RENAME TABLE t TO _t_20310203040506_del, __t_new TO t"});
  const mysql::NativeTable& after = oracle.table("t");
  CHECK(after.id == before.id);
  CHECK(after.columns[1].id == before.columns[1].id);
  CHECK(after.columns[1].former_names == Statements{"secret", "b"});
  CHECK(after.columns[3].id != before.columns[3].id);
  CHECK(after.columns[3].possible_sources.empty());
  CHECK(oracle.table("_t_20310203040506_del").shadow_of == "t");
  expect_followed(oracle, {"CREATE TABLE _nothing_new (id INT)"});
  CHECK(oracle.table("_nothing_new").shadow_of.empty());
}

}  // namespace fanlog::test
