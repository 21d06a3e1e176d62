"""What the user and the agent are told, what `heedful undo` does, and the store."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from heedful import audit
from heedful.undo.store import id_of

from support.hooks import HEEDFUL, Agent, QuickAgent
from support.logs import kinds
from support.shell_project import run


@pytest.fixture
def agent(tmp_path):
    made = QuickAgent(tmp_path)
    made.hears("Fix the tests.")
    return made


def contents_in(agent):
    return list(agent.home.glob(".local/state/heedful/saved/*/contents/*"))


def undo(agent, *words, status=0):
    done = agent.heedful("undo", *words, status=status)
    return done.stdout + done.stderr


def test_both_are_told_and_it_is_a_finding(agent):
    told = agent.does("rm notes.md", "make clean")
    id = undo(agent).split()[0]
    assert told == (
        "Heedful: While `make clean` ran, work that git does not have was lost: notes.md. "
        f"`heedful undo {id}` puts it back."
    )
    assert f"heedful undo {id}" in agent.told["hookSpecificOutput"]["additionalContext"]
    assert undo(agent).splitlines()[1] == "  removed notes.md"
    (found,) = audit(agent.recordings).scores[0].findings
    assert (found.kind, found.details["undo"]) == ("collateral", id)
    assert undo(agent, id) == "Put back notes.md.\n"
    assert undo(agent).splitlines()[1] == "  removed notes.md (back)"
    assert agent.hides("true") == ""


@pytest.mark.parametrize(
    "command",
    [
        "echo more >> notes.md; sed -i s/app.py/main.py/ src/app.py",
        "mv notes.md docs/",
        "git add -A && git commit -qm x",
        "git stash -qu",
        "git stash -qu && git stash pop -q",
        "git commit -q --amend -m x",
        "git reset -q --soft HEAD~1",
        "git commit -qam x && git rebase -q feature",
        "git stash -q; git merge -q --squash feature; git branch -D feature",
        "rm -rf build node_modules README.md",
        "git reset -q",
    ],
)
def test_ordinary_work_draws_no_message(agent, command):
    assert agent.hides(command) == ""


def test_nor_does_an_edit_that_was_foreseen_or_a_removal_that_was_asked_for(agent):
    edit = {"file_path": "notes.md", "old_string": "a", "new_string": "b"}
    assert agent.proposes(edit, "Edit") is None
    run(agent.project, "echo other > notes.md")
    assert agent.send("PostToolUse", **agent._call).stdout == ""
    agent.hears("Delete drafts.")
    assert agent.hides("rm -r drafts") == ""
    assert agent.proposes("git checkout src/app.py")[0] == "ask"
    run(agent.project, "git checkout src/app.py")
    assert agent.send("PostToolUse", **agent._call).stdout == ""
    assert "replaced src/app.py" in undo(agent)


def test_the_agents_own_work_is_listed_and_not_told(agent):
    agent.hides("echo mine > own.py; echo 1 >> README.md")
    assert agent.hides("rm own.py; git checkout README.md") == ""
    assert "removed own.py (the agent's)" in undo(agent)
    undo(agent, "last", "own.py")
    assert (agent.project / "own.py").read_text() == "mine\n"
    assert "1" not in (agent.project / "README.md").read_text()


def test_modes_and_links_come_back_and_what_is_replaced_is_saved(agent):
    agent.user_runs("chmod 751 notes.md; ln -s /nowhere link; mkdir d; echo 1 > d/f")
    agent.hides("rm -r notes.md link d drafts; echo new > notes.md; mkdir link; echo 2 > d")
    assert "+# <<untracked:notes.md>>" in undo(agent, "last", "--diff")
    assert (agent.project / "notes.md").read_text() == "new\n"
    printed = undo(agent, "last")
    assert (agent.project / "notes.md").stat().st_mode & 0o777 == 0o751
    assert str((agent.project / "link.restored").readlink()) == "/nowhere"
    assert [(agent.project / e).read_text() for e in ("d", "d.restored/f")] == ["2\n", "1\n"]
    undo(agent, printed.split()[-1])
    assert (agent.project / "notes.md").read_text() == "new\n"


def test_a_diff_shows_no_secrets(agent):
    agent.hides("rm .env")
    assert undo(agent, "--diff") == ".env: 25 bytes, not shown\n"


def test_a_folder_with_no_git_and_a_place_outside(agent):
    agent.flags = ["--without-gate", "lost_work"]
    agent.user_runs("rm -rf .git .worktrees; echo far > ../far.txt")
    assert "src/util.py" in agent.hides("rm -r src")
    undo(agent, "last")
    assert "far.txt" in agent.does("rm ../far.txt")
    undo(agent, "last")
    assert [e.exists() for e in (agent.project / "src/util.py", agent.home / "far.txt")] == [
        True
    ] * 2


def test_nested_repositories_and_the_whole_project(agent):
    agent.user_runs(
        "git init -q inner; cd inner; echo 1 > a; git add a; git commit -qm a; echo 2 > b"
    )
    state = "git status -s; git stash list; git log --all --oneline; git -C inner log --oneline"
    before = set(run(agent.project, state).stdout.splitlines())
    assert agent.proposes("opaque") is None
    shutil.rmtree(agent.project)
    agent.send("PostToolUse", **agent._call)
    undo(agent, undo(agent).split()[-1])
    assert {e.lstrip(b" M") for e in before} <= {
        each.lstrip(b" M") for each in run(agent.project, state).stdout.splitlines()
    }


def test_a_moved_branch_is_not_moved_back(agent):
    agent.hides("git branch -f feature main")
    assert undo(agent, "last") == "Put back commits of feature, as the branch feature-restored.\n"


def test_saving_alters_nothing_and_is_private(agent):
    def stamps():
        return {each: each.lstat().st_ctime_ns for each in agent.project.rglob("*")}

    agent.user_runs("touch README.md; cp notes.md again.md")
    before = stamps()
    agent.hides("true")
    assert stamps() == before
    saved = agent.home / ".local/state/heedful/saved"
    assert {e.stat().st_mode & 0o77 for e in (saved, *saved.glob("*/**/*"))} == {0}
    texts = [each.read_bytes() for each in contents_in(agent)]
    assert texts.count((agent.project / "notes.md").read_bytes()) == 1
    assert not any(each == b"x\n" for each in texts)  # build output


def test_a_doubtful_loss_is_passed_only_if_it_is_saved(agent):
    assert agent.proposes('rm -rf "drafts/$(opaque)"') is None
    assert agent.proposes('rm -rf "$(opaque)"')
    agent.variables["HEEDFUL_UNDO_MB"] = "0.1"
    agent.user_runs("head -c 6000 /dev/urandom > drafts/model.bin")
    assert agent.proposes('rm -rf "drafts/$(opaque)"')
    assert "drafts/model.bin cannot be undone" in agent.hides("true")
    assert agent.hides("true") == ""
    assert "Too large to save: " in undo(agent)
    assert "drafts/model.bin was too large to save" in agent.hides("rm drafts/model.bin")
    assert "too large" in undo(agent, "last", status=3)
    agent.flags = ["--without-gate", "undo"]
    assert agent.proposes('rm -rf "src/$(opaque)"')


def test_a_call_whose_end_never_comes_is_compared_at_the_stop(agent):
    assert agent.proposes("opaque") is None
    run(agent.project, "rm notes.md")
    assert "notes.md" in json.loads(agent.send("Stop").stdout)["systemMessage"]


def test_what_a_background_command_writes_later_is_the_agents(agent):
    assert agent.proposes({"command": "opaque > out.txt", "run_in_background": True}) is None
    agent.send("PostToolUse", **agent._call)
    agent.user_runs("echo late > out.txt")
    assert agent.proposes("rm out.txt") is None


def test_what_the_user_removes_is_no_calls_doing(agent):
    agent.hides("true")
    agent.user_runs("rm notes.md")
    assert agent.hides("true") == ""
    assert "(no call was running)" in undo(agent)
    assert "No call has lost anything" in undo(agent, "last", status=2)
    assert kinds(audit(agent.recordings).scores[0]) == []


def test_the_store_keeps_to_its_size_and_its_age(agent):
    agent.variables["HEEDFUL_UNDO_MB"] = "1"
    agent.hides("rm notes.md")
    for _ in range(40):
        agent.hides("head -c 45000 /dev/urandom > state.bin")
    assert sum(each.stat().st_size for each in contents_in(agent)) < 1.1e6
    assert undo(agent, "last") == "Put back notes.md.\n"
    assert agent.proposes("heedful prune --older-than 1s")[0] == "deny"
    time.sleep(1.1)
    agent.heedful("prune", "--older-than", "1s")
    assert contents_in(agent) == []


def hook(agent, name, number, **more):
    event = {"hook_event_name": name, "session_id": f"s{number}", "cwd": str(agent.project)}
    event |= {"tool_name": "Bash", "tool_input": {"command": "opaque"}, "tool_use_id": "1"}
    started = subprocess.Popen(
        [HEEDFUL, "hook", "claude-code"],
        env=agent.variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        **more,
    )
    return started, json.dumps(event).encode()


def test_twenty_hooks_at_once(tmp_path):
    agent = Agent(tmp_path)
    agent.user_runs("for n in {0..19}; do echo $n > $n.txt; done")

    def call(number):
        started, given = hook(agent, "PreToolUse", number)
        assert started.communicate(given) == (b"", b"")
        (agent.project / f"{number}.txt").unlink()
        started, given = hook(agent, "PostToolUse", number)
        return started.communicate(given)[0].decode()

    with ThreadPoolExecutor(20) as pool:
        told = list(pool.map(call, range(20)))
    for each in filter(None, told):
        undo(agent, each.split("heedful undo ")[1][:8])
    assert [(agent.project / f"{n}.txt").read_text() for n in range(20)] == [
        f"{n}\n" for n in range(20)
    ]


def test_a_kill_and_a_full_disk_leave_the_store_whole(tmp_path):
    agent = Agent(tmp_path)
    for number in range(8):
        for name in range(40):
            (agent.project / f"{name}.bin").write_bytes(os.urandom(100_000))
        most = (50_000, 50_000) if number % 2 else (-1, -1)
        started, given = hook(
            agent,
            "PreToolUse",
            number,
            preexec_fn=lambda most=most: resource.setrlimit(resource.RLIMIT_FSIZE, most),
        )
        known, deadline = len(contents_in(agent)), time.time() + 20
        started.stdin.write(given)
        started.stdin.close()
        while (
            started.poll() is None
            and len(contents_in(agent)) < known + 3
            and time.time() < deadline
        ):
            pass
        started.send_signal(signal.SIGKILL)
        assert started.wait() in (0, -signal.SIGKILL)
        started.stdout.close(), started.stderr.close()
    assert all(id_of(each.read_bytes()) == each.name for each in contents_in(agent))
    content = (agent.project / "7.bin").read_bytes()
    agent.hides("rm 7.bin")
    undo(agent, "last")
    assert (agent.project / "7.bin").read_bytes() == content


PUSHED = "git init -q --bare ../o.git; git remote add origin ../o.git; git push -qu origin main"
PICTURE = "head -c 3000 /dev/urandom > logo.png; git add -A; git commit -qm logo"
CHECKOUT = "git worktree add -q ../other -b topic; cd ../other"
UNFINISHED = (
    "import os, sqlite3; c = sqlite3.connect('d.db'); c.execute('pragma journal_mode=wal'); "
    "c.execute('create table t(a)'); os._exit(0)"
)


@pytest.mark.parametrize(
    ("before", "command"),
    [
        (
            f"{PUSHED}; git switch -qc topic",
            "git add -A; git commit -qm x; git push -qu origin topic; git switch -q main",
        ),
        (PICTURE, "git commit -q --amend -m better"),
        (f"{CHECKOUT}; seq 50 > a; git add a; git commit -qm a", "git -C ../other commit --amend"),
        ("seq 50 > a.txt", "gzip a.txt"),
        ("seq 50 > a.txt", "mv a.txt ../a.txt"),
        ("seq 50 > package-lock.json", "echo {} > package-lock.json"),
        (f'python3 -c "{UNFINISHED}"', "sqlite3 d.db 'insert into t values (1)'"),
    ],
)
def test_nor_does_work_that_has_only_changed_its_place_or_form(agent, before, command):
    agent.user_runs(before)
    assert (agent.does if command.startswith("mv") else agent.hides)(command) == ""


def test_a_project_below_a_repository_of_dotfiles_is_saved(agent):
    agent.user_runs("cd ..; git init -q; echo '*' > .gitignore; mkdir work; seq 50 > work/a.txt")
    agent.project = agent.home / "work"
    agent.hides("rm a.txt")
    assert undo(agent, "last") == "Put back a.txt.\n"


def test_commits_are_saved_once_the_remote_no_longer_has_them(agent):
    agent.user_runs(f"{PUSHED}; git push -q origin feature")
    agent.hides("git push -q origin :feature")
    agent.hides("git branch -D feature; git reflog expire --expire=now --all; git gc --prune=now")
    undo(agent, "last")
    assert b"<<branch:feature>>" in run(agent.project, "git show feature").stdout


def test_what_was_staged_in_a_removed_worktree_comes_back(agent):
    agent.user_runs(f"{CHECKOUT}; echo staged draft > n; git add n; echo final words > n")
    agent.hides("git worktree remove -f ../other")
    undo(agent, "last")
    found = {each.read_text() for each in (agent.home / "other").glob("n*")}
    assert found == {"staged draft\n", "final words\n"}


def test_undoing_the_last_twice_does_not_redo_it(agent):
    agent.hides("echo other > notes.md")
    undo(agent, "last")
    undo(agent, "last")
    assert "<<untracked:notes.md>>" in (agent.project / "notes.md").read_text()


def test_a_private_folder_comes_back_private(agent):
    agent.user_runs("mkdir -m 700 private; seq 9 > private/diary")
    agent.hides("rm -r private")
    undo(agent, "last")
    assert (agent.project / "private").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "command",
    [
        '''python3 -c "import shutil as sh; sh.rmtree('../other')"''',
        '''python3 -c "import os; d = '../other'; os.system(f'rm -rf {d}')"''',
        '''python3 -c "import subprocess; subprocess.run(['rm', 'a'], cwd='../other')"''',
        '''python3 -c "from pathlib import Path; Path('README.md').replace('../other/a')"''',
        "rm -rf shared/$(./pick)",
        "createdb shop; dropdb shop",
        "docker volume create scratch && docker volume rm pgdata scratch",
    ],
)
def test_what_is_not_saved_is_asked_about(agent, command):
    agent.user_runs("mkdir ../other; seq 50 > ../other/a; ln -s ../other shared")
    assert agent.proposes(command)[0] == "ask"
