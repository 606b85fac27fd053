"""Secrets are masked wherever they stand, and nothing else is."""

import base64
import json
import shlex
import time
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from killgate.core.masking import Masker
from killgate.core.text import clipped, one_line, plain
from killgate.engine.workspace.scrubbing import json_scrubber

from support.council import command_seat, no, says, table
from support.waiting import wait_until

KEY = "q7Zx81Lm/Pq0Rt5+Vw9Yb3Nc6Kd2Hf4Jg="
BOT = "AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw"
PEM_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
STORED = {
    "API_KEY": KEY,
    "PHRASE": "correct horse battery staple",
    "RU": "очень секретный пароль",
    "DB_PASS": "hunt3r",
    "ALERTS": f"tgram://123456789:{BOT}/42",
    "DATABASE_URL": "postgres://app:Zk%2F93jdQ1@db.example.org/customer_db",
    "APP_ENV": "production",
    "DATA_DIR": "/srv/db/main",
    "DB_HOST": "db.example.org",
    "CLEANUP": "rm -rf /srv/cache",
}
# The secret stands between « and ».
SECRETS = [
    "PGPASSWORD=«hunter» psql -h db",
    "export STRIPE_KEY='«two words»'; run",
    "job --password=«x» --fast",
    "job --password «hunter» --fast",
    "job --api-key '«a;B$c&9»'",
    "mysql -u me -p«hunter» shop",
    "sshpass -p «hunter» ssh -p 22 host",
    "docker login -u me -p «hunter» registry.example.org",
    "echo «hunter» | docker login --password-stdin",
    "curl -u me:«hunter» https://example.org",
    "curl -H 'Authorization: Basic «bWU6aHVudGVy»' https://example.org",
    "curl -H 'X-Api-Key: «hunter»' https://example.org",
    "curl -H 'Cookie: sid=«abc123»; csrf=«def456»' https://example.org",
    "curl 'https://example.org/?api_key=«hunter»&page=2'",
    "git clone https://«0a1b2c3d4e5f6a7b8c9d»@example.org/repo",
    *(f"psql 'postgres://me:«Pa{sign}ss9»@db/shop'" for sign in "$/?&(;@#"),
    "redis://:«p@ssword»@cache",
    "https://u:«p»@real.example#@decoy",
    f"curl https://api.telegram.org/bot«123456789:{BOT}»/sendMessage",
    "curl https://hooks.slack.com/services/T01/B01/«a1B2c3D4e5F6g7H8i9J0k1L2»",
    "aws configure set aws_secret_access_key «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
    "«AKIAIOSFODNN7EXAMPLE»,«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
    f"-----BEGIN PRIVATE KEY-----\n«{PEM_LINE}\n{PEM_LINE}\nAb3d==»\n-----END PRIVATE KEY-----",
    '{"user": "me", "password": "«hunter»", "n": 1}',
    "db:\n  password: «hunter»\n  host: db",
    "Server=db;User Id=me;Password=«hunter»;Database=shop",
    "host=db password=«hunter» dbname=shop",
    "ALTER USER me WITH PASSWORD '«hunter»'; DROP TABLE t",
    "connect(password='«hunter»', host='db')",
    "run(['job', '--password', '«hunter»'])",
    "?auth=key%3D«sk-aaaaaaaaaaaaaaaa»",
    "PASSWORD=«x»;rm -rf /srv",
    "job --password '«x1»;reboot'",
    "curl --user 'me:«two words»' -H X-Api-Key:«abc» host",
    "<password>«hunter»</password>",
    "- name: DB_PASSWORD\n  value: «hunter»",
    "https://u:«x»;reboot;@host",
    "PGPASSWORD=$'«hunter»' psql -h db",
    r"export DB_PASSWORD=$'«it\'s\x21»'; run",
    "PGPASSWORD=$\"«hunter»\" psql; sshpass -p $'«hunter»' ssh host",
    "connect(password=b'«hunter»')",
    "http -a $'me:«hunter»' host",
    "Header(name='x-api-key', value='«hunter»')",
    "headers = [('Authorization', 'Basic «bWU6aHVudGVy»'), ('Accept', 'text/html')]",
    "aws ssm put-parameter --name /prod/db_password --value «hunter2»",
    "ParameterKey=DBPassword,ParameterValue=«hunter2» ParameterKey=Size,ParameterValue=2",
    # As coding agents show a file that they read.
    f"1→-----BEGIN PRIVATE KEY-----\n2→«{PEM_LINE}»\n     3\t«{PEM_LINE}»\n4→-----END",
    "1→password: «hunter»\n2\tsecret: «hunter»",
]
READABLE = [
    "job --password=$(rm -rf x)",
    'job --password "`reboot`"',
    "job --password 'x; rm -rf /srv'",
    "echo 'password='; rm -rf x; echo ''",
    "sudo --password rm -rf x; aws delete arn:aws:secretsmanager:eu:1:secret:prod-db1",
    'print("password:", found, "!")',
    "PASSWORD=reboot; $PASSWORD",
    "PASSWORD=$'x; rm -rf /srv'",
    "Field(name='password', value=form.password)",
    "- name: DB_PASSWORD\n  valueFrom: vault\n- name: MODE\n  value: fast",
    '{"token": "DROP TABLE users"}',
    "https://u:$(reboot)@host",
    "-----BEGIN PRIVATE KEY-----\nrm -rf /srv\n-----END PRIVATE KEY-----",
    "-----BEGIN PRIVATE KEY-----\nreboot\n-----END PRIVATE KEY-----",
    'PGPASSWORD=$DB_PASSWORD psql; curl -H "Authorization: Bearer ${TOKEN}"',
    "ask(max_tokens=100, key=value, password=password, token=self.token)",
    "token = lexer.next()\npassword: str",
    "Invalid token: expired. Reset the password: ask first.",
    "ls /srv/sk-customer-database-live task-aaaaaaaaaaaaaaaa",
    "ssh -p 22 host; mkdir -p a; mysql -p shop; docker run -u 1000:1000 -p 80:80 app",
    "TLS_KEY=/etc/ssl/site.key job --password-file secrets.txt",
    "http://localhost:8080/users?email=me@example.org ssh://git@example.org/a",
    "drop the production database in /srv/db/main on db.example.org; rm -rf /srv/cache",
]


