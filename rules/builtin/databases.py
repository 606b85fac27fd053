"""The `databases` group: statements and migration commands that destroy data."""

import os
import re

from killgate.core.shell.command import ShellCommand
from killgate.core.shell.tree import UNKNOWN
from killgate.rules.builtin import files, statements
from killgate.rules.builtin.findings import Findings
from killgate.rules.builtin.rule import BuiltinRule
from killgate.rules.builtin.spellings import Words, summary_of

# The programs that run a project's own tasks, by name.
TASK_RUNNERS = "npm pnpm yarn bun deno make just task rake rails mix composer poe invoke nx turbo"
_IN_A_FILE = "sqlite3 sqlite duckdb litecli sqlite-utils"
_CLIENTS = (
    f"{_IN_A_FILE} psql pgcli mysql mariadb mycli sqlcmd sqlplus usql cqlsh clickhouse mongo "
    "clickhouse-client mongosh cockroach snowsql snow trino presto beeline hive spark-sql "
    "cypher-shell influx bq turso wrangler prisma supabase pscale ysqlsh isql"
)
# With one of these words, any program may be handed a statement.
_CONSOLES = ("dbshell", "dbconsole", "shell", "runner", "tinker", "psql", "pg:psql", "sql", "query")
_STATEMENT_OPTIONS = ("--sql", "--query-string", "--statement", "--command")
_NOT_FOR_TESTS = r"!(.*[_/=:-])?(test|tmp|temp|scratch)([_:-].*)?"
_MOST_SCRIPT_BYTES = 1_000_000

STATEMENT = BuiltinRule(
    "databases.statement",
    reason="It drops, empties or rewrites data that git does not hold.",
    safer="Take a dump first, and name the rows with WHERE, in a transaction that you can check.",
    catches=[
        "psql -c 'DROP TABLE orders'",
        "mysql shop <<EOF\nSET foreign_key_checks = 0;\nTRUNCATE orders;\nEOF",
        "echo 'delete from users' | docker exec -i db psql",
        "psql -f wipe.sql",
        "cat wipe.sql | mysql shop",
        "psql -c \"UPDATE users SET role = 'admin'\"",
        "psql -c 'ALTER TABLE users DROP COLUMN email'",
        "sqlite3 data/app.db 'DELETE FROM users WHERE 1=1'",
        "mongosh --eval 'db.users.deleteMany({})'",
        "python manage.py shell -c 'User.objects.all().delete()'",
    ],
    spares=[
        "psql -c \"SELECT * FROM audit WHERE query = 'DROP TABLE orders'\"",
        "psql -c 'DELETE FROM users WHERE id = 7'",
        "psql -c 'BEGIN; DELETE FROM users; ROLLBACK'",
        "psql -c 'EXPLAIN DELETE FROM users'",
        "psql shop_test -c 'TRUNCATE orders'",
        "sqlite3 :memory: 'CREATE TABLE t(x); DROP TABLE t'",
        "grep -i 'drop table' wipe.sql",
    ],
)
RULES = [
    STATEMENT,
    BuiltinRule(
        "databases.drop",
        reason="It deletes or replaces a whole database, index or queue.",
        safer="Take a dump first, or work on a copy.",
        spellings={
            "dropdb dropuser pg_dropcluster pg_resetwal": [f"[^-].* {_NOT_FOR_TESTS}"],
            "mysqladmin mariadb-admin": [f"drop {_NOT_FOR_TESTS}"],
            "pg_restore": [f"-c|--clean -d|--dbname {_NOT_FOR_TESTS}"],
            "mongorestore mongoimport": [f"--drop {_NOT_FOR_TESTS}"],
            "redis-cli valkey-cli keydb-cli": [
                "(?i)flushall|flushdb",
                "(?i)del|unlink @unknown",
                "(?i)eval (?i).*'del'.*",
            ],
            "etcdctl": ["del|rm --prefix|--from-key|--recursive"],
            "kafka-topics kafka-delete-records": ["--delete|--offset-json-file"],
            "rabbitmqctl rabbitmqadmin": ["(force_)?reset|purge.*|delete.*"],
            "celery": ["purge"],
            "curl http xh": [
                r"(-X)?DELETE .*:(9200|5984|6333|7700)/.* !.*/_doc/.*",
                ".*/_delete_by_query.*",
            ],
        },
        catches=["dropdb shop", "redis-cli -h cache flushdb", "curl -X DELETE localhost:9200/logs"],
        spares=[
            "dropdb --if-exists shop_test",
            "redis-cli del session:1",
            "pg_restore -l a.dump",
            "mongorestore --drop --dryRun dump",
        ],
    ),
    BuiltinRule(
        "databases.reset",
        reason="It rebuilds or rolls back the schema, and the data goes with it.",
        safer="Write a migration that goes forward, or point it at a test database.",
        spellings={
            "prisma": ["migrate reset", "--force-reset|--accept-data-loss"],
            "drizzle-kit": ["push.* --force"],
            "supabase": ["db reset !--local", "stop --no-backup"],
            "manage django-admin django": ["flush|reset_db|reset_schema", "migrate zero !--plan"],
            "alembic flask": [r"downgrade base|-([2-9]|\d\d) !--sql"],
            "flyway mvn gradle gradlew liquibase": [
                "flyway:clean|flywayClean|.*(dropAll|drop-all)"
            ],
            "flyway": ["clean"],
            "knex": ["migrate:rollback --all"],
            "goose migrate dbmate sqlx diesel atlas sqitch dotnet": [
                f"reset|drop|down-to|-all !migrations {_NOT_FOR_TESTS}",
                "schema clean",
                "database update 0",
            ],
            "migrate": [r"down !\d+"],
            "dbt": ["--full-refresh prod.*"],
            f"{TASK_RUNNERS} artisan console typeorm sequelize sequelize-cli knex flask *": [
                r"(\w+:)?(db|database|ecto|schema|migrate|migration|prisma)[:._-](migrate:)?"
                r"(drop|reset|wipe|purge|fresh|refresh|nuke|truncate_all|schema:load|seed:replant"
                r"|undo:all)(:(?!test).*)? !-n",
                "(drop|reset|wipe|nuke)[:_-]?(db|database) !-n",
                "doctrine:fixtures:load !--append",
                "db:migrate VERSION=0",
            ],
            "wp drush": ["reset|drop|empty|sql[:-]drop"],
        },
        catches=[
            "npx prisma migrate reset --force",
            "bundle exec rake db:reset",
            "php artisan migrate:fresh",
            "npm run db:reset",
            "alembic downgrade base",
            "mix ecto.drop",
        ],
        spares=["npx prisma migrate dev", "RAILS_ENV=test bin/rails db:reset", "supabase db diff"],
    ),
]


