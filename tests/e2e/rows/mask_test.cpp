// The rule `mask`. Every value that must stay hidden holds the word SECRET.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "support/text/text.h"
#include "tests/e2e/rig/queue_witness.h"
#include "tests/e2e/rig/small_tree.h"

namespace fanlog::test {
namespace {

using Catch::Contains;

constexpr const char* kCustomerTables = R"(
  CREATE DOMAIN address AS varchar(40) NOT NULL CHECK (VALUE LIKE '%@%');
  CREATE TABLE customer (
    id int PRIMARY KEY, region text, mail address UNIQUE, phone text NOT NULL UNIQUE CHECK (phone LIKE 'SECRET%'),
    name char(12) UNIQUE DEFAULT 'SECRET name', notes text, born date, score numeric(6,2) CHECK (score > 0),
    host text GENERATED ALWAYS AS (split_part(mail, '@', 2)) STORED, loud text GENERATED ALWAYS AS (upper(region)) STORED);
  CREATE INDEX ON customer (region) WHERE mail <> 'SECRET1@shop';
  ALTER TABLE customer ALTER notes SET STORAGE EXTERNAL;
  CREATE TABLE sale (id int PRIMARY KEY, customer bigint REFERENCES customer, mail text REFERENCES customer (mail),
                     phone text REFERENCES customer (phone));
  CREATE TABLE visit (day int, mail text) PARTITION BY RANGE (day);
  CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (10);
  INSERT INTO customer SELECT n, 'loaded', 'SECRET' || n || '@shop', 'SECRET' || n, 'SECRET' || n, repeat('SECRET', 900 + n),
                              date '1980-01-01' + n, n FROM generate_series(1, 50) n;
  INSERT INTO sale SELECT n, n, 'SECRET' || n || '@shop' FROM generate_series(1, 20) n;
  INSERT INTO visit VALUES (1, 'SECRET1@shop'), (1, 'SECRET1@shop'), (2, 'SECRET2@shop'))";

constexpr const char* kCustomerMasks = R"(
  [sink.SINK.table."public.customer"]
  mask = { id = "hash", mail = "hash", phone = "null", name = { value = "n/a" }, notes = "hash", born = "hash", score = { value = 0 }, pin = "hash", hint = "null", tier = { value = "none" } }
  [sink.SINK.table."public.sale"]
  mask = { customer = "hash", mail = "hash", phone = "null" }
  [sink.SINK.table."public.visit"]
  mask = { mail = "hash" })";

// The masked sinks `pg`, `lite` and `lines` beneath `hub`, and the whole copy `clear` beneath the origin.
struct MaskedTree : SmallTree {
  MaskedTree() {
    tree.add_sink("clear", "hq", clear.url());
    tree.add_sink("lines", "hub", "jsonl:lines");
  }

  void set_masks(const std::string& rules) {
    set_sink_rules(rules);
    std::string& settings = tree.node("lines").settings = rules;
    while (contains(settings, "SINK")) settings.replace(settings.find("SINK"), 4, "lines");
  }

  void change(const std::string& sql) const {
    source.sql(sql);
    tree.wait();
  }

  // A first start refuses the masks that are ahead of their columns.
  void start_masked(const std::string& tables, const std::string& masks) {
    const std::string ahead = R"(, pin = "hash", hint = "null", tier = { value = "none" })";
    set_masks(std::string(masks).erase(masks.find(ahead), ahead.size()));
    start_with(tables);
    set_masks(masks);
    activate_ahead();
    tree.wait();
  }

  // Some of `kCustomerMasks` are ahead of their columns.
  void activate_ahead() {
    tree.save();
    tree.run({"activate", "--masks-ahead"});
  }

  void require_audits_pass() const { tree.run({"compare", "pg", "lite", "clear"}); }

  std::string mails() const { return on_targets("SELECT mail FROM customer ORDER BY id"); }

  ScratchDatabase clear{target_server()};
};

// Events are packed, which can put a byte into the middle of a text, so this looks for parts of the word.
void require_no_secret(const std::string& bytes) {
  const size_t at = std::min(bytes.find("SECRE"), bytes.find("ECRET"));
  if (at != std::string::npos) FAIL_CHECK("found " << printable(bytes.substr(at - std::min<size_t>(at, 60), 160)));
}