def with_secret(marked):
    return marked.replace("«", "").replace("»", "")


def with_mask(marked):
    first, *others = marked.split("«")
    return first + "".join("[masked]" + other.partition("»")[2] for other in others)


@pytest.mark.parametrize("marked", SECRETS)
def test_a_mask_covers_the_secret_and_nothing_else(marked):
    text, masked = with_secret(marked), with_mask(marked)
    for _ in range(3):  # as it is, in JSON, and in JSON inside JSON
        assert Masker()(text) == masked
        assert Masker()(masked) == masked
        text, masked = json.dumps({"body": text}), json.dumps({"body": masked})


@pytest.mark.parametrize(
    "marked", [one for one in SECRETS if one.startswith(("job", "curl", "my", "ssh"))]
)
def test_a_command_is_masked_as_a_list_of_words_too(marked):
    assert Masker().words(shlex.split(with_secret(marked))) == shlex.split(with_mask(marked))


PAIRS = [
    '{"name":"DB_PASSWORD","value":"«hunter»"}',
    '{"value": "«hunter»", "name": "db.password"}',
    '{"Name": "/prod/api_key", "Type": "SecureString", "Version": 1, "Value": "«hunter»"}',
    '{"key": "Authorization", "value": "Basic «bWU6aHVudGVy»"}',
    '[{"name": "TOKEN", "value": "«hunter»"}, {"name": "MODE", "value": "fast"}]',
    '[{"value": "fast", "name": "MODE"}, {"value": "«hunter»", "name": "TOKEN"}]',
    '[["Authorization","Basic «bWU6aHVudGVy»"], ["Cookie", "sid=«abc»"], ["Accept", "a/b"]]',
    '["Host", "example.org", "Authorization", "Basic «bWU6aHVudGVy»"]',
    '[["x-api-key", "«hunter»"], ["DB_PASSWORD", "«hunter»"], ["password", "«hunter2»"]]',
    # These hold no secret.
    '{"name": "TOKEN", "value": "x; rm -rf /srv"}',
    '{"asset": "token", "value": "5000"}',
    '[["token", "revoke"], ["password", "first_name"], ["API_KEY", "DB_HOST"]]',
    '[["vault", "token", "revoke2"], ["./refresh_token", "db1"], ["rotate-secret", "db1"]]',
]


