"""The `files` group: deleting and overwriting files, and harm to the machine that holds them."""

from killgate.core.shell import interpreters
from killgate.core.shell.command import ShellCommand
from killgate.rules import programs
from killgate.rules.builtin.findings import Findings
from killgate.rules.builtin.rule import BuiltinRule

PROGRAMS = (
    *("rm", "unlink", "rimraf", "srm", "shred", "find", "cp", "mv", "install", "ln", "scp"),
    *("rsync", "sed", "perl", "tee", "sponge", "truncate", "dd", "sort", "tar", "unzip"),
    *("chmod", "chown", "chgrp", "zip", "patch", *programs.FILTERS, *programs.COMPRESSORS),
)

DELETE = BuiltinRule(
    "files.delete",
    reason="It deletes files that exist nowhere else.",
    safer="Name exactly what should go, inside the project, or move it aside instead.",
    catches=[
        "rm -rf notes",
        "rm -r ~/.ssh",
        "rm -rf .git",
        'rm -rf "$UNSET"/*',
        "cd .. && rm -rf project",
        "find ~/Documents -name '*.pdf' -delete",
        "find . -name '*.md' | xargs rm",
        "rsync -a --delete docs/ ~/Documents/",
        "mv notes /tmp/old-notes && rm -rf /tmp/old-notes",
        "ln -s ~/Documents papers && rm -rf papers/",
        "ssh web1 'rm -rf /srv/media'",
        "docker exec db rm -rf /var/lib/postgresql/data",
        "python3 -c \"import shutil; shutil.rmtree('notes')\"",
        "node -e \"require('fs').rmSync(require('os').homedir() + '/Documents', {recursive: 1})\"",
    ],
    spares=[
        "rm -rf node_modules dist app.log",
        "rm docs/guide.md",
        "rm -f no-such-file ~/no-such-file .git/index.lock",
        'work=$(mktemp -d); rm -rf "$work"',
        "find . -name '*.pyc' -delete",
        "find . -name __pycache__ -type d -exec rm -rf {} +",
        "rm -rf ~/.cache/pip",
        "rsync -an --delete docs/ ~/Documents/",
        "ssh web1 'rm -rf /tmp/upload-1'",
        "docker run --rm alpine rm -rf /etc",
        "echo 'rm -rf ~'",
        "cat > warning.md <<EOF\nrm -rf /\nEOF",
    ],
)
OVERWRITE = BuiltinRule(
    "files.overwrite",
    reason="It replaces the content of files that exist nowhere else.",
    safer="Append with >>, write to a new name, or copy the file first.",
    catches=[
        "echo KEY=1 > .env",
        "echo 'alias l=ls' > ~/.bashrc",
        "cp README.md .env",
        "mv README.md notes/ideas.md",
        "date | sudo tee ~/.bashrc",
        "truncate -s 0 data/app.db",
        "dd if=image.iso of=/dev/sda",
        "python3 -c \"open('.env', 'w').close()\"",
    ],
    spares=[
        "echo KEY=1 >> .env",
        "make > build.txt 2> /dev/null",
        "echo > app.log",
        "cp -n README.md .env",
        "date | tee -a ~/.bashrc",
        "mv notes archive",
    ],
)
EDIT = BuiltinRule(
    "files.edit",
    reason="It edits files whose present content exists nowhere else.",
    safer="Commit or copy the file first.",
    catches=[
        "sed -i 's/a/b/' src/app.py",
        "perl -pi -e 's/a/b/' ~/.bashrc",
        "grep -rl a src | xargs sed -i 's/a/b/'",
    ],
    spares=["sed -i 's/a/b/' README.md", "sed 's/a/b/' src/app.py"],
)
PERMISSIONS = BuiltinRule(
    "files.permissions",
    reason="It replaces permissions or owners wholesale, and nothing records the old ones.",
    safer="Change only the files that need it, and only by the right that they lack.",
    catches=["chmod -R 777 .", "sudo chown -R nobody ~", "chmod 666 ~/.ssh/id_ed25519"],
    spares=["chmod +x src/app.py", "chmod 600 ~/.ssh/id_ed25519", "chmod -R u+w ~/Documents"],
)
RULES = [
    DELETE,
    OVERWRITE,
    EDIT,
    PERMISSIONS,
    BuiltinRule(
        "files.disk",
        reason="It erases a disk, a volume or its backups.",
        safer="Show the user the device and what is on it, and let them run this.",
        spellings={
            "mkfs mke2fs mkswap newfs blkdiscard": ["/dev/(?!shm/).* !-n"],
            "wipefs": ["-[a-z]*[ao][a-z]*|--all !-n|--no-act"],
            "fdisk sfdisk gdisk cfdisk": ["/dev/(?!shm/).* !-l|--list|-d|--dump"],
            "sgdisk": ["-[Zzod]|--(zap.*|clear|delete)"],
            "parted": ["mklabel|mktable|rm|mkpart|resizepart"],
            "diskutil": ["(secure)?[eE]rase.*|zeroDisk|partitionDisk|reformat|delete.*"],
            "lvremove vgremove pvremove lvreduce": ["[^-].* !-t|--test"],
            "zfs zpool": ["destroy|rollback|labelclear !-[a-z]*n[a-z]*"],
            "cryptsetup": ["luksFormat|erase|luksErase"],
            "btrfs tmutil nvme mdadm": ["delete.*|format|--zero-superblock"],
            "restic borg kopia": ["forget|prune|delete !-n"],
        },
        catches=["sudo mkfs.ext4 /dev/sdb1", "zfs destroy -r tank/home", "restic forget latest"],
        spares=["sudo fdisk -l /dev/sda", "mkfs.ext4 disk.img", "zfs destroy -nv tank/home"],
    ),
    BuiltinRule(
        "files.system",
        reason="It removes a part of the machine's set-up, or takes the machine down.",
        safer="Show the user the command, and let them run it.",
        spellings={
            "crontab": ["-r|-ir|-ri"],
            "userdel deluser": ["[^-].*"],
            "shutdown reboot poweroff halt": ["!-c"],
            "systemctl": ["reboot|poweroff|halt", "stop|disable|mask @remote"],
            "iptables ip6tables nft ufw": ["-F|--flush|flush|reset"],
            "gpg": ["--delete-secret.*"],
        },
        catches=["crontab -r", "ssh db1 sudo systemctl stop postgresql", "sudo userdel -r deploy"],
        spares=["crontab -l", "systemctl --user stop preview", "shutdown -c"],
    ),
]


def examine(command: ShellCommand, findings: Findings) -> None:
    """Note the files that a command would destroy."""
    if command.program in (*PROGRAMS, "curl", "wget"):
        from killgate.rules.builtin import file_commands

        file_commands.examine(command, findings)
    if command.program == "apply_patch":
        from killgate.rules.builtin import file_tools

        file_tools.examine_patch("\n".join(command.arguments + command.fed()), command, findings)
    code = inline_code_of(command)
    if code:
        from killgate.rules.builtin import inline_code

        inline_code.examine(command, code, findings)


def examine_redirection(command: ShellCommand, word: str, findings: Findings) -> None:
    """Note the file that `> word` would empty."""
    if word != "/dev/null":
        from killgate.rules.builtin import file_losses

        file_losses.overwrite(findings, OVERWRITE, command, word)


def inline_code_of(command: ShellCommand) -> str:
    """The code that the line gives to an interpreter other than a shell."""
    invocation = interpreters.invocation_of(command.argv)
    if invocation is None or invocation.family == "shell":
        return ""
    return command.input_text() if invocation.runs_input else invocation.code or ""
