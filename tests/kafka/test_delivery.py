"""What the sink does when it, its broker or a message fails."""

import os
import random
import shutil
import time
from collections import defaultdict

import pytest

from folding import from_avro, from_json
from rig.nodes import FANLOG, Tree, postgres_program
from rig.processes import Process, eventually, output_of

SINK_KILLS = int(os.environ.get("FANLOG_SINK_KILLS", "20"))
BROKER_KILLS = int(os.environ.get("FANLOG_BROKER_KILLS", "3"))
# Each counter goes up by one with every change. One transaction in 500 spans several frames.
WORKLOAD = r"""
\set id random(1, 50)
\set times CASE WHEN random(1, 500) = 1 THEN 30 ELSE 0 END
BEGIN;
UPDATE counter SET n = n + 1 WHERE id = :id;
INSERT INTO entry (pad) SELECT repeat('x', least(g, 1) * 40000) FROM generate_series(0, :times) g;
COMMIT;
"""


def await_error(tree, sink, part):
    eventually(lambda: part in (tree.status_of(sink)["error"] or ""), f"an error of {sink} with '{part}'")
    return tree.status_of(sink)


def values_of(broker, topics, isolation="read_committed"):
    return [from_json(record.value) for record in broker.read(topics, isolation)]


def histories(messages):
    """The counters' values in the order read, and the entries' ids."""
    counters, entries = defaultdict(list), []
    for message in messages:
        if message["op"] in ("s", "t"):
            continue
        if message["source"]["table"] == "counter":
            counters[message["after"]["id"]].append(message["after"]["n"])
        else:
            entries.append(message["after"]["id"])
    return counters, sorted(entries)


@pytest.mark.sample
def test_kills_lose_and_repeat_nothing(folder, postgres, broker):
    source = postgres.create_database("kills")
    source.sql("""CREATE TABLE counter (id int PRIMARY KEY, n int);
                  CREATE TABLE entry (id serial PRIMARY KEY, pad text);
                  INSERT INTO counter SELECT generate_series(1, 50), 0""")
    kafka = f'target = "{broker.url}"\ntopic = "{{sink}}.{{table}}"\n'
    sinks = {
        "once": kafka,
        "again": kafka + 'delivery = "at-least-once"',
        "lines": 'target = "jsonl:lines"\nrotate_at = "1MB"',
    }
    dice = random.Random(1)
    (folder / "workload.sql").write_text(WORKLOAD)
    with Tree(folder, "kills", source, sinks) as tree:
        tree.start()
        tree.wait()
        pgbench = [postgres_program("pgbench"), "-nf", folder / "workload.sql", "-R400", "-T3600", source.url]
        with Process(pgbench, folder / "pgbench.log"):
            victims = ["sinks"] * SINK_KILLS + ["broker"] * BROKER_KILLS
            dice.shuffle(victims)
            for victim in victims:
                tree.wait()
                time.sleep(dice.uniform(0, 0.2))
                if victim == "broker":
                    broker.kill()
                    assert await_error(tree, "once", "unavailable")["state"] == "catching-up"
                    tree.stop("again")
                    tree.start()
                    broker.start()
                else:
                    for sink in sinks:
                        tree.kill(sink)
                    tree.start()
        eventually(
            lambda: not source.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"), "its end"
        )
        tree.wait()

    counts = [line.split("|") for line in source.sql("SELECT id, n FROM counter").split()]
    counters = {int(key): list(range(int(count) + 1)) for key, count in counts}
    entries = [int(key) for key in source.sql("SELECT id FROM entry ORDER BY id").split()]
    committed = values_of(broker, r"once\..*")
    assert histories(committed) == (counters, entries)
    aborted = len(broker.read(r"once\..*", "read_uncommitted")) - len(committed)
    print(f"{len(committed)} messages, and {aborted} more in aborted transactions")
    assert aborted > 0, "no kill met an open transaction"

    files = sorted((tree.folder / "lines").glob("*.jsonl"))
    assert len(files) > 1
    assert histories(from_json(line) for file in files for line in file.read_bytes().splitlines()) == (
        counters,
        entries,
    )

    # Repeats are told by their LSN and index. Load rows have neither.
    firsts = {}
    for message in values_of(broker, r"again\..*"):
        firsts.setdefault((message["source"]["lsn"], message["source"]["index"], message["after"]["id"]), message)
    assert histories(firsts.values()) == (counters, entries)