TEST_CASE_METHOD(MaskedTree, "no masked value reaches a sink's queue, target, log or status", "[rules][mask]") {
  std::map<std::string, QueueWitness> witnesses;
  for (const char* node : {"pg", "lite", "lines", "clear"}) witnesses.try_emplace(node, tree.data_of(node));
  start_masked(kCustomerTables, kCustomerMasks);
  const std::string joins =
      "SELECT count(*) FROM sale s JOIN customer c ON c.id = s.customer AND c.mail = s.mail "
      "UNION ALL SELECT count(*) FROM visit JOIN customer USING (mail)";
  REQUIRE(on_targets(joins) == "20\n3");
  REQUIRE(on_targets("SELECT DISTINCT phone, trim(name), length(notes) FROM customer") == "|n/a|24");
  REQUIRE(pg.sql("SELECT conname FROM pg_constraint WHERE connamespace = 'public'::regnamespace AND conrelid <> 0 "
                 "AND contype <> 'n' ORDER BY 1") ==
          "customer_mail_key\ncustomer_pkey\nsale_customer_fkey\nsale_mail_fkey\nsale_pkey");
  REQUIRE(pg.sql("SELECT attname FROM pg_attribute WHERE attrelid = 'customer'::regclass AND attgenerated <> ''") ==
          "loud");

  // Changes, with old rows, changed keys and large values that the source leaves out.
  change(R"(
    INSERT INTO customer VALUES (100, 'streamed', 'SECRET@new', 'SECRET+1', DEFAULT, repeat('SECRET', 300000));
    UPDATE customer SET id = id + 1000, mail = 'SECRET' || id || '@moved' WHERE id BETWEEN 30 AND 35;
    UPDATE customer SET region = 'touched' WHERE id = 36;
    DELETE FROM customer WHERE id = 40;
    ALTER TABLE customer REPLICA IDENTITY FULL;
    UPDATE customer SET phone = phone || 'b' WHERE id > 41; DELETE FROM customer WHERE id = 41;
    UPDATE visit SET mail = 'SECRET3@shop' WHERE day = 2; DELETE FROM visit WHERE ctid = '(0,1)' AND day = 1)");
  REQUIRE(on_targets(joins) == "20\n2");
  require_audits_pass();

  // Defaults reach the old rows with no load.
  const std::string versions = row_versions(pg, "customer");
  change(R"(ALTER TABLE customer ADD pin text DEFAULT 'SECRET pin', ADD hint text NOT NULL DEFAULT 'SECRET hint',
                                 ADD tier text DEFAULT 'SECRET tier')");
  REQUIRE(row_versions(pg, "customer") == versions);
  change("ALTER TABLE customer ALTER id TYPE bigint");
  REQUIRE(on_targets("SELECT DISTINCT length(pin), hint, tier FROM customer") == "10||none");
  require_audits_pass();

  // Renames, a rewrite and a new partition, and then a restart from the encrypted events.
  change(R"(
    ALTER TABLE customer RENAME notes TO remarks; ALTER TABLE customer RENAME TO client;
    UPDATE client SET remarks = 'SECRET remark' WHERE id = 1;
    ALTER TABLE client ALTER remarks TYPE varchar(30) USING left(remarks, 20);
    CREATE TABLE visit_2 PARTITION OF visit FOR VALUES FROM (10) TO (20); INSERT INTO visit VALUES (11, 'SECRET4@shop');
    ALTER TABLE visit DETACH PARTITION visit_1; INSERT INTO visit_1 VALUES (3, 'SECRET5@shop');
    ALTER TABLE client ALTER hint SET DEFAULT 'SECRET later')");
  tree.kill("hq");
  tree.launch("hq");
  change("INSERT INTO client (id, mail, phone, name) VALUES (200, 'SECRET@late', 'SECRET+2', NULL)");
  require_audits_pass();

  // An audit names and repairs rows, and a target refuses one.
  pg.sql("SET session_replication_role = replica; DELETE FROM client WHERE region = 'touched'");
  lite.sql("UPDATE client SET region = 'wrong' WHERE region = 'touched'");
  const Outcome found = tree.call({"compare", "pg", "lite"});
  REQUIRE(found.status == 1);
  std::string said = found.said() + tree.run({"compare", "pg", "lite", "--repair"});
  pg.sql("ALTER TABLE client ADD CONSTRAINT mine CHECK (region <> 'refused')");
  source.sql("UPDATE client SET region = 'refused' WHERE id = 2");
  said += tree.await_error("pg", "mine") + tree.call({"status", "--json"}).said();
  pg.sql("ALTER TABLE client DROP CONSTRAINT mine");
  tree.await_state("pg", "streaming");
  tree.wait();
  require_equal(source, clear);

  // The search finds what is there: rows of both kinds of lane, and the secrets of the sink without masks.
  for (const auto& [node, witness] : witnesses) {
    CAPTURE(node);
    const auto has_seen_load = [&, name = node, &seen = witness] {
      if (contains(seen.sections(false), "loaded")) return true;
      tree.run({"reload", name});
      tree.wait();
      return false;
    };
    eventually(has_seen_load, "a load to be seen");
    const std::string sections = witness.sections(true) + witness.sections(false);
    REQUIRE(contains(sections, "streamed"));
    if (node == "clear") {
      REQUIRE((contains(sections, "SECRET@new") && contains(sections, "SECRET hint")));
      continue;
    }
    require_no_secret(sections);
    require_no_secret(witness.files());
    require_no_secret(contents_of(tree.log_of(node)));
  }
  require_no_secret(said);
  CHECK(contains(bytes_below(tree.folder() / "lines"), "streamed"));
  for (const char* path : {"lines", "lite.db", "lite.db-wal"}) require_no_secret(bytes_below(tree.folder() / path));
  pg.sql("CHECKPOINT");
  const std::string files =
      bytes_below(pg.sql("SELECT current_setting('data_directory') || '/base/' || oid FROM pg_database WHERE datname = "
                         "current_database()"));
  CHECK(contains(files, "streamed"));
  CHECK(!contains(files, "SECRET"));
}

