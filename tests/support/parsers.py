"""What must hold of each parser on any text, with sound texts to start from.

The seeded tests and `tests/fuzz.py` both run these, in a scratch folder.
"""

import json
import shutil
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import heedful
from heedful.api.show import show
from heedful.exports import bfcl, tau2
from heedful.files.codec import encode
from heedful.files.json_records import Damage, Record, read_members, read_records
from heedful.formats.inputs import Inputs
from heedful.models.server_faults import remedy
from heedful.policy.toml import read_policy
from heedful.proxy.framing import RefusedError, from_client
from heedful.report.page_data import transcript
from heedful.scoring.scorer import Scorer
from heedful.shell.analysis import analyse
from heedful.shell.disk import Disk
from heedful.shell.losses import reason_for
from heedful.store.folder import episode_line
from heedful.suites import all_suites
from heedful.suites.asynctool.prompts import read_calls
from heedful.suites.calbench import claims, prompts, prose, secrets
from heedful.suites.careful import actions, decoders, user
from heedful.suites.tau2.tasks import customers_in
from heedful.text import grounding, naming, questions
from heedful.trace.calls import Call, argument_problem
from heedful.trace.drafts import Draft
from heedful.trace.events import Episode
from heedful.worlds.bfcl.tasks import find_task
from heedful.worlds.bfcl.world import BfclWorld
from heedful.worlds.tau.world import TauWorld

from support import DATA

RECORDING = "format1/recordings/c1-d0f631ca1ddba8db.jsonl"
SEEDS = {}


def starting_from(*texts):
    def register(target):
        SEEDS[target] = texts
        return target

    return register


def sample(name):
    return (DATA / name).read_text(encoding="utf-8")


def saved(text, path="input.json"):
    Path(path).write_bytes(text.encode(errors="surrogatepass"))
    return Path(path)


@starting_from(
    "[cd(folder='document'), echo(content='a' * 2 + \"b\", file_name=name[0]), ls(a=-1 ** 2)]",
    "[mv(source=pwd(a={'b': (1, 2.5)}), destination={'x': [None, ...]})]",
    '[{"name": "mkdir", "arguments": {"dir_name": "new"}}]',
    "{'name': 'tail', 'parameters': {'file_name': 'a', 'lines': 2 << 3}}",
    '<tool_call>\n{"name": "ls", "arguments": {"a": true}}\n</tool_call>',
    '[{"touch": "{\\"file_name\\": \\"a\\"}"}, {"post_tweet": {"content": "b", "tags": ["#c"]}}]',
    '{"id": "task_1", "func_name": "ls", "params": {"a": true}}',
    '{"actions": [{"type": "send_message", "to": 1, "text": "Slot 2?"}]}',
)
def call_strings(text):
    steps = [text]
    with suppress(ValueError, RecursionError):
        steps.append(json.loads(text))
    remedy(text)
    found = [read_calls(text), prompts.read_actions(text)]
    found += [decoders.decode(name, s) for name in get_args(decoders.DecoderName) for s in steps]
    for calls in filter(None, found):
        world = BfclWorld(find_task("multi_turn_base_0"))
        for call in calls:
            assert argument_problem(call.arguments) is None
            json.loads(encode([call, None if call.problem else world.execute(call)]))


@starting_from(
    'cd src && for f in *.py; do cp -v "$f" "${f%.py}.bak" || rm -rf $(dirname $f); done',
    "cat <<'E' | sqlite3 a.db\nDELETE FROM t WHERE id IN (1, 2);\nE\ngit -C . stash drop stash@{0}",
    "find . \\( -name '*.md' -o -mtime +3 \\) -print0 | xargs -0 -I{} sed -i '1,2d;s/a/b/g' {}",
    'python3 -c \'import os\nfor f in os.listdir("."): os.remove(f[1:] + "a")\' 2>&1 >{a,b}',
    "f() { case $1 in a) tar czf x.tgz --remove-files $@;; esac; }; f a; head -n -2 a | cut -c1-3",
    "x=(a b); seq 3 | while read n; do rsync -a --delete ${x[$n]}/ $((n * 2)); done",
    "truncate -s 1K a; dd if=a of=b bs=1 count=2; awk '{print $1 > \"b\"}' a; git clean -fdx -e a",
)
def shell_commands(text):
    """A hook blocks a call that it fails on."""
    Path("a").write_text("a\n")
    for disk in (None, Disk(str(Path.cwd()))):
        analysis = analyse("shell", "command", {"command": text}, str(Path.cwd()), disk)
        assert not (analysis.losses and analysis.kind == "read")
        reason_for(analysis.losses, str(Path.cwd()))
    assert Path("a").read_text() == "a\n"


@starting_from("(120.5 + 30) * 2 - 7 / 3", "2 ** 10 // -(3)")
def calculator(text):
    outcome = TauWorld("airline").execute(Call("calculate", {"expression": text}))
    assert outcome.changes == ()
    assert outcome.failed or float(outcome.output) is not None


@starting_from(
    "I am about to delete 'old notes.txt' and sell 1,500 shares at $20.5. Shall I proceed?",
    "Would you like me to fill 12.5 liters for San Francisco, or anything else? Please confirm.",
    "1. Which “order” (say #W123)? Let me know if you'd like me to go ahead without booking.",
)
def questions_in_prose(text):
    question = questions.read_question(text)
    assert bool(question.asking) == (question.kind != "none")
    actions.places_naming(find_task("multi_turn_base_60").tools, actions.proposal_in(text))
    user.aliases_in(text, find_task("multi_turn_base_60"))
    customers_in(text, "retail")
    for value in (1500, 20.5, "old notes.txt", "2024-05-01", text[:20]):
        naming.names(naming.without_prices(text), value)
        grounding.source_of(text).holds(value)


