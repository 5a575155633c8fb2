"""The shipped alerts."""

import re

from rig.processes import ROOT, output_of
from viewers import ALERTS


def test_the_rules_on_made_up_series() -> None:
    assert "SUCCESS" in output_of(["promtool", "check", "rules", ALERTS])
    cases = ROOT / "tests/browser/alerts_test.yml"
    assert "SUCCESS" in output_of(["promtool", "test", "rules", cases])
    names = re.findall(r"alert: (\w+)", ALERTS.read_text())
    assert set(names) <= set(re.findall(r"Fanlog\w+", cases.read_text()))
    assert set(names) == set(re.findall(r"`(Fanlog\w+)", (ROOT / "docs/monitoring.md").read_text()))
    assert ALERTS.read_text().count(" remedy: ") == len(names)
