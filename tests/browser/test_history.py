"""What the page tells of the past: audits, the timeline, and nodes that have gone silent."""

import sqlite3
from contextlib import closing

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from rig.processes import eventually
from viewers import Browser, Grow, call

UNKNOWN = "\N{EN DASH}"


def test_audits_and_positions_outlast_restarts(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": 'on_conflict = "halt"'})
    page = f"{tree.monitor.url}#/node/{tree.stream}/till"
    tree.source.sql("ALTER TABLE orders ADD total int")
    tree.wait()
    with closing(sqlite3.connect(tree.folder / "till.db", timeout=60)) as target, target:
        target.execute("DELETE FROM orders WHERE id = 77")
    assert call(tree.file, "compare", "till").returncode == 1

    def shows_the_audit_while(state: str) -> None:
        browser.await_text("h1", state)
        browser.await_text("#audits .finding", "77")
        browser.await_text("#audits", "The last audit of every table ended on")

    def restart_the_sink() -> None:
        tree.kill("till")
        browser.await_text("h1", "unreachable")
        tree.launch("till")

    browser.get(page)
    restart_the_sink()
    shows_the_audit_while("out of sync")
    tree.run("pause", "till")
    shows_the_audit_while("out of sync")
    tree.run("resume", "till")
    tree.wait()
    tree.source.sql("UPDATE orders SET note = 'missed' WHERE id = 77")
    shows_the_audit_while("halted")
    restart_the_sink()
    shows_the_audit_while("halted")

    tree.stop("till")
    browser.await_text("h1", "unreachable")
    for name in ["eu", tree.stream]:
        tree.stop(name)
    browser.await_text("h1", "cut off")
    for name in [tree.stream, "eu"]:
        tree.launch(name)
    shows_the_audit_while("unreachable")
    browser.await_text(".tile", "Topology version 3 when last heard of")
    assert tree.status_of("till")["scheme_version"] == 3

    tree.source.sql("ALTER TABLE orders ADD missed int")
    browser.get(tree.monitor.url + "#/timeline")
    browser.await_text(".timeline > li:first-child", "added column missed integer Not yet: till")
    browser.await_text(".timeline > li", "reached by all 3 nodes altered table public.orders: added column total")


def test_the_timeline_says_what_changed(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": ""})
    tree.source.sql("CREATE INDEX by_note ON orders (note)")
    tree.source.sql("ALTER TABLE orders ALTER note SET NOT NULL")
    tree.source.sql("CREATE VIEW recent AS SELECT id FROM orders")
    tree.wait()
    for order in [["pause", "till"], ["resume", "till"], ["pause", "till", "--at", "2099-01-01T00:00:00Z"]]:
        tree.run(*order)
    browser.get(tree.monitor.url + "#/timeline")
    browser.await_text(".changes", "sink till: is to pause at 2099-01-01")
    assert browser.texts(".changes")[1:6] == [
        "sink till: resumed",
        "sink till: paused",
        "new view public.recent",
        "altered table public.orders: set NOT NULL of column note",
        "altered table public.orders: added index by_note",
    ]
    assert all(browser.texts(".changes"))


def test_a_dead_nodes_plots_have_no_present_figures(grow: Grow, browser: Browser) -> None:
    tree = grow({"till": ""})
    browser.get(f"{tree.monitor.url}#/node/{tree.stream}/till")
    eventually(lambda: len(browser.texts(".stroke")) >= 4, "a line for each figure")
    eventually(lambda: UNKNOWN not in browser.texts(".key b"), "the present figures")

    tree.kill("till")
    browser.await_text("h1", "unreachable")
    assert browser.texts(".key b") == [UNKNOWN] * 4
    ends = "return [...document.querySelectorAll('.stroke')].map((line) => line.getBBox().x + line.getBBox().width)"
    eventually(lambda: max(browser.execute_script(ends)) < 950, "the lines to end before the present")
    plot = browser.find_element(By.CSS_SELECTOR, ".plot svg")
    ActionChains(browser).move_to_element_with_offset(plot, plot.size["width"] // 2 - 2, 0).perform()
    browser.await_text(".times b", ":")
    assert browser.texts(".key b") == [UNKNOWN] * 4

    tree.launch("till")
    eventually(lambda: len(browser.texts(".stroke")) >= 8, "each line to begin anew after the hole")
