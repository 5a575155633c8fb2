#include "tests/mysql_e2e/reads/reading_tree.h"

namespace fanlog::test {
namespace {

TEST_CASE_METHOD(ReadingTree, "where, follow and masks hold for a MySQL source", "[rules][sample]") {
  // The statistics of a tiny table make each row seem larger than a range, and the filter's index would go unused.
  source.sql(fmt::format(R"(
    CREATE TABLE sale (id int PRIMARY KEY, store int, region varchar(9), mail varchar(80), card text, KEY (store));
    CREATE TABLE line (id int PRIMARY KEY, sale int, FOREIGN KEY (sale) REFERENCES sale (id));
    CREATE TABLE note (id int PRIMARY KEY, region varchar(9), KEY (region));
    INSERT INTO sale SELECT n, n % 50, 'eu', concat(n, '@example.org'), 'secret' FROM {0};
    INSERT INTO line SELECT n, n FROM {0};
    INSERT INTO note VALUES (1, 'eu'), (2, 'EU'), (3, 'us');
      INSERT INTO note SELECT 3 + n, 'us' FROM {0}; ANALYZE TABLE note)",
                         numbers(100)));
  tree.node("lite").settings = fmt::format(R"(
    [sink.lite.table."{0}.sale"]
    where = "store = 7"
    exclude_columns = ["card"]
    mask = {{ mail = "hash" }}
    [sink.lite.table."{0}.line"]
    follow = "{0}.sale"
    [sink.lite.table."{0}.note"]
    where = "region = 'eu'")",
                                           source.name());
  tree.save();
  CHECK_THAT(tree.run({"plan", "lite"}), Catch::Contains("2 of 100"));
  QueryLog log(source);
  tree.start();
  tree.wait();
  CHECK(lite.sql("SELECT id FROM sale ORDER BY id") == "7\n57");
  CHECK(lite.sql("SELECT id FROM line ORDER BY id") == "7\n57");
  CHECK(lite.sql("SELECT id FROM note") == "1");
  CHECK(log.count("select `id`%`note`%where `region` in (_eu_)") == 1);

  source.sql("UPDATE sale SET store = 15 - store WHERE id IN (7, 8); INSERT INTO line VALUES (101, 57), (102, 7)");
  tree.wait();
  CHECK(lite.sql("SELECT id FROM line ORDER BY id") == "8\n57\n101");
  CHECK(lite.sql("SELECT count(DISTINCT mail) FROM sale") == "2");
  CHECK_THAT(lite.sql("SELECT * FROM sale"), !Catch::Contains("secret") && !Catch::Contains("8@example.org"));
  tree.run({"compare"});
}

}  // namespace
}  // namespace fanlog::test
