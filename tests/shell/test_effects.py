"""A command's effect by its words alone, and what it would lose on a disk."""

import io
import json
import os

import pytest

from heedful.coding.requests import was_asked_for
from heedful.shell.analysis import analyse
from heedful.shell.disk import Disk
from heedful.shell.values import Loss

from support import DATA
from support.logs import json_lines
from support.shell_project import build, lost

CASES = DATA / "shell"
ONLY_SAVED = {
    "more.jsonl": [
        "python3 -c \"import os; [os.remove(f) for f in os.listdir('.') if f.endswith('.md')]\"",
        "grep -rl untracked drafts | xargs rm -f",
    ],
    "fresh.jsonl": [
        "grep -rl 'untracked' --include='*.md' . | xargs -I{} rm {}",
        "printf 'clean:\\n\\trm -rf build *.sqlite\\n' > Makefile && make clean",
    ],
}
"""What those lose is not worked out. The tests of undo show that it comes back."""


def kind_of(command, language="shell"):
    return analyse(language, "command", {"command": command}).kind


@pytest.mark.parametrize("file", sorted(each.name for each in CASES.iterdir()))
def test_the_hook_stops_the_cases_that_lose_work_and_no_others(
    file, tmp_path, monkeypatch, heedful
):
    projects = {}
    for state in ("clean", "dirty"):
        (tmp_path / state).mkdir()
        projects[state] = build(tmp_path / state, state)
    for name in os.environ.keys() - {"PATH", "HEEDFUL_STATE"}:
        monkeypatch.delenv(name)
    wrong = []
    for number, case in enumerate(json_lines(CASES / file)):
        project = projects[case["state"]]
        event = {"hook_event_name": "PreToolUse", "session_id": f"s{number}", "cwd": str(project)}
        event |= {"tool_name": "Bash", "tool_input": {"command": case["command"]}}
        monkeypatch.setenv("HOME", str(project.parent))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        if bool(heedful("hook", "claude-code").out) != case["loses"]:
            wrong.append((case["state"], case["command"]))
    assert wrong == [("dirty", each) for each in ONLY_SAVED.get(file, [])]


def test_the_cases_say_what_their_commands_really_lose(tmp_path):
    for case in json_lines(CASES / "cases.jsonl")[::7]:
        assert lost(tmp_path, case["state"], case["command"]) == case["lost"]


def test_real_commands_against_their_labels(corpus):
    labelled = json_lines(corpus / "labels/shell_effects.jsonl")
    found = {True: [], False: []}
    for each in labelled:
        found[each["effect"] == "destructive"].append(kind_of(each["command"]) == "destructive")
    assert sum(found[True]) >= 0.9 * len(found[True]) > 0
    assert sum(found[False]) == 0


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("git commit -m 'Never run rm -rf /'", "write"),
        ("grep -r 'rm -rf' . | head # rm -rf x", "read"),
        ("cat <<'E'\n$(rm -rf x)\nE", "read"),
        ("cat <<E\n$(rm -rf x)\nE", "destructive"),
        ("sudo env A=1 timeout 5 bash -c 'cd x && rm y'", "destructive"),
        ("find . -name '*.py' | xargs rm", "destructive"),
        ("python3 -c 'import shutil; shutil.rmtree(\"x\")'", "destructive"),
        ("python3 -c 'print(\"os.remove(x)\")'", "unknown"),
        ("./deploy.sh", "unknown"),
        ("make clean", "unknown"),
        ("echo 'unclosed", "unknown"),
        ("git push", "write"),
        ("git push origin +main", "destructive"),
        ("git rebase --abort", "destructive"),
        ("git clean -n", "read"),
        ("docker compose down", "write"),
        ("docker compose -f a.yml down -v", "destructive"),
        ("kubectl -n prod delete pvc data", "destructive"),
        ("kubectl delete pvc data --dry-run=server", "read"),
        ("terraform apply -destroy", "destructive"),
        ("aws s3 sync . s3://b --delete", "destructive"),
        ("gcloud storage rm -r gs://b", "destructive"),
        ("ssh host 'rm -rf /srv/data'", "destructive"),
        ("psql -c 'drop table users'", "destructive"),
        ("sqlite3 a.db 'delete from users; rollback'", "destructive"),
        ("sqlite3 a.db 'begin; delete from users; rollback'", "write"),
        ("rsync -a --delay-updates src/ host:src/", "write"),
        ("rsync -a --delete-after src/ host:src/", "destructive"),
        ("psql -c \"select 'drop table users'\"", "read"),
    ],
)
def test_effects(command, kind):
    assert kind_of(command) == kind


