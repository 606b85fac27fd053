import json

import pytest

from killgate.engine.importer import importing
from killgate.engine.importer.importing import ImportOptions
from killgate.engine.records.votes import Vote

from support.logs import as_lines, vote
from support.waiting import wait_until


class Log:
    """Each change is followed by exactly one look at the file."""

    def __init__(self, world, path, content):
        self.world, self.path, self.complaints = world, path, []
        path.write_text(content)
        self.looks = importing.follow(
            world.workspace, path, ImportOptions(), self.complaints.append
        )
        self.look()

    def look(self):
        next(self.looks)
        return [record.cycle for record in self.world.records("vote")]

    def append(self, text, path=None):
        with open(path or self.path, "a") as file:
            file.write(text)
        return self.look()


@pytest.fixture
def follow(world, tmp_path):
    return lambda content: Log(world, tmp_path / "votes.log", content)


def votes(*cycles):
    return as_lines(map(vote, cycles))


def test_a_partial_line_waits_for_its_end(follow):
    log = follow("")
    assert log.append(votes(1)[:20]) == []
    assert log.append(votes(1)[20:] + votes(2)[:30]) == [1]
    assert log.append(votes(2)[30:]) == [1, 2]
    assert log.complaints == []


def test_a_partial_csv_row_waits_also_inside_quotes(follow, world):
    log = follow("cycle,model_id,verdict,rationale,confidence\n1,a,PASS,,0.")
    assert log.append('75\n2,a,PASS,"one\n') == [1]
    assert log.append('two",0.9\n') == [1, 2]
    first, second = world.bodies(Vote)
    assert (str(first.confidence), second.reasoning) == ("0.75", "one\ntwo")


@pytest.mark.parametrize("after", [(3,), (3, 4), (3, 4, 5)])
def test_a_file_that_is_cut_back_is_read_from_its_start(follow, after):
    log = follow(votes(1, 2))
    log.path.write_text(votes(*after) + "\n")
    assert log.look() == [1, 2, *after]


def test_rotation_loses_nothing_from_either_file(follow):
    log = follow(votes(1))
    old = log.path.rename(log.path.with_suffix(".1"))
    log.path.touch()
    assert log.append(votes(2), old) == [1, 2]
    log.path.write_text(votes(4))
    assert log.append(votes(3), old) == [1, 2, 3]
    assert log.look() == [1, 2, 3, 4]


def test_an_array_that_is_written_anew_adds_only_what_is_new(follow):
    log = follow(json.dumps([vote(1)]))
    log.path.write_text(json.dumps([vote(1), vote(2)]))
    assert log.look() == [1, 2]


def test_a_bad_line_is_named_and_the_rest_goes_on(follow):
    log = follow(votes(1))
    assert log.append('{"cut\n' + "x" * 3_000_000 + "\n" + votes(2) + "?\n") == [1, 2]
    assert [text.split(", ")[1][:6] for text in log.complaints] == ["line 2", "line 3", "line 5"]


def test_the_command_follows(kg, tmp_path):
    path = tmp_path / "votes.jsonl"
    path.write_text(votes(1))
    process = kg.start("import", path, "--follow", "--json")
    assert json.loads(process.stdout.readline())["imported"] == 1
    path.write_text(votes(1, 2))
    wait_until(lambda: len(kg.records("vote")) == 2)
    assert json.loads(process.stdout.readline())["cycles"] == 2