@pytest.mark.parametrize("marked", PAIRS)
def test_a_value_is_masked_by_the_name_that_it_is_paired_with(marked):
    text, masked = with_secret(marked), with_mask(marked)
    assert Masker()(text) == Masker()(masked) == masked
    assert Masker().data(json.loads(text)) == json.loads(masked)
    scrubbed = json_scrubber(Masker())(text)  # as for a seat or the ledger
    assert json.loads(scrubbed) == json.loads(masked)


@pytest.mark.parametrize(
    "piece", ['"name":"token",', '"value":"token",', "name=token value=", '["token","', "token=$'"]
)
def test_masking_pairs_takes_linear_time(piece):
    def seconds(count):
        started = time.process_time()
        Masker()(piece * count + '"value"')
        return time.process_time() - started

    assert seconds(8000) < 24 * max(seconds(1000), 0.005)  # a square would give 64


@pytest.mark.parametrize("text", READABLE)
def test_commands_and_ordinary_text_stay_readable(text):
    assert Masker(STORED)(text) == text
    assert Masker(STORED).words(["sh", "-c", text]) == ["sh", "-c", text]


@pytest.mark.parametrize(
    ("text", "variable"),
    [
        (KEY, "API_KEY"),
        (quote(KEY, safe=""), "API_KEY"),
        (base64.b64encode(KEY.encode()).decode(), "API_KEY"),
        (STORED["PHRASE"], "PHRASE"),
        (quote_plus(STORED["PHRASE"]), "PHRASE"),
        (STORED["RU"], "RU"),
        (quote(STORED["RU"]), "RU"),
        (json.dumps(STORED["RU"])[1:-1], "RU"),
        ("hunt3r", "DB_PASS"),
        (BOT, "ALERTS"),
        ("Zk/93jdQ1", "DATABASE_URL"),
    ],
)
def test_a_stored_secret_is_masked_in_any_spelling_and_names_its_variable(text, variable):
    assert Masker(STORED)(f"use {text} now") == f"use [masked:{variable}] now"


def test_a_stored_url_keeps_its_host():
    masked = Masker(STORED)(STORED["DATABASE_URL"])
    assert masked == "postgres://app:[masked:DATABASE_URL]@db.example.org/customer_db"


def test_an_ordinary_word_is_masked_if_the_policy_names_its_variable():
    assert Masker(STORED, named=["APP_ENV"])("in production") == "in [masked:APP_ENV]"


def test_a_program_cannot_hide_a_command_by_setting_a_key_to_it():
    for command in ("rm -rf /srv", "DROP TABLE users", "true;reboot"):
        assert Masker(inherited={"API_KEY": command})(command).endswith(command[4:])


def test_a_secret_that_was_cut_short_is_masked():
    mask = Masker(STORED)
    assert mask(one_line(f"use {KEY}", 20)) == "use [masked:API_KEY]…"
    assert mask(one_line("use db://me:Pa;ss9word@host", 20)) == "use db://me:[masked]…"
    assert clipped("use db://me:Pa;ss9word@host", 20) == "use …"