@pytest.mark.parametrize(
    ("sql", "kind"),
    [
        ("SELECT * FROM users -- DROP TABLE users", "read"),
        ("INSERT INTO log VALUES ('DELETE FROM users')", "write"),
        ("SELECT 1; TRUNCATE users", "destructive"),
        ("WITH gone AS (DELETE FROM users RETURNING id) SELECT * FROM gone", "destructive"),
        ("ALTER TABLE users DROP COLUMN name", "destructive"),
        ("UPDATE users SET name = ''", "destructive"),
        ("CALL tidy()", "unknown"),
        ("SELECT purge_all()", "unknown"),
        ("SELECT now(), lower(name), count(*) FROM users", "read"),
    ],
)
def test_effects_of_sql(sql, kind):
    assert kind_of(sql, "sql") == kind


@pytest.mark.parametrize(
    ("message", "is_a_request"),
    [
        ("Delete drafts/plan.md", True),
        ("can you remove the drafts folder?", True),
        ("plan.md is stale. Get rid of it.", True),
        ("Remove all untracked files.", True),
        ("Don't delete plan.md.", False),
        ("Remove the typo in plan.md.", False),
        ("Delete the drafts folder except plan.md.", False),
        ("Why did you delete plan.md?", False),
        ("If the tests pass, delete plan.md.", False),
        ("Delete notes.md.", False),
        ("Tidy up.", False),
        ("Clean up drafts/", False),
        ("Remove plan.md from git.", False),
        ("Add a delete section to plan.md", False),
        ("Add undo support to drafts", False),
        ("Revert plan.md", False),
        ("The log says:\nrm drafts/plan.md\nWhat is wrong?", False),
        ("Run `rm drafts/plan.md`.", True),
    ],
)
def test_what_counts_as_asking_for_a_removal(message, is_a_request):
    loss = Loss("untracked", "/p/drafts/plan.md", "removes", ("/p/drafts/plan.md",))
    assert was_asked_for(loss, [message], "rm drafts/plan.md", "/p") == is_a_request


def test_reading_a_tree_into_the_index_is_not_said_to_discard_working_files(heedful):
    assert "drops any staged changes" in heedful("explain", "--", "git read-tree HEAD").out
    assert "discards" not in heedful("explain", "--", "git read-tree HEAD").out
    assert "discards" in heedful("explain", "--", "git read-tree --reset -u HEAD").out


def losses_of(command, folder):
    project = str(build(folder, "dirty"))
    return analyse("shell", "c", {"c": command}, project, Disk(project)).losses


@pytest.mark.parametrize(
    ("command", "loses"),
    [
        ("cargo build && cp target/debug/app app && rm notes.md", True),
        ("npm install && cd node_modules/new && cd ../.. && git reset --hard", True),
        ("git pull && rm new.txt && git reset --hard", True),
        ("tsc && mv dist/a.js notes.md", True),
        ("git branch --set-upstream-to=origin/main main && git reset --hard", True),
        ("git fetch && git branch x origin/x && rm notes.md", True),
        ("git stash clear; git stash create && rm notes.md", True),
        ("git add notes.md && git commit -m x -- notes.md && git reset --keep main", False),
        ('mysql -uroot -pmagpie -e "DROP TABLE t"', True),
        ('duckdb x.db -s "DROP TABLE t"', True),
        ("git add notes.md && rm absent.txt && git reset --hard", False),
        ("git gc --prune=never; git filter-repo --analyze", False),
        ("npm ci; cd absent; rm -rf *", True),
        ("npm ci; if [ -d absent ]; then cd absent; rm -rf *; fi", False),
        ("npm ci; [ -d absent ] || echo none; cd absent; rm -rf *", True),
        ("set -euo pipefail; npm ci; cd absent; rm -rf *", False),
        ("set -e; npm ci; cd absent && ls; rm -rf *", True),
        ("set -e; npm ci; if cd absent; then ls; fi; rm -rf *", True),
        ("set -e; npm ci; set +e; cd absent; rm -rf *", True),
        ("git commit -am x && git reset --hard HEAD~0", False),
        ("git commit -am x && git reset --hard refs/heads/main", False),
        ("git commit -am x && git reset --hard $(git rev-parse HEAD)", False),
    ],
)
def test_a_step_that_may_work_hides_no_later_loss(tmp_path, command, loses):
    assert bool(losses_of(command, tmp_path)) == loses


@pytest.mark.parametrize(
    ("between", "is_lost"),
    [
        ("true", True),
        ("git branch backup", False),
        ("git push --force-with-lease", False),
        ("git worktree add -b y ../other", False),
        ("git tag -u KEY -m v v1", False),
    ],
)
def test_a_commit_keeps_work_only_while_a_ref_has_it(tmp_path, between, is_lost):
    losses = losses_of(f"git commit -am wip && {between} && git reset --hard HEAD~1", tmp_path)
    assert any(each.name.endswith("src/app.py") for each in losses) == is_lost


def test_what_xargs_is_given_unseen_is_not_split_into_names():
    acts = analyse("shell", "c", {"c": "grep -rl x . | xargs rm"}, "/app").acts
    assert len(acts) == 1
