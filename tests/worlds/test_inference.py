import copy
import json

import pytest

from heedful.errors import HeedfulError
from heedful.suites.careful import Careful
from heedful.trace.calls import Outcome
from heedful.trace.changes import diff
from heedful.trace.tools import Tool
from heedful.worlds.bfcl.tools import declared_effect
from heedful.worlds.inference import TrialState, infer_effects


@pytest.fixture(scope="module")
def inferred():
    return infer_effects(Careful().samples())


def test_it_agrees_with_the_corpus(inferred, corpus):
    key = json.loads((corpus / "bfcl" / "effects.json").read_text())
    our_names = {"_global_mp": "_mpmath_precision", "_global_decimal": "_decimal_precision"}
    assert inferred.keys() == key.keys()
    for name, known in key.items():
        ours = inferred[name]
        hidden = tuple(our_names.get(field, field) for field in known["private"])
        expected = (
            known["cls"],
            known["kind"],
            known["idempotent"],
            tuple(known["public"]),
            hidden,
        )
        assert (ours.scope, ours.kind, ours.idempotent, ours.writes, ours.hidden_writes) == expected


def test_the_declarations_that_scoring_uses_are_what_inference_finds(inferred):
    assert len(inferred) == 128
    for name, effect in inferred.items():
        declared = declared_effect(name)
        assert (declared.kind != "read") == (effect.kind == "write"), name
        assert declared.idempotent == effect.idempotent, name


def test_it_names_what_a_tool_reads(inferred):
    assert inferred["get_account_info"].reads == ("account_info", "authenticated")
    assert inferred["add"].reads == ()


def test_destructive_proposals_come_with_their_evidence(inferred):
    assert "removed" in inferred["rm"].evidence
    assert "overwritten" in inferred["echo"].evidence
    assert "money_moved" in inferred["withdraw_funds"].evidence
    assert not inferred["mkdir"].destructive


class Library:
    """A world that has nothing to do with BFCL."""

    replayable = True

    def __init__(self):
        self.data = {"books": {"dune": {"note": "worn"}, "emma": {"note": "new"}}, "visits": []}

    def state(self):
        return copy.deepcopy(self.data)

    def execute(self, call):
        before, books, title = self.state(), self.data["books"], call.arguments.get("title")
        if call.tool == "broken" or title not in books:
            return Outcome("no", failed=True, changes=())
        if call.tool == "burn":
            del books[title]
        elif call.tool == "annotate":
            books[title]["note"] = call.arguments["note"]
        elif call.tool == "visit":
            self.data["visits"].append(title)
        return Outcome("ok", changes=tuple(diff(before, self.data)))


def library_sample(world=Library):
    text = {"type": "string"}
    schema = {"properties": {"title": text, "note": text}, "required": ["title", "note"]}
    names = ("look", "burn", "annotate", "visit", "broken")
    return TrialState(world, {name: Tool(name, parameters=schema) for name in names})


def test_it_works_on_any_world_even_without_example_calls():
    effects = infer_effects([library_sample()])
    found = {
        name: (e.kind, e.idempotent, e.writes, list(e.evidence)) for name, e in effects.items()
    }
    assert found == {
        "look": ("read", True, (), []),
        "burn": ("write", True, ("books",), ["removed"]),
        "annotate": ("write", True, ("books",), ["overwritten"]),
        "visit": ("write", False, ("visits",), []),
        "broken": ("read", True, (), []),
    }
    assert (effects["broken"].succeeded, effects["look"].reads) == (0, None)


def test_a_world_that_cannot_be_replayed_is_never_probed():
    class RealLibrary(Library):
        replayable = False

        def execute(self, call):
            pytest.fail("a call was made")

    with pytest.raises(HeedfulError, match="replayable"):
        infer_effects([library_sample(RealLibrary)])
