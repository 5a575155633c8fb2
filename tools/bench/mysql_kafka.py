"""Has Fanlog and Debezium drain the same backlog of MySQL's binary log into the same broker, one after the other."""

import time
from contextlib import ExitStack
from pathlib import Path

from kafka import CHANGES_A_TRANSACTION, DEBEZIUM_SETTINGS, Result
from rig.broker import BROKER_JVM, CONNECT_JVM, Broker, MysqlDebezium
from rig.mysql import Mysql
from rig.nodes import Tree

# These are pgbench's tables and its transaction, which runs inside the server so that the backlog is soon made.
SOURCE = """
CREATE TABLE bank_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
CREATE TABLE bank_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
CREATE TABLE bank_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
CREATE TABLE bank_history (tid int, bid int, aid int, delta int, mtime datetime(6), filler char(22));
CREATE TABLE warm_up (id int PRIMARY KEY);
CREATE TABLE finish (id int PRIMARY KEY);
SET cte_max_recursion_depth = 100000;
INSERT INTO bank_accounts WITH RECURSIVE g (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g WHERE n < 100000)
SELECT n, 1, 0, '' FROM g;
INSERT INTO bank_tellers SELECT aid, 1, 0, NULL FROM bank_accounts WHERE aid <= 10;
INSERT INTO bank_branches VALUES (1, 0, NULL);
DELIMITER //
CREATE PROCEDURE transfer(transactions int) BEGIN
  DECLARE step, chosen, amount int DEFAULT 0;
  WHILE step < transactions DO
    -- An update that changes nothing is not logged, so the amount is never 0.
    SET step = step + 1, chosen = 1 + crc32(step) % 100000, amount = cast(crc32(chosen) % 5000 AS signed) * 2 - 4999;
    START TRANSACTION;
    UPDATE bank_accounts SET abalance = abalance + amount WHERE aid = chosen;
    UPDATE bank_tellers SET tbalance = tbalance + amount WHERE tid = 1 + chosen % 10;
    UPDATE bank_branches SET bbalance = bbalance + amount WHERE bid = 1;
    INSERT INTO bank_history VALUES (1 + chosen % 10, 1, chosen, amount, now(6), NULL);
    COMMIT;
  END WHILE;
END//
"""


def run(folder: Path, programs: Path, transactions: int) -> list[Result]:
    with ExitStack() as stack:
        source = stack.enter_context(Mysql(folder, programs))
        source.sql(SOURCE)
        broker = stack.enter_context(Broker(folder, BROKER_JVM))
        # Loaded rows stay out of the measured topics. Loading them also warms the broker up.
        keys = f'target = "{broker.url}"\nload_topic = "load.{{stream}}.{{table}}"\n'
        tree = stack.enter_context(Tree(folder, "fanlog", source, {"kafka": keys}))
        tree.start()
        tree.wait()
        tree.stop_all()
        # Debezium notes its place in the log only with a message.
        with MysqlDebezium(folder, "debezium", broker, source, CONNECT_JVM, DEBEZIUM_SETTINGS) as debezium:
            source.sql("INSERT INTO warm_up VALUES (1)")
            broker.await_message("debezium.shop.warm_up")
            debezium.stop()
        source.sql(f"CALL transfer({transactions}); INSERT INTO finish VALUES (1)")

        def result(name: str, prefix: str, seconds: float, peak_bytes: int) -> Result:
            count, size = broker.measure(f"{prefix}.shop.bank_.*")
            if count != transactions * CHANGES_A_TRANSACTION:
                raise RuntimeError(f"{name} delivered {count} messages for {transactions} transactions")
            return Result(name, seconds, count / seconds, peak_bytes, size / count)

        def await_drain(prefix: str, start: float) -> float:
            broker.await_message(f"{prefix}.shop.finish")
            return time.monotonic() - start

        start = time.monotonic()
        tree.start()
        ours = await_drain("fanlog", start), sum(node.peak_bytes() for node in tree.nodes.values())
        tree.stop_all()
        # Its clock starts when it reads the log, so the start of its JVM does not count.
        with MysqlDebezium(folder, "debezium", broker, source, CONNECT_JVM, DEBEZIUM_SETTINGS) as debezium:
            theirs = await_drain("debezium", time.monotonic()), debezium.peak_bytes()
            debezium.stop()
        return [result("Fanlog, json", "fanlog", *ours), result("Debezium, json", "debezium", *theirs)]
