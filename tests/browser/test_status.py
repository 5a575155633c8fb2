"""`fanlog status` for people."""

import json
import sqlite3
from contextlib import closing

from rig.processes import eventually
from viewers import call, status_on_terminal

LONG_NAME = "a-sink-with-a-name-of-forty-characters-x"


def await_status(tree, part, *words):
    """Returns the text that first holds `part`."""
    texts = []

    def holds():
        texts.append(call(tree.file, "status", *words).stdout)
        assert all(len(line) <= 100 for line in texts[-1].splitlines()), texts[-1]
        return part in " ".join(texts[-1].split())

    try:
        eventually(holds, part, 60)
    finally:
        print(texts[-1])
    return texts[-1]


def test_status_tells_a_slow_link_from_a_slow_target(grow):
    tree = grow({"thin": 'max_rate = "20kB/s"', LONG_NAME: ""})
    with closing(sqlite3.connect(tree.folder / f"{LONG_NAME}.db", timeout=60)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        tree.source.sql("DELETE FROM orders WHERE id = 1")
        assert "< apply" in await_status(tree, f"The bottleneck is apply on {LONG_NAME}, which adds")
        stuck = tree.status_of(LONG_NAME)
        assert stuck["receive_lag_seconds"] < stuck["apply_lag_seconds"]
        assert stuck["apply_lag_seconds"] > 2
        assert abs(stuck["lag_seconds"] - stuck["receive_lag_seconds"] - stuck["apply_lag_seconds"]) < 0.01
        assert tree.status_of("thin")["bottleneck"] is None
    tree.wait()

    tree.source.sql("INSERT INTO orders SELECT g, md5(g::text) FROM generate_series(1000, 100000) g")
    assert "< link" in await_status(tree, "The bottleneck is the link from eu to thin, which adds")
    thin = tree.status_of("thin")
    assert thin["receive_lag_seconds"] >= thin["link_lag_seconds"] > 2


def test_status_on_a_host_that_is_cut_off(grow):
    tree = grow({"till": ""})
    await_status(tree, "till sink streaming")
    assert "\x1b[32mstreaming\x1b[0m" in status_on_terminal(tree)
    assert "\x1b" not in status_on_terminal(tree, environment={"NO_COLOR": "1"})
    assert "\x1b" not in status_on_terminal(tree, environment={"TERM": "dumb"})
    assert "\x1b" not in call(tree.file, "status").stdout

    eventually((tree.folder / "data/till/streams" / tree.stream / "proofs").exists, "till to get a proof")
    tree.kill("eu")
    await_status(tree, "till sink unreachable")
    await_status(tree, "till sink catching-up", "--node", "till")
    tree.kill(tree.stream)
    await_status(tree, "till sink catching-up")

    (tree.folder / "keys/operator.key").unlink()
    await_status(tree, "Without operator.key")
    eventually(lambda: tree.status_of("till")["error"], "till to miss its parent")
    eventually(lambda: tree.status_of("till")["receive_lag_seconds"] > 5, "its lag to grow", 30)
    answer = call(tree.file, "status", "--json")
    [till] = json.loads(answer.stdout)["nodes"]
    assert (answer.returncode, till["apply_lag_seconds"]) == (1, 0)
    assert "eu" in till["error"]

    tree.kill("till")
    refused = call(tree.file, "status")
    assert (refused.returncode, "operator.key" in refused.stderr) == (2, True)