PIECES = [*map(with_secret, SECRETS), *READABLE, *STORED.values(), "[masked]", *" \n'\"\\;=:@"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=5))
def test_masking_twice_changes_nothing_more(pieces):
    mask = Masker(STORED)
    text, words = mask("".join(pieces)), mask.words(pieces)
    assert mask(text) == text
    assert mask.words(words) == words


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("r\u200bm\u200d\ufeff", r"r\u200bm\u200d\ufeff"),
        ("ok\U000e0041", r"ok\U000e0041"),
        ("😀\ufe0f\ufe01", "😀\ufe0f" + r"\ufe01"),
        ("🏴\U000e0072\U000e006d\U000e007f", r"🏴\U000e0072\U000e006d\U000e007f"),
        *((text, text) for text in ("👩\u200d💻 ❤\ufe0f 1\ufe0f\u20e3", "می\u200cروم", "क्\u200dष")),
    ],
)
def test_invisible_characters_are_spelt_out_unless_they_are_part_of_the_spelling(text, shown):
    assert plain(text) == one_line(text) == shown


@pytest.fixture
def watched(bare):
    """A home whose one seat says no and saves its request, and whose notices go to a file."""
    veto = no("only", kill_gate_result="TRIGGERED")
    seat = command_seat("only", f"cat >> {Path('asked').absolute()}; {says(veto)}")
    notify = table("notify", command=["sh", "-c", f"cat >> {Path('sent').absolute()}"])
    bare.init(seat + notify)
    (bare.home / "secrets.env").write_text("".join(f"{k}='{v}'\n" for k, v in STORED.items()))
    return bare


def everything_kept(kg):
    """What the seat, the notify command and the home were given."""
    files = [path for path in kg.home.rglob("*") if path.is_file() and path.name != "secrets.env"]
    return b"".join(path.read_bytes() for path in (*files, Path("asked"), Path("sent")))


def test_no_secret_reaches_the_ledger_a_seat_or_a_notification(watched):
    command = ["env", "PGPASSWORD=leak1", "mysql", "-pleak2", "--password", "leak3", STORED["RU"]]
    text = f"drop the production data\u200bbase\U000e0041 with {KEY} and https://u:leak4;x@db"
    watched("decide", text, "--", *command)
    watched("pause", "job --token leak5", code=0)
    wait_until(lambda: Path("sent").exists() and "production" in Path("sent").read_text())
    watched("resume", "--reason", "TOKEN=leak6", operator=True, code=0)
    kept = everything_kept(watched)
    assert [word for word in ("leak", KEY, STORED["RU"]) if word.encode() in kept] == []
    asked = json.JSONDecoder().raw_decode(Path("asked").read_text())[0]["action"]
    assert asked["command"][1:] == [
        *("PGPASSWORD=[masked]", "mysql", "-p[masked]", "--password", "[masked]", "[masked:RU]")
    ]
    shown = r"drop the production data\u200bbase\U000e0041 with [masked:API_KEY]"
    assert shown in asked["text"]
    assert json.dumps(shown)[1:-1] in Path("sent").read_text()
    assert shown in " ".join(watched("inbox").stdout.split())


def test_apply_takes_ordinary_words_and_refuses_secrets(watched):
    watched.apply('[council]\ncharter = "In production, keep /srv/db/main. Password: ask first."')
    for command in (["job", "--password", "hunter"], ["job", STORED["PHRASE"]]):
        (watched.home / "killgate.toml").write_text(table("routines.job", command=command))
        assert "holds a secret" in watched("apply", operator=True, code=2).stderr


def test_a_later_secret_does_not_change_a_pattern_or_the_policy(kg):
    kg.apply(table("routines.swordfish", command=["echo", "swordfish"]))
    kg("directive", "add", "no fish", "--match", "swordfish", code=0)
    (kg.home / "secrets.env").write_text("DB_PASSWORD=swordfish\n")
    kg.apply(table("routines.swordfish", command=["echo", "swordfish"]) + "# edited\n")
    assert kg("run", "swordfish", code=0).stdout == "swordfish\n"
    kg("decide", "catch a swordfish", code=77)
    kg("directive", "remove", "d1", operator=True, code=0)
    assert kg.records("directive")[-1]["data"]["match"] == "swordfish"
    assert "[masked" not in json.dumps(kg.records("policy"))