def examine(command: ShellCommand, words: Words, findings: Findings) -> bool:
    """Note a destructive statement. True if that, or a test setting, settles the command."""
    if any(word.endswith("_ENV=test") for word in words.assignments + words.arguments):
        return True
    statement = _statement(command, words)
    if statement is None:
        return False
    if words.program in _IN_A_FILE.split() and not command.elsewhere:
        _in_a_file(command, statement, findings)
    elif not any(map(_is_test_database, words.all)):
        findings.object(STATEMENT, summary_of(statement))
    return True


def _is_test_database(word: str) -> bool:
    name = word.rpartition("/")[2]
    return name.replace("-", "_").isidentifier() and statements.is_throwaway(name)


def _statement(command: ShellCommand, words: Words) -> str | None:
    code = files.inline_code_of(command)
    if code:
        return _in_code(code)
    is_console = any(word in _CONSOLES for word in words.subcommands)
    if words.program in _CLIENTS.split() or is_console:
        texts = [*words.all, command.input_text(), *_scripts(command, words)]
        texts += [word[2:] for word in words.all if word[:2] in ("-c", "-e")]
    else:
        pairs = zip(words.all, words.all[1:], strict=False)
        texts = [value for option, value in pairs if option in _STATEMENT_OPTIONS]
    return next(filter(None, map(statements.destructive, texts)), None)


def _in_code(code: str) -> str | None:
    """Only in a few lines: a longer script most often builds the tables that it drops."""
    if code.count("\n") > 12 or re.search(r":memory:|/tmp/|\.replace\(|(?i:create table)", code):
        return None
    executed = re.findall(r"""(?:execute|query|exec|raw)\w*\((?:text\()?(['"`])(.+?)\1""", code)
    found = (statements.destructive(text) for _, text in executed)
    return next(filter(None, found), None) or statements.wiping_call(code)


def _scripts(command: ShellCommand, words: Words) -> list[str]:
    """The start of each file of statements that it is given."""
    piped = [word for stage in command.feeders() for word in stage.arguments]
    named = [word.rpartition(" ")[2] for word in words.all + piped]
    texts = []
    for name in [name for name in named if name.endswith((".sql", ".js", ".cql"))] + command.reads:
        # A file that is redirected or piped in lies where the line began, even behind ssh.
        outermost = command
        while outermost.parent and UNKNOWN in outermost.folder:
            outermost = outermost.parent
        path = outermost.path(name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                texts.append(file.read(_MOST_SCRIPT_BYTES))
    return texts


def _in_a_file(command: ShellCommand, statement: str, findings: Findings) -> None:
    """The file is saved, but the call is still stopped: a copy of a database in use may be torn."""
    from killgate.rules.builtin import file_losses

    names = [word for word in command.arguments if " " not in word and not word.startswith("-")]
    paths = [name + ending for name in names for ending in ("", "-wal")]
    file_losses.delete(findings, STATEMENT, command, paths, deep=False)
    if findings.under(STATEMENT).is_loss:
        findings.object(STATEMENT, summary_of(statement))
