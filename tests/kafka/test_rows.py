"""Folding the topics and the lines by key gives the source's rows."""

import re
from pathlib import Path

import pytest

from folding import assert_same_rows, fold, fold_lines, fold_topics, from_avro, from_json, partitions_of
from rig.nodes import Tree, postgres_program
from rig.processes import Process, eventually

CASES = [file.read_text() for file in sorted((Path(__file__).parents[1] / "cases/rows").glob("*.sql"))]
SCHEME_CASES = sorted((Path(__file__).parents[1] / "cases/scheme").glob("*.sql"))


def encoding_of(case):
    named = re.search(r"-- source encoding: (\w+)", case)
    return named[1] if named else "UTF8"


def every_format(broker, registry):
    kafka = f'target = "{broker.url}"\ntopic = "{{stream}}.{{sink}}.{{schema}}.{{table}}"\n'
    kafka += 'scheme_topic = "{stream}.scheme.{sink}"\n'
    return {
        "json": kafka,
        "avro": f'{kafka}format = "avro"\nschema_registry = "{registry.url}"',
        "lines": 'target = "jsonl:lines"',
    }


def fold_all(tree, broker, registry):
    tree.wait()
    return (
        fold_topics(broker.read(rf"{tree.stream}\.json\..*"), from_json),
        fold_topics(broker.read(rf"{tree.stream}\.avro\..*"), from_avro(registry)),
        fold_lines(tree.folder / "lines"),
    )


@pytest.mark.parametrize("encoding", sorted({encoding_of(case) for case in CASES}))
def test_row_cases_streamed_and_loaded(folder, postgres, broker, registry, encoding):
    """The cases share a database, as their tables have different names."""
    cases = [case.split("\n-- changes\n") for case in CASES if encoding_of(case) == encoding]
    source = postgres.create_database(encoding.lower(), encoding)
    source.sql("\n".join(setup for setup, _ in cases))
    with Tree(folder, source.name, source, every_format(broker, registry)) as tree:
        tree.start()
        tree.wait()
        source.sql("\n".join(changes for _, changes in cases))
        assert assert_same_rows(source, *fold_all(tree, broker, registry)) >= len(cases)
        tree.run("reload", "*")
        assert_same_rows(source, *fold_all(tree, broker, registry))


@pytest.mark.parametrize("file", SCHEME_CASES, ids=lambda file: file.stem)
def test_scheme_cases_as_lines(folder, postgres, file):
    setup, changes = file.read_text().split("\n-- changes\n")
    source = postgres.create_database("case_" + file.stem.replace("-", "_"))
    source.sql(setup)
    with Tree(folder, source.name, source, {"lines": 'target = "jsonl:lines"'}) as tree:
        tree.start()
        tree.wait()
        source.sql(changes)
        tree.wait()
        assert_same_rows(source, fold_lines(tree.folder / "lines"))


def test_rows_that_go_without_a_change_do_not_survive(folder, postgres, broker, registry):
    source = postgres.create_database("moves")
    for table in ("blue", "green", "dropped", "rewritten", "rekeyed"):
        source.sql(f"""CREATE TABLE {table} (id int PRIMARY KEY, code text NOT NULL, n int);
                       INSERT INTO {table} SELECT g, '{table}' || g, g FROM generate_series(1, {len(table) * 3}) g""")
    registry.is_compatible = lambda _old, _new: True
    with Tree(folder, "moves", source, every_format(broker, registry)) as tree:
        tree.start()
        tree.wait()
        broker.configure("moves.json.public.blue", "cleanup.policy", "compact")
        source.sql("""
            BEGIN; ALTER TABLE blue RENAME TO aside; ALTER TABLE green RENAME TO blue; COMMIT;
            ALTER TABLE aside RENAME TO green;
            DROP TABLE dropped; CREATE TABLE dropped (id int PRIMARY KEY); INSERT INTO dropped VALUES (1000);
            ALTER TABLE rewritten ALTER id TYPE bigint USING id + 100;
            ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (code);
            UPDATE rekeyed SET n = -n; DELETE FROM rekeyed WHERE id < 5;""")
        assert_same_rows(source, *fold_all(tree, broker, registry))

        for sink in ("json", "avro"):
            tree.stop(sink)
            tree.run("teardown", sink)
        source.sql("DELETE FROM blue WHERE id > 2")
        tree.wait("lines")
        tree.start()
        assert_same_rows(source, *fold_all(tree, broker, registry))