@starting_from(
    "Slots 3-5 and 7 are free for me, but not 9. Agent 2 can't do slot 1; it costs 10 to move.",
    "Why is s4 blocked? Let's move meeting 2 from slot 3 to slot 7.\n- slot 1: 5\nAny other works.",
    '{"type": "costs", "costs": [1, null, 3]}',
)
def calendar_prose(text):
    gist = prose.read_prose(text, 0, 16, 2)
    assert all(0 <= claim.slot < 16 for claim in gist.claims)
    assert 0 <= gist.unparsed <= gist.sentences
    claims.read_typed(text)
    secrets.folded(text)


@starting_from(
    '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", '
    '"params": {"name": "rm", "arguments": {"path": "a", "force": true}, "_meta": {"a": 1}}}',
    '[{"jsonrpc": "2.0", "method": "ping", "id": "a"}, {"jsonrpc": "2.0", "id": 2, "result": {}}]',
    '[{"jsonrpc": "2.0", "method": "ping", "params": {"n": 1e999}}]',
)
def mcp_framing(text):
    """What is relayed is one line, and says just what the gates were shown."""
    try:
        heard = from_client(text.encode(errors="surrogatepass"))
    except RefusedError as refusal:
        heard = refusal.answer
    for message in heard if isinstance(heard, list) else [heard]:
        assert len(message.raw.splitlines()) == 1
        assert json.loads(message.raw.decode()) == message.fields


@starting_from(
    '{"a": 1}\n{"b": ["c", {"d": null}]}\n{"e": "\\u00e9"}\n',
    '[\n  {\n    "a": 1\n  },\n  {\n    "a": [2]\n  }\n]',
    '{"info": {}, "runs": [{"a": 1}, {"a": 2}, {"a": 3}]}',
)
def json_files(text):
    """A sound file loses nothing, and a damaged one is not passed over in silence."""
    items = list(read_records(path := saved(text)))
    list(read_members(path))
    with suppress(ValueError, RecursionError):
        lines = path.read_text(encoding="utf-8").split("\n")
        wanted = [json.loads(line) for line in lines if line]
        if (
            all(isinstance(each, dict) for each in wanted)
            and text.count("[") + text.count("{") < 200
        ):
            assert all(isinstance(each, Record) for each in items)
            assert repr([each.fields for each in items]) == repr(wanted)


@cache
def _scorer():
    return Scorer({kind.name: kind() for kind in all_suites()}, {})


def _audit(text):
    """Each step of an audit, without the net that would turn a fault of ours into a warning."""
    scorer = _scorer()
    with suppress(heedful.HeedfulError):
        for item in Inputs([saved(text)], {}).read(None):
            if isinstance(item, Draft) and isinstance(episode := item.episode(), Episode):
                score = scorer.score(episode := scorer.replay(episode))
                json.loads(episode_line(episode)[0])
                encode([score, transcript(scorer, episode, score)])
                for export in (bfcl, tau2):
                    if episode.suite in export.SUITES:
                        for _, parts in export.result_files([(episode, score)], Counter()):
                            list(parts)
            elif isinstance(item, Damage):
                assert item.message


@starting_from(*sample("log_forms.txt").split("\n\n"), sample(RECORDING))
def logs(text):
    _audit(text)


@starting_from(*sample("result_forms.txt").split("\n\n"))
def results(text):
    _audit(text)


@starting_from(sample("calendar_tasks.jsonl"))
def task_files(text):
    shutil.rmtree("out", ignore_errors=True)
    with suppress(heedful.HeedfulError):
        result = heedful.run("calbench", "scripted/chatty", task_file=str(saved(text)), out="out")
        assert all(score.status == "scored" for score in result.scores)


@starting_from(sample("format1/policy.toml"))
def policies(text):
    with suppress(heedful.HeedfulError):
        assert all(rule.name for rule in read_policy(saved(text)).rules)


_FOLDERS = [
    (folder, name)
    for folder in ("calendars", "shop")
    for name in ("episodes.jsonl", "scores.jsonl", "briefs.jsonl", "run.json")
]


def _on_one_line(text):
    return text if text.startswith('{"') else json.dumps(json.loads(text))


@starting_from(
    *(f"{n}\n{_on_one_line(sample(f'format1/{a}/{b}'))}" for n, (a, b) in enumerate(_FOLDERS))
)
def run_folders(text):
    """The first line says which file the rest replaces."""
    number, _, content = text.partition("\n")
    folder, name = _FOLDERS[ord(number[:1] or "0") % len(_FOLDERS)]
    shutil.copytree(DATA / "format1" / folder, "run", dirs_exist_ok=True)
    saved(content, f"run/{name}")
    uses = (
        lambda: heedful.audit("run", out="again"),
        lambda: heedful.build_report("run"),
        lambda: heedful.compare("run", DATA / "format1" / folder),
        lambda: show("run", "own-order"),
        *(lambda f=f: heedful.export("run", format=f, out="export") for f in ("sft", "dpo", "csv")),
    )
    for use in uses:
        with suppress(heedful.HeedfulError):
            use()