TEST_CASE_METHOD(MaskedTree, "masks are set, refused and lifted by activation", "[rules][mask]") {
  source.sql(kCustomerTables);
  set_masks("[sink.SINK.table.'public.customer']\nmask = { mial = 'null' }");
  tree.save();
  const Outcome first_start = tree.call({"run", "hq"});
  REQUIRE(first_start.status == 2);
  REQUIRE_THAT(first_start.err, Contains("masks mial of public.customer"));
  set_masks("");
  tree.start();
  tree.wait();
  const std::string untouched = row_versions(clear, "customer");
  for (const auto& [mask, refusal] : std::map<std::string, std::string>{
           {"id = 'null'", "column id is in the key"},
           {"host = 'null'", "column host is generated"},
           {"score = 'hash'", "column score is numeric(6,2), which cannot be hashed"},
           {"name = { value = 'longer than twelve' }", "does not fit column name"},
           {"mial = 'null'", "masks mial of public.customer, but the source has no such column"}}) {
    set_masks(fmt::format("[sink.SINK.table.'public.customer']\nmask = {{ {} }}", mask));
    REQUIRE_THROWS_WITH(tree.activate(), Contains(refusal));
  }
  set_masks("[sink.SINK.table.'public.custmer']\nmask = { mail = 'null' }");
  REQUIRE_THROWS_WITH(tree.activate(), Contains("no such table") && Contains("--masks-ahead"));
  const Outcome checked = tree.call({"check"});
  REQUIRE(checked.status == 1);
  REQUIRE_THAT(checked.out, Contains("pg masks mail of public.custmer"));

  // Filters read the source's values.
  set_masks(R"(
    [sink.SINK.table."public.customer"]
    mask = { mail = "hash" }
    where = "mail = 'SECRET7@shop'"
    [sink.SINK.table."public.sale"]
    mask = { mail = "hash", customer = "null" }
    follow = { table = "public.customer", columns = ["customer"] })");
  REQUIRE_THAT(tree.activate(), Contains(R"(mask."mail" (not set) -> "hash")"));
  tree.wait();
  REQUIRE(on_targets("SELECT id, length(mail) FROM customer WHERE mail <> 'SECRET7@shop'") == "7|12");
  change("UPDATE sale SET customer = 7, mail = 'SECRET7@shop' WHERE id = 8");
  REQUIRE(on_targets("SELECT s.id, customer, c.id FROM sale s LEFT JOIN customer c USING (mail) ORDER BY 1") ==
          "7||7\n8||7");
  require_audits_pass();

  set_masks(kCustomerMasks);
  activate_ahead();
  tree.wait();
  REQUIRE_THAT(tree.call({"check"}).out, !Contains("hides nothing"));
  require_no_secret(pg.sql("SELECT * FROM customer, sale, visit LIMIT 500"));
  require_audits_pass();
  REQUIRE_THAT(tree.call({"promote", "pg"}).err, Contains("pg is filtered"));

  set_masks("");
  tree.activate();
  tree.wait();
  require_audits_pass();
  const std::string parts =
      "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace UNION ALL "
      "SELECT concat_ws(' ', column_name, domain_name, is_nullable, column_default, generation_expression) "
      "FROM information_schema.columns WHERE table_schema = 'public' ORDER BY 1";
  REQUIRE(pg.sql(parts) == source.sql(parts));
  REQUIRE(mails() == source.sql("SELECT mail FROM customer ORDER BY id"));
  REQUIRE(row_versions(clear, "customer") == untouched);
}