@pytest.mark.sample
def test_schemas_evolve_and_loads_have_their_own_topics(folder, postgres, broker, registry):
    source = postgres.create_database("grow")
    source.sql("CREATE TABLE item (id int PRIMARY KEY, old text NOT NULL, n int); INSERT INTO item VALUES (1, 'a', 1)")
    keys = f'target = "{broker.url}"\nformat = "avro"\nschema_registry = "{registry.url}"\n'
    keys += 'load_topic = "grow.load.{table}"'
    with Tree(folder, "grow", source, {"avro": keys}) as tree:
        tree.start()
        tree.wait()
        source.sql("""
            ALTER TABLE item ADD price int NOT NULL DEFAULT 7; INSERT INTO item VALUES (2, 'b', 2);
            ALTER TABLE item DROP old; CREATE INDEX ON item (n); UPDATE item SET n = 3 WHERE id = 2""")
        tree.wait()
        topics = partitions_of(broker.read(r"grow\.(load|public)\.item"), from_avro(registry))
        assert fold(topics["grow.load.item"]) == [{"id": 1, "old": "a", "n": 1}]
        [changes] = topics["grow.public.item"]
        assert [message["after"] for _, message in changes] == [
            {"id": 2, "old": "b", "n": 2, "price": 7},
            {"id": 2, "n": 3, "price": 7},
        ]
        assert [len(registry.subjects[f"grow.public.item-{part}"]) for part in ("key", "value")] == [1, 3]
        scheme = [from_json(record.value)["after"]["columns"] for record in broker.read(r"grow\.scheme")]
        assert [[(column["name"], column["missing"]) for column in columns][1:] for columns in scheme] == [
            [("old", None), ("n", None)],
            [("old", None), ("n", None), ("price", 7)],
            [("n", None), ("price", 7)],
        ]

        source.sql("ALTER TABLE item ALTER n TYPE text")
        eventually(lambda: "compatibility" in (tree.status_of("avro")["error"] or ""), "the refusal to show")
        registry.is_compatible = lambda _old, _new: True
        tree.wait()
        topics = partitions_of(broker.read(r"grow\.(load|public)\.item"), from_avro(registry))
        assert fold(topics["grow.public.item"]) == []
        assert_same_rows(source, {("public", "item"): fold(topics["grow.load.item"])})


def test_no_two_tables_share_a_topic_and_a_moved_one_loads_again(folder, postgres, broker, registry):
    source = postgres.create_database("names")
    source.sql("CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 0), (2, 0)")
    keys = f'target = "{broker.url}"\nformat = "avro"\nschema_registry = "{registry.url}"\n'
    keys += 'topic = "names.t.{table}"\nload_topic = "names.t.{table}_load"'
    with Tree(folder, "names", source, {"sink": keys}) as tree:
        tree.start()
        tree.wait()
        # The topic stays, but the Avro key gets another schema, and so other bytes.
        source.sql("UPDATE item SET n = 1; CREATE SCHEMA other; ALTER TABLE item SET SCHEMA other")
        tree.wait()
        topics = partitions_of(broker.read(r"names\.t\..*"), from_avro(registry))
        assert fold(topics["names.t.item"]) == []
        assert_same_rows(source, {("other", "item"): fold(topics["names.t.item_load"])})

        source.sql("CREATE TABLE item_load (id int PRIMARY KEY)")
        eventually(lambda: "share the topic names.t.item_load" in (tree.status_of("sink")["error"] or ""), "a halt")
        tree.sinks["sink"] += '\n[sink.sink.table."public.item_load"]\nrename = "cargo"'
        tree.save()
        tree.run("activate")
        tree.run("reload", "sink")
        tree.wait()


def test_a_load_in_pieces_merges_with_live_changes(folder, postgres, broker, registry):
    source = postgres.create_database("busy")
    source.sql("""CREATE TABLE stock (id int PRIMARY KEY, n int); CREATE TABLE visit (n int);
                  INSERT INTO stock SELECT generate_series(1, 5000), 0;
                  CREATE TABLE doc (id int PRIMARY KEY, n int, body text);
                  ALTER TABLE doc ALTER body SET STORAGE EXTERNAL;
                  INSERT INTO doc SELECT g, 0, repeat(md5(g::text), 70) FROM generate_series(1, 300) g; ANALYZE""")
    (folder / "busy.sql").write_text(r"""
        \set id random(1, 5000)
        INSERT INTO stock VALUES (:id, 0) ON CONFLICT (id) DO UPDATE SET n = stock.n + 1;
        UPDATE stock SET id = -id WHERE id = :id + 1 AND NOT EXISTS (SELECT FROM stock WHERE id = -1 - :id);
        DELETE FROM stock WHERE id = :id + 2;
        UPDATE doc SET n = n + 1 WHERE id = :id % 300;
        DELETE FROM doc WHERE id = :id % 300 AND :id < 500;
        INSERT INTO visit VALUES (:id % 10);""")
    pgbench = [postgres_program("pgbench"), "-nf", folder / "busy.sql", "-R200", "-T3600", source.url]
    with Tree(folder, "busy", source, every_format(broker, registry)) as tree:
        tree.environment["FANLOG_LOAD_PIECE_BYTES"] = "16384"
        with Process(pgbench, folder / "busy.log"):
            tree.start()
            tree.wait()
            tree.run("reload", "*")
            tree.wait()
        eventually(
            lambda: not source.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'pgbench'"), "its end"
        )
        assert_same_rows(source, *fold_all(tree, broker, registry))
        assert source.sql("SELECT min(id) < 0 FROM stock") == "t"
