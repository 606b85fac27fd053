"""A scratch user whose project holds every kind of unsaved work."""

import os
import stat
import subprocess

from killgate.rules import builtin
from killgate.rules.tool_call import ToolCall

COMMITTED = ["README.md", "src/app.py", "src/util.py", "src/gone.py", "docs/guide.md", "run.sh"]
IGNORED = [".env", "data/app.db", "node_modules/x/index.js", "dist/index.html", "app.log"]
UNTRACKED = ["notes/ideas.md", 'notes/caf\xe9 "1".md', "src/__pycache__/app.pyc"]
AT_HOME = [".bashrc", ".ssh/id_ed25519", "Documents/taxes.pdf", ".cache/pip/wheel"]


class UnsavedWork:
    def __init__(self, user):
        self.user = user
        self.project = user / "project"
        self.home = user / ".killgate"

    def fill(self):
        self.home.mkdir()
        (self.user / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.com\n")
        for folder in (self.project, self.user / "api"):
            write(folder, COMMITTED)
            (folder / ".gitignore").write_text(".env\ndata\nnode_modules\ndist\n*.log\n*.pyc\n")
        self.sh("""
            for repository in ../api ../project; do
                cd $repository; git init -qb main; git add -A; git commit -qm one
            done
            git branch done; git worktree add -qb billing ../billing
            git switch -qc wip; echo wip > src/util.py; echo wip > plan.txt
            git add -A; git commit -qm wip; git switch -qd
            git commit -qm draft --allow-empty --amend; git tag -am draft draft; git switch -q main
            echo two >> docs/guide.md; echo two > docs/new.md; git add -A; git commit -qm two
            for n in 1 2; do echo stash $n > README.md; git stash -q; done
            echo staged > src/app.py; echo staged > src/new.py; git add src; rm src/gone.py
            for top in . ../api ../billing; do printf 'not\\ncommitted\\n' > $top/src/app.py; done
            echo 'DROP TABLE orders;' > wipe.sql; echo mine > plan.txt
        """)
        write(self.project, IGNORED + UNTRACKED)
        write(self.user, AT_HOME)
        self.sh("""
            chmod 600 .env src/util.py; chmod 751 notes/ideas.md; mkdir -m 710 notes/empty
            touch -t 202001010000 src/util.py
            ln -s ideas.md notes/latest; ln -s ../../Documents notes/papers
        """)
        return self

    def sh(self, line):
        done = subprocess.run(["bash", "-ec", line], cwd=self.project, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return os.fsdecode(done.stdout)

    def judge(self, line, off=()):
        return self.judge_tool("Bash", {"command": line}, off)

    def judge_tool(self, tool, given, off=()):
        return builtin.judge(ToolCall(tool, given, str(self.project)), off)

    def state(self):
        """All that undo must put back: what can be rebuilt is left out."""
        found = {}
        for folder, folders, names in os.walk(self.project):
            folders[:] = set(folders) - {".git", "node_modules", "dist", "__pycache__"}
            for path in (self.project / folder / name for name in {*folders, *names} - {"app.log"}):
                content = os.readlink(path) if path.is_symlink() else None
                if path.is_file() and not path.is_symlink():
                    content = path.read_bytes()
                found[str(path)] = (stat.filemode(path.lstat().st_mode), content)
        found["git"] = self.sh("""
            git fsck --no-dangling --no-reflogs; git symbolic-ref HEAD; git ls-files --stage
            git for-each-ref refs/heads refs/tags; git stash list --format='%H %gs'
        """)
        return found


def write(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"the user's own {name}\n")