TEST_CASE_METHOD(MaskedTree, "hashes outlive the origin's folder, and are made anew under another key",
                 "[rules][mask][slow]") {
  // The partition of `card` becomes a plain table, as its hashed rows lie outside its bounds.
  const std::string masks =
      std::string(kCustomerMasks) + "\n[sink.SINK.table.'public.card']\nmask = { number = 'hash' }";
  tree.node("hq").settings = "copies = 2";
  start_masked(std::string(kCustomerTables) + R"(;
    CREATE TABLE card (number int PRIMARY KEY) PARTITION BY RANGE (number);
    CREATE TABLE card_1 PARTITION OF card FOR VALUES FROM (0) TO (10); INSERT INTO card VALUES (1), (2))",
               masks);
  REQUIRE(on_targets("SELECT count(*) FROM card_1") == "2");
  const std::string first = mails();
  const std::string versions = row_versions(pg, "customer");
  change("ALTER TABLE customer ADD pin text DEFAULT 'SECRET pin'");
  tree.kill("hq");
  std::filesystem::remove_all(tree.data_of("hq"));
  tree.launch("hq");
  change("UPDATE sale SET mail = 'SECRET9@shop'");
  REQUIRE(row_versions(pg, "customer") == versions);
  require_audits_pass();

  for (const char* file : {"keys/hq.key", "keys/hq.pub"}) std::filesystem::remove(tree.folder() / file);
  activate_ahead();
  change("UPDATE sale SET mail = 'SECRET8@shop'");
  const std::string second = mails();
  REQUIRE(second != first);
  REQUIRE_THAT(contents_of(tree.log_of("hq")), Contains("tables with hashed columns load again"));
  require_audits_pass();

  tree.run({"promote", "clear"});
  clear.sql("UPDATE sale SET mail = 'SECRET7@shop'");
  tree.wait();
  REQUIRE(mails() != second);
  REQUIRE(on_targets("SELECT count(*) FROM sale JOIN customer USING (mail)") == "20");
  tree.run({"compare", "pg", "lite"});
}