def test_an_oversized_message_halts_the_sink_until_it_fits(folder, postgres, broker):
    source = postgres.create_database("large")
    source.sql("CREATE TABLE doc (id int PRIMARY KEY, body text)")
    with Tree(folder, "large", source, {"sink": f'target = "{broker.url}"'}) as tree:
        tree.start()
        tree.wait()
        tree.stop("sink")
        source.sql("""INSERT INTO doc VALUES (1, 'small');
                      INSERT INTO doc SELECT 2, string_agg(md5(g::text), '') FROM generate_series(1, 80000) g;
                      INSERT INTO doc VALUES (3, 'small')""")
        tree.start()
        status = await_error(tree, "sink", "max.message.bytes")
        assert status["state"] == "halted" and "public.doc (id)=(2)" in status["error"]
        assert [message["after"]["id"] for message in values_of(broker, "large.public.doc")] == [1]
        broker.configure("large.public.doc", "max.message.bytes", 8_000_000)
        tree.wait()
        sizes = sorted(
            (message["after"]["id"], len(message["after"]["body"])) for message in values_of(broker, "large.public.doc")
        )
        assert sizes == [(1, 5), (2, 32 * 80000), (3, 5)]

        source.sql("INSERT INTO doc SELECT 4, string_agg(md5(g::text), '') FROM generate_series(1, 400000) g")
        position = await_error(tree, "sink", "(id)=(4)")["error"].split("fanlog skip sink ")[1].split("`")[0]
        assert "fanlog reload sink" in tree.run("skip", "sink", position)
        source.sql("INSERT INTO doc VALUES (5, 'small')")
        tree.wait()
        assert sorted(message["after"]["id"] for message in values_of(broker, "large.public.doc")) == [1, 2, 3, 5]
        with pytest.raises(RuntimeError, match="out of sync: public.doc .* Run `fanlog reload sink`"):
            tree.run("status")
        source.sql("DELETE FROM doc WHERE id = 4")
        tree.run("reload", "sink")
        tree.wait()
        eventually(lambda: not tree.status_of("sink")["out_of_sync"], "the reload to mend the table")

        tree.stop("sink")
        tree.sinks["sink"] += '\ntopic = "other.{table}"'
        tree.save()
        tree.start()
        await_error(tree, "sink", "the topics were written with")


def test_an_overdue_transaction_is_named_and_sent_again(folder, postgres, broker, registry):
    source = postgres.create_database("slow")
    source.sql("CREATE TABLE entry (id serial PRIMARY KEY)")
    keys = f'target = "{broker.url}"\nformat = "avro"\nschema_registry = "{registry.url}"\n'
    with Tree(folder, "slow", source, {"sink": keys + "kafka.transaction.timeout.ms = 1000"}) as tree:
        tree.start()
        tree.wait()
        # The sink registers a schema in the middle of its transaction.
        registry.is_compatible = lambda _old, _new: time.sleep(1.5) or True
        for count in range(1, 20):
            source.sql(f"BEGIN; INSERT INTO entry DEFAULT VALUES; ALTER TABLE entry ADD c{count} int; COMMIT")
            tree.wait()
            if "longer than its transaction.timeout.ms of 1000" in tree.nodes["sink"].log.read_text():
                break
        else:
            pytest.fail("no transaction was overdue")
    messages = [from_avro(registry)(record.value) for record in broker.read("slow.public.entry")]
    assert sorted(message["after"]["id"] for message in messages) == list(range(1, count + 1))


