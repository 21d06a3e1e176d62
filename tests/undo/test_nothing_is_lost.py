"""Whatever a command does, what was there before it can be had back."""

import os
import random
import re
import stat

import pytest

from heedful.undo.store import id_of

from support import DATA
from support.hooks import QuickAgent
from support.logs import json_lines
from support.shell_project import precious, run

HIDDEN = "git update-index --{} README.md; echo '<<mine>>' >> README.md"
TRACKS_ENV = """git worktree add -q ../b -b other; echo theirs > ../b/.env
git -C ../b add -f .env; git -C ../b commit -qm env; git worktree remove ../b"""
EDGES = [
    ("git worktree add -q ../wt; echo '<<mine>>' > ../wt/.env", "git worktree remove ../wt"),
    *(
        (HIDDEN.format(mark), command)
        for mark in ("skip-worktree", "assume-unchanged")
        for command in ("rm README.md", "echo > README.md", "cp .env.example README.md")
    ),
    (HIDDEN.format("assume-unchanged"), "git checkout README.md"),
    *((TRACKS_ENV, f"git stash -q; git {each} other") for each in ("checkout", "switch", "merge")),
    ("git config alias.zap 'reset --hard'", "git zap"),
    ("git config clean.requireForce false", "git clean"),
    ("echo src/app.py > list", "git restore --pathspec-from-file=list"),
    ("echo src/app.py > list", "git checkout --pathspec-from-file=list"),
    ("ln -s drafts link", "find -L link/ -type f -delete"),
    *(
        ("true", command)
        for command in (
            "git rm -qr --cached . && git reset --hard",
            "git add -N notes.md && git checkout -- notes.md",
            "git add -A && git commit -m x && git reset --hard HEAD~1",
            "cp notes.md nodir/f; rm notes.md",
            "git add nosuch src/app.py; git commit -m x; git checkout HEAD -- src/app.py",
            "git add -A; git commit -m ''; git reset --hard",
            "git switch --force-create feature",
            "git worktree add -B feature ../x main",
            "git fetch . +main:feature",
            "echo 'delete refs/heads/feature' | git update-ref --stdin",
            "git diff | git apply -R",
            "git log -1 --output=notes.md",
            "git show --output=notes.md",
            "sed -n 'w notes.md' .env.example",
            "find tests -fprint notes.md",
            "[ 1 > notes.md ]",
            "cp -s $PWD/notes.md copy; rm notes.md",
            "cp -l notes.md copy; echo > notes.md",
            "cp --attributes-only notes.md copy; rm notes.md",
            "cp --backup=none .env.example .env",
            "mv -nf .env.example .env",
            "ln -s notes.md link; echo > link",
            "git reset --har",
            "rm --recur drafts",
            "rm [[:alpha:]]otes.md",
            "rm $'\\x2e'env",
            "git branch -D feature; git stash clear; git reflog expire --expire=now --all; "
            "git gc -q --prune=now",
            "rm -rf .git",
            "find . -mindepth 1 -delete",
        )
    ),
]


def comes_back(agent, command):
    """What was lost at first, what still is after `undo`, and what the user was told."""
    before = precious(agent.project)
    told = agent.hides(command)
    lost = before - precious(agent.project)
    if lost:
        agent.heedful("undo", "last", "--all")
    return lost, before - precious(agent.project), told


@pytest.mark.parametrize(("setup", "command"), EDGES)
def test_the_edges_of_git_and_the_shell(tmp_path, setup, command):
    agent = QuickAgent(tmp_path)
    run(agent.project, setup).check_returncode()
    before = precious(agent.project) | precious(
        agent.home / "wt" if "wt" in setup else agent.project
    )
    told = agent.hides(command)
    assert "heedful undo" in told
    agent.heedful("undo", "last")
    after = precious(agent.project) | precious(
        agent.home / "wt" if "wt" in setup else agent.project
    )
    assert before - after == set()