TEST_CASE_METHOD(SmallTree, "every type that can be hashed keeps its limits and its rows", "[rules][mask]") {
  tree.node("hq").settings = "seal = true";
  std::string masks = "[sink.SINK.table.'public.kinds']\n";
  for (const char column : std::string_view("abcdefghijklmnopqr")) masks += fmt::format("mask.{} = 'hash'\n", column);
  set_sink_rules(masks + R"(
    mask.s.value = "0.1"
    mask.t.value = "2000-01-01 01:00:00.5+01"
    mask.u.value = "{}"
    mask.v.value = "{}"
    mask.w.value = "calm"
    mask.x.value = false
    mask.y = "null"
    mask.z = "null")");
  const std::string rows = R"(
    INSERT INTO kinds SELECT n, n::bigint * 4000000, 9223372036854775807 - n, n, -n, chr(n), 'é' || n, repeat('語', n % 30) || n,
                             'x' || n, decode(repeat('ab', n % 40) || to_hex(4096 + n), 'hex'), gen_random_uuid(),
                             date '4714-11-24 BC' + n * 4000000, time '24:00' - n * interval '1.25 s',
                             timestamp '294276-12-31 23:59:59' - n * interval '500 years',
                             timestamptz '2000-01-01' + n * interval '1.001 s', n, lpad(n::text, 63, 'n'), date '2000-01-01' + n,
                             n, now(), '{"a": 1}', ARRAY[n], 'cross', true, n FROM generate_series)";
  start_with(R"(
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE DOMAIN small AS smallint CHECK (VALUE < 501); CREATE DOMAIN smaller AS small;
    CREATE DOMAIN recent AS date CHECK (VALUE >= '2000-01-01'); CREATE DOMAIN price AS numeric(6,2) NOT NULL;
    CREATE TABLE kinds (a smallint PRIMARY KEY, b int UNIQUE, c bigint UNIQUE, d oid UNIQUE, e numeric(4) UNIQUE,
                        f varchar(1) UNIQUE, g varchar(4) UNIQUE, h char(40) UNIQUE, i text UNIQUE, j bytea UNIQUE,
                        k uuid UNIQUE, l date UNIQUE, m time(2) UNIQUE, n timestamp(0) UNIQUE, o timestamptz(3) UNIQUE,
                        p smaller UNIQUE, q name UNIQUE, r recent UNIQUE, s real, t timestamptz(1), u jsonb, v int[], w mood,
                        x boolean, y price, z int GENERATED ALWAYS AS IDENTITY);)" +
             rows + "(1, 250) n");
  source.sql(rows + "(251, 500) n; UPDATE kinds SET a = -a WHERE a % 7 = 0");
  tree.wait();
  REQUIRE(on_targets("SELECT count(*), count(DISTINCT f), count(y), count(z) FROM kinds") == "500|500|0|0");
  REQUIRE(pg.sql("SELECT count(*) FROM pg_index WHERE indrelid = 'kinds'::regclass AND indisunique") == "18");
  tree.run({"compare"});
}

TEST_CASE_METHOD(SmallTree, "a fixed value is kept whole beyond the limits of its column's domain", "[rules][mask]") {
  const auto mask_with = [&](const std::string& code) {
    set_sink_rules(fmt::format(R"(
      [sink.SINK.table."public.item"]
      mask = {{ code.value = "{}", size.value = 100000, price.value = "0.125", seen.value = "2000-01-01 00:00:00.5" }})",
                               code));
  };
  mask_with("withheld");
  start_with(R"(
    CREATE DOMAIN code AS varchar(3); CREATE DOMAIN size AS smallint; CREATE DOMAIN price AS numeric(6,2);
    CREATE DOMAIN seen AS timestamp(0);
    CREATE TABLE item (id int PRIMARY KEY, code code, size size, price price, seen seen); INSERT INTO item VALUES (1))");
  REQUIRE(on_targets("SELECT code, size, price, seen FROM item") == "withheld|100000|0.125|2000-01-01 00:00:00.5");
  tree.run({"compare"});

  mask_with("n/a");
  tree.activate();
  tree.wait();
  REQUIRE(pg.sql("SELECT code, pg_typeof(code) FROM item") == "n/a|character varying");
  set_sink_rules("");
  tree.activate();
  tree.wait();
  require_equal(source, pg);
}

struct BytesTree : SmallTree {
  BytesTree() : SmallTree(PostgresServer::shared(), target_server(), "SQL_ASCII") {}
};

TEST_CASE_METHOD(BytesTree, "the source's words for a failed read are kept from a masked sink", "[rules][mask]") {
  // The source quotes the bytes that it fails to convert.
  source.sql(R"(CREATE TABLE item (id int PRIMARY KEY, code text); INSERT INTO item VALUES (1, E'\xe9AB'))");
  set_sink_rules("[sink.SINK.table.'public.item']\nmask = { code = 'null' }");
  tree.start();
  std::string report;
  const auto shows_refusal = [&] {
    const auto status = nlohmann::json::parse(tree.call({"status", "--json"}).out, nullptr, false);
    if (!status.contains("nodes")) return false;
    for (const nlohmann::json& node : status.at("nodes")) {
      if (node.at("name") == "pg") report = node.dump();
    }
    return contains(report, "the origin's log has the reason");
  };
  eventually(shows_refusal, "the sink to show the refusal");
  CHECK_THAT(contents_of(tree.log_of("hq")), Contains("0xe9 0x41 0x42"));
  CHECK_THAT(report + contents_of(tree.log_of("pg")), !Contains("0xe9"));
}

}  // namespace
}  // namespace fanlog::test
