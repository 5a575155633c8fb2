"""Why a copy is not current, on the page and in the metrics."""

import re
import sqlite3
from contextlib import closing

from rig.nodes import Postgres, postgres_program
from rig.processes import Process, eventually, output_of
from viewers import Browser, Grow, WatchedTree, call, card

AWKWARD_TABLE = '<img src=x>\\"} 1\né'
QUOTED_TABLE = '"' + AWKWARD_TABLE.replace('"', '""') + '"'


def await_sample(tree: WatchedTree, name: str, node: str, labels: str = "") -> float:
    """Returns the first value over 0 of a sample whose labels hold that text."""
    pattern = rf'^fanlog_{name}{{node="{node}",.*{re.escape(labels)}.*}} (?!0$)(\S+)$'
    values: list[str] = []

    def is_there() -> bool:
        values.extend(re.findall(pattern, tree.monitor.ask("/metrics").text, re.MULTILINE))
        return bool(values)

    eventually(is_there, f"{name} of {node} with {labels}", 60)
    return float(values[0])


def assert_unhealthy(tree: WatchedTree) -> None:
    assert (call(tree.file, "status").returncode, tree.monitor.ask("/healthz").status) == (1, 503)


def test_a_lock_on_a_target_is_shown_with_its_holder(grow: Grow, browser: Browser, postgres: Postgres) -> None:
    target = postgres.create_database("locked")
    tree = grow({"paris": f'target = "{target.url}"'}, script=f"CREATE TABLE {QUOTED_TABLE} (id int PRIMARY KEY)")
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/paris")
    tree.source.sql(f"INSERT INTO {QUOTED_TABLE} SELECT generate_series(1, 12)")
    browser.await_text("#apply tr", "12 changes in")
    in_label = r'table="public.<img src=x>\\\"} 1\\né"'
    assert await_sample(tree, "table_changes_total", "paris", in_label) == 12
    await_sample(tree, "table_apply_seconds_total", "paris", in_label)

    script = f"BEGIN; LOCK {QUOTED_TABLE}; SELECT pg_sleep(600)"
    with Process([postgres_program("psql"), "-Xc", script, target.url], tree.folder / "holder.log"):
        holders = "FROM pg_stat_activity WHERE datname = 'locked' AND wait_event = 'PgSleep'"
        eventually(lambda: target.sql(f"SELECT pid {holders}"), "the lock to be held")
        pid = int(target.sql(f"SELECT pid {holders}"))
        tree.source.sql(f"DELETE FROM {QUOTED_TABLE}")
        browser.await_text("#apply", f"held by pid {pid} (role postgres, application psql")
        browser.await_text("#apply", "at public.<img src=x>")
        assert browser.texts("main img") == []
        assert await_sample(tree, "apply_lock_holder_pid", "paris", 'holder_role="postgres"') == pid
        await_sample(tree, "apply_lock_wait_seconds", "paris")
        await_sample(tree, "apply_step_seconds", "paris", in_label)
        output_of(["promtool", "check", "metrics"], tree.monitor.ask("/metrics").text)
        browser.get(tree.monitor.url)
        browser.await_text(card(tree, "paris"), "waits for a lock")
        target.sql(f"SELECT pg_terminate_backend({pid})")
    browser.await_text("h1", "All 3 nodes are healthy")
    eventually(lambda: tree.monitor.metric("apply_lock_wait_seconds", "paris") is None, "the wait to end")


def test_a_failing_load_is_shown_with_its_tables(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": ""})
    tree.source.sql(f"ALTER ROLE {tree.stream} NOLOGIN; ALTER TABLE orders ADD luck float8 DEFAULT random()")
    browser.get(tree.monitor.url)
    browser.await_text(".problems li.bad", "is not permitted to log in")
    eventually(lambda: any(re.fullmatch(r"load .*for \d.*", text) for text in browser.texts(".topic")), "its age")
    await_sample(tree, "trouble_seconds", tree.stream, 'activity="load"')
    assert await_sample(tree, "reload_tables", "till") == 1
    assert_unhealthy(tree)
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/till")
    browser.await_text(".load", "Loading 1 table again public.orders")

    tree.source.sql(f"ALTER ROLE {tree.stream} LOGIN")
    browser.get(tree.monitor.url)
    browser.await_text("h1", "All 3 nodes are healthy")
    assert tree.monitor.metric("trouble_seconds", tree.stream) is None


def test_a_cut_off_sink_names_the_cause_and_never_a_small_lag(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": ""})
    tree.kill("eu")
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/till")
    browser.await_text(".problems li", "cut off, as eu is silent. Begin with eu.")
    await_sample(tree, "node_cut_off", "till", 'cut_by="eu"')
    assert await_sample(tree, "cut_off_unhealthy_nodes", "eu") == 1
    eventually(lambda: (tree.monitor.metric("lag_seconds", "till") or 0) > 3, "the lag to grow")
    assert_unhealthy(tree)
    browser.get(tree.monitor.url)
    browser.await_text(".tile", "s at till")
    assert "till is unhealthy: cut off, as eu is silent" in tree.monitor.ask("/healthz").text

    tree.sinks["unborn"] = 'target = "sqlite:unborn.db"'
    tree.launch("eu")
    tree.save()
    tree.run("activate")
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/unborn")
    browser.await_text(".tile", "Lag unknown")
    await_sample(tree, "lag_unknown", "unborn")
    assert tree.monitor.metric("lag_seconds", "unborn") is None


def test_pending_and_refused_local_commits_are_shown(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": 'writes = ["public.orders"]'}, script="ALTER TABLE orders ADD CHECK (note <> 'mine')")
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/till")
    script = "BEGIN; UPDATE orders SET note = 'theirs' WHERE id = 1; SELECT pg_sleep(600)"
    with Process([postgres_program("psql"), "-Xc", script, tree.source.url], tree.folder / "holder.log"):
        sleeper = "FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE 'BEGIN; UPDATE orders%'"
        eventually(lambda: tree.source.sql(f"SELECT pid {sleeper}"), "the row to be locked")
        with closing(sqlite3.connect(tree.folder / "till.db", timeout=60)) as till, till:
            till.execute("UPDATE orders SET note = 'mine' WHERE id = 1")
        assert await_sample(tree, "writes_pending", "till") == 1
        await_sample(tree, "writes_oldest_pending_seconds", "till")
        browser.await_text(".problems li", "1 local commit pending")
        tree.source.sql(f"SELECT pg_terminate_backend(pid) {sleeper}")
    assert await_sample(tree, "writes_refused", "till") == 1
    browser.await_text(".problems li", "the source has refused 1 of its local commits")
    browser.await_text(".tiles", "Refused")
