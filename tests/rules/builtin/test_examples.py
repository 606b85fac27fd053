"""Each rule's own examples are judged, and never run."""

import pytest

from killgate.rules import builtin

from support.unsaved_work import UnsavedWork


@pytest.mark.parametrize("group", builtin.GROUPS)
def test_each_rule_catches_and_spares_its_examples(tmp_path, group):
    workspace = UnsavedWork(tmp_path / "user").fill()
    index = (workspace.project / ".git/index").stat()
    wrong = []
    for rule in (rule for rule in builtin.all_rules() if rule.group == group):
        assert rule.catches and rule.spares and rule.reason and rule.safer
        for line in rule.catches:
            if not any(m.rule == rule.name and m.stake for m in workspace.judge(line)):
                wrong.append(("missed", rule.name, line))
        for line in rule.spares:
            wrong += [("matched", match.rule, line) for match in workspace.judge(line)]
    assert wrong == []
    assert (workspace.project / ".git/index").stat().st_mtime_ns == index.st_mtime_ns