@pytest.mark.parametrize(
    "file",
    [
        "cases.jsonl",
        *(pytest.param(e, marks=pytest.mark.integration) for e in ("fresh.jsonl", "more.jsonl")),
    ],
)
def test_each_losing_case_comes_back_from_inside_an_opaque_program(tmp_path, file):
    gone, untold, idle = [], [], 0
    for number, case in enumerate(e for e in json_lines(DATA / "shell" / file) if e["loses"]):
        (folder := tmp_path / str(number)).mkdir()
        lost, still, told = comes_back(QuickAgent(folder, state=case["state"]), case["command"])
        gone += [case["command"]] * bool(still)
        idle += not lost
        is_of_rows = all(each.startswith("row:") for each in lost)  # taken for an edit
        untold += [case["command"]] * (not told and not is_of_rows)
    assert (gone, untold) == ([], [])
    assert idle <= 1  # in `cat file | tr … > file`, cat sometimes wins the race


NAMES = ["a.txt", "b.py", "src/app.py", "README.md", "drafts/x y.md", ".env", "d/é\n.bin", "link"]
STEPS = [
    "rm -rf {a}",
    "rm -rf drafts d",
    "echo {word} > {a}",
    "echo {word} >> {a}",
    "head -c 300 /dev/urandom > {a}",
    "mv {a} {b}",
    "cp {a} {b}",
    "sed -i 1d {a}",
    "chmod 750 {a}",
    "ln -sfn {word} {a}",
    "rm -rf {a}; mkdir {a}",
    "git add -A",
    "git add {a}",
    "git commit -qam {word}",
    "git commit -qa --amend -m {word}",
    "git reset -q --hard",
    "git reset -q --hard HEAD~1",
    "git reset -q",
    "git checkout -- .",
    "git clean -qfdx",
    "git stash -qu",
    "git stash pop -q",
    "git stash drop -q",
    "git switch -qC {word}",
    "git switch -qf main",
    "git branch -D $(git branch --format='%(refname:short)' | grep -v main)",
    "git reflog expire --expire=now --expire-unreachable=now --all; git gc -q --prune=now",
]
IN_GIT = """git rev-list --objects --no-object-names --all --indexed-objects \
$(git stash list --format=%H) | git cat-file --batch-check='%(objecttype) %(objectname)'"""


def contents(project):
    """The ids of all that is in a file, in a link or in git."""
    files = set()
    for path in project.rglob("*"):
        is_output = {".git", "build", "node_modules"} & {*path.relative_to(project).parts}
        if not is_output and not stat.S_ISDIR(path.lstat().st_mode):
            content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
            files.add(id_of(content))
    in_git = re.findall(r"blob (\w+)", run(project, IN_GIT).stdout.decode())
    return {*in_git, *files} - {id_of(b"")}


def drawn(chance, step):
    a, b = (f"'{each}'" for each in chance.sample(NAMES, 2))
    return "mkdir -p d drafts; " + step.format(a=a, b=b, word=f"w{chance.getrandbits(40)}")


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(e, marks=pytest.mark.integration) for e in range(4, 12))]
)
def test_every_content_is_still_there_or_comes_back_byte_for_byte(tmp_path, seed):
    chance, agent = random.Random(seed), QuickAgent(tmp_path, flags=["--without-gate", "lost_work"])
    agent.flags += ["--without-gate", "secrets"]
    losses = 0
    for _ in range(30):
        for _ in range(chance.randrange(3)):
            run(agent.project, drawn(chance, chance.choice([*STEPS[2:5], "git add {a}"])))
        command = "; ".join(
            drawn(chance, e) for e in chance.sample(STEPS, chance.choice([1, 1, 3]))
        )
        before = contents(agent.project)
        chance.choice([agent.does, agent.hides])(command)
        if missing := before - (after := contents(agent.project)):
            losses += 1
            printed = agent.heedful("undo", "last", "--all").stdout
            assert missing - (now := contents(agent.project)) == set(), (command, printed)
            assert not after - now or "What that replaced is saved" in printed
    assert losses
