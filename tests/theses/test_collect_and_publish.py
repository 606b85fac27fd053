import hashlib
import json
import signal
import time
from contextlib import closing
from pathlib import Path

import pytest

from killgate.core.home import Home
from killgate.engine.thesis import publishing
from killgate.engine.workspace.workspace import Workspace

from support.council import table
from support.models import ModelServer
from support.world import Clock

TO_A_FILE = table("publish", command=["sh", "-c", "cat >> sent; echo post 7"])


def source(name, script):
    return table(f"metrics.{name}", command=["sh", "-c", script])


def observed(kg):
    return {r["data"]["metric"]: r["data"]["value"] for r in kg.records("observation")}


def test_metrics_are_collected_as_lines_or_as_json(bare):
    bare.init(source("a", "echo views=1_200") + source("b", """echo '{"rate": "0.30%"}'"""))
    bare("observe", "--collect", code=0)
    assert observed(bare) == {"views": 1200, "rate": 0.003}


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo x=1; exit 3", "exited 3"), ("true", "nothing"), ("echo x=1,200", "ambiguous")],
)
def test_a_broken_source_is_named_and_the_others_still_count(bare, script, cause):
    bare.init(source("a", script) + source("b", "echo views=5"))
    said = bare("observe", "--collect", code=2).stderr
    assert "metrics.a" in said
    assert cause in said
    assert observed(bare) == {"views": 5}


def test_a_verdict_is_published_once_with_the_hashes_of_its_evidence(strategy):
    v1 = strategy("B", config=TO_A_FILE)
    v1.open("v2")
    Path("contacts.csv").write_text("private")
    v1.kg("observe", "--attach", "contacts.csv", code=0)
    file = v1.judge()["verdict_file"]
    for _ in range(2):
        said = v1.kg.json("thesis", "publish", code=0)
        assert (said["status"], said["verdict_file"], said["receipt"]) == ("pivot", file, "post 7")
    sent = json.loads((v1.kg.home / "sent").read_text())
    assert sent["markdown"] == Path(file).read_text()
    digest = hashlib.sha256(b"private").hexdigest()
    assert sent["evidence"] == [{"file": "contacts.csv", "sha256": digest}]


def test_a_sender_that_dies_raises_an_alarm_and_nothing_is_sent_twice_unasked(strategy):
    dies = table("publish", command=["sh", "-c", "echo >> sent; kill -9 $PPID"])
    v1 = strategy("B", config=dies)
    v1.judge()
    v1.kg("thesis", "publish", code=-signal.SIGKILL)
    for seconds_later, told in ((0, 0), (600, 1), (1200, 1)):
        with Workspace(Home(v1.kg.home), clock=Clock(time.time() + seconds_later)) as workspace:
            publishing.publish_due(workspace)
        alarms = [record["data"]["text"] for record in v1.kg.records("alarm")]
        assert ["check whether it arrived" in text for text in alarms] == [True] * told
    assert (v1.kg.home / "sent").read_text() == "\n"


def test_publishing_is_off_until_it_is_configured(strategy):
    v1 = strategy("B")
    v1.judge()
    assert "Publishing is off" in v1.kg("thesis", "publish", code=2).stderr


def test_publishing_obeys_every_pause_but_the_kill_that_it_reports(strategy):
    v1 = strategy("C", config=TO_A_FILE)
    v1.judge()
    v1.kg("pause", code=0)
    v1.kg("thesis", "publish", code=1)
    assert not (v1.kg.home / "sent").exists()
    v1.kg("resume", operator=True)
    assert v1.kg.json("thesis", "publish", code=0)["status"] == "kill"


def test_a_webhook_that_fails_can_be_tried_again_and_its_address_stays_secret(strategy):
    v1 = strategy("B", config=table("publish", url_env="HOOK"))
    v1.judge()
    with closing(ModelServer((500, "down"), (200, "post 7"))) as server:
        (v1.kg.home / "secrets.env").write_text(f"HOOK={server.url}/a1b2c3d4e5f6g7h8\n")
        failure = v1.kg("thesis", "publish", code=2).stderr
        assert v1.kg.json("thesis", "publish", code=0)["receipt"] == "post 7"
    assert "500" in failure
    assert server.asked[-1].body["status"] == "pivot"
    assert [r["data"]["ok"] for r in v1.kg.records("published")] == [False, True]
    assert "a1b2c3d4" not in failure + v1.kg("export").stdout
