"""The envelope of a MariaDB source, in JSON and in Avro."""

import base64

import pytest

from folding import from_avro, from_json, partitions_of
from rig.mysql import Mysql
from rig.nodes import Tree
from test_delivery import await_error
from test_rows import every_format

SETUP = """
SET time_zone = '+00:00';
CREATE TABLE lap (id int PRIMARY KEY, wide int unsigned, huge bigint unsigned, price decimal(5, 2), span time(3),
  day date, stamp datetime(3), fine datetime(6), instant timestamp(2) NULL, size enum('s', 'l'), tag binary(2));
INSERT INTO lap VALUES (1, 4294967295, 18446744073709551615, 1.5, '-838:59:58.5', '1970-01-03',
  '1970-01-01 00:00:01.5', '1969-12-31 23:59:59.999999', '2031-02-03 04:05:06.7', 'l', 'a');
"""
LOADED = {
    "id": 1,
    "wide": 4294967295,
    "huge": "18446744073709551615",
    "price": "1.50",
    "span": -3020398500000,
    "day": 2,
    "stamp": 1500,
    "fine": -1,
    "instant": "2031-02-03T04:05:06.70Z",
    "size": "l",
    "tag": "YQA=",
}


def plain(row):
    """Bytes are in base64, as JSON has them."""
    return row and {name: base64.b64encode(v).decode() if isinstance(v, bytes) else v for name, v in row.items()}


@pytest.mark.sample
def test_messages_of_mariadb(folder, broker, registry):
    def messages(sink):
        decode = from_avro(registry) if sink == "avro" else from_json
        (partitions,) = partitions_of(broker.read(rf"maria\.{sink}\.shop\.lap"), decode).values()
        return [message for partition in partitions for _, message in partition if message["op"] != "t"]

    with Mysql(folder) as source, Tree(folder, "maria", source, every_format(broker, registry)) as tree:
        source.sql(SETUP)
        tree.start()
        tree.wait()
        file, offset, gtid = source.sql("""
            SHOW MASTER STATUS; BEGIN; UPDATE lap SET size = 's'; DELETE FROM lap; COMMIT;
            SELECT @@last_gtid""").split()
        tree.wait()
        changed = LOADED | {"size": "s"}
        place = {"connector": "mariadb", "db": "shop", "table": "lap"}
        logged = place | {"server_id": 1, "gtid": gtid, "file": file, "pos": int(offset), "snapshot": "false"}
        expected = [
            ("r", None, LOADED, place | {"gtid": None, "snapshot": "true"}),
            ("u", LOADED, changed, logged | {"row": 0}),
            ("d", changed, None, logged | {"row": 1}),
        ]
        for sink in ("json", "avro"):
            for message, (op, before, after, origin) in zip(messages(sink), expected, strict=True):
                assert (message["op"], plain(message["before"]), plain(message["after"])) == (op, before, after)
                assert {name: message["source"][name] for name in origin} == origin

        source.sql("SET sql_mode = ''; INSERT INTO lap (id, day) VALUES (1, '0000-00-00')")
        error = await_error(tree, "avro", "cannot hold 0000-00-00")["error"]
        assert all(part in error for part in ("shop.lap", "column day", "(id)=(1)", "`unfit`")), error
        tree.sinks["avro"] += "\ntable.'shop.lap'.unfit = { day = 'null' }"
        tree.save()
        tree.run("activate")
        tree.run("reload", "avro", "--table", "shop.lap")
        tree.wait()
        assert [messages(sink)[-1]["after"]["day"] for sink in ("json", "avro")] == ["0000-00-00", None]