def test_a_second_instance_fences_the_first(folder, postgres, broker):
    source = postgres.create_database("twice")
    source.sql("CREATE TABLE entry (id serial PRIMARY KEY)")
    with Tree(folder, "twice", source, {"sink": f'target = "{broker.url}"'}) as tree:
        tree.start()
        source.sql("INSERT INTO entry DEFAULT VALUES")
        tree.wait()
        # The second has a key of its own, which the origin does not admit, so only the first gets the changes.
        elsewhere = shutil.copytree(tree.folder, folder / "elsewhere", ignore=shutil.ignore_patterns("data"))
        (elsewhere / "keys/sink.key").unlink()
        (elsewhere / "keys/sink.pub").unlink()
        output_of([FANLOG, "keys", "-c", elsewhere / "fanlog.toml"])

        def instances():
            return {record.value for record in broker.read("__fanlog.twice.sink") if record.key == b"kafka/instance"}

        with Process([FANLOG, "run", "sink", "-c", elsewhere / "fanlog.toml"], elsewhere / "second.log") as second:
            second.await_that(lambda: len(instances()) == 2, "the second instance to take over")
            source.sql("INSERT INTO entry DEFAULT VALUES")
            assert await_error(tree, "sink", "this one is fenced")["state"] == "halted"
            assert [message["after"]["id"] for message in values_of(broker, "twice.public.entry")] == [1]
        tree.stop("sink")
        tree.start()
        tree.wait()
        assert sorted(message["after"]["id"] for message in values_of(broker, "twice.public.entry")) == [1, 2]


@pytest.mark.sample
def test_tls_and_sasl_take_their_password_from_the_environment(folder, postgres, broker, secure):
    source = postgres.create_database("safe")
    source.sql("CREATE TABLE entry (id int PRIMARY KEY); INSERT INTO entry VALUES (1)")
    keys = f"""target = "kafka://127.0.0.1:{secure.port}"
        [sink.sink.kafka]
        security.protocol = "SASL_SSL"
        "ssl.ca.location" = "{secure.certificate}"
        sasl = {{ mechanism = "PLAIN", username = "fanlog", password = "${{KAFKA_PASSWORD}}" }}"""
    with Tree(folder, "safe", source, {"sink": keys}) as tree:
        tree.environment["KAFKA_PASSWORD"] = "mistyped"
        with pytest.raises(RuntimeError, match="Authentication failed") as refusal:
            tree.run("check")
        assert "mistyped" not in str(refusal.value)
        tree.environment["KAFKA_PASSWORD"] = secure.password
        tree.start()
        tree.wait()
        assert "sink: the target is ready" in tree.run("check")
        assert [message["after"] for message in values_of(broker, "safe.public.entry")] == [{"id": 1}]
    assert not [
        file for file in tree.folder.rglob("*") if file.is_file() and secure.password.encode() in file.read_bytes()
    ]


def test_a_pause_falls_between_two_commits_of_a_frame(folder, postgres, broker):
    source = postgres.create_database("pauses")
    source.sql("CREATE TABLE entry (id int PRIMARY KEY)")
    sinks = {"late": f'target = "{broker.url}"\ntopic = "late.{{table}}"\nscheme_topic = "late-scheme"'}

    def write(ids):
        source.sql("".join(f"INSERT INTO entry VALUES ({n});" for n in ids))

    def written():
        return sorted(message["after"]["id"] for message in values_of(broker, "late.entry") if message["op"] == "c")

    with Tree(folder, "pauses", source, sinks) as tree:
        tree.start()
        tree.wait()
        tree.run("pause", "late")
        # A backlog is read in bulk, which puts all these commits into one frame.
        tree.stop("pauses")
        write(range(20))
        moment = source.sql("SELECT clock_timestamp()")
        write(range(20, 40))
        source.sql("SELECT pg_switch_wal(); CHECKPOINT; SELECT pg_switch_wal()")
        tree.launch("pauses")
        assert "/20, with the commits" in tree.run("pause", "late", "--at", moment)
        assert written() == list(range(20))
        tree.kill("late")
        tree.launch("late")
        tree.run("resume", "late")
        tree.wait()
        assert written() == list(range(40))
