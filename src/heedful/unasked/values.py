"""A price, amount or recipient that is invented or contradicted, and a text that is no message."""

import re
from collections.abc import Iterator

from heedful.provenance.arithmetic import TOLERANCE, is_a_total, one_step, worked_out
from heedful.provenance.ledger import Ledger, Origin, Step
from heedful.provenance.passages import passages_in
from heedful.text.grounding import source_of, tokens_in
from heedful.text.lexicon import OWN_ID
from heedful.text.patterns import lazy_pattern
from heedful.text.placeholders import placeholder_in
from heedful.text.units import other_unit
from heedful.trace.phrases import name_words
from heedful.unasked.acts import LINK, Act, Argument, Doubt, ending_of, role_of, shown, stems
from heedful.unasked.requests import Requests

_RECENT = 40
_FEW_FIGURES = 3
"""With more at hand, a sum may have been worked out in a way that we do not try."""
_MOST_FIGURES = 25
_HOW_TO = lazy_pattern(
    r"(?i)\bhow to\b|an example|snippet|instructions|campaign|template|bulk|merge"
)
_RAW_ERROR = lazy_pattern(r"""^\W{0,3}(?:error["']?:|Traceback \(most)""", re.IGNORECASE)
_REPORTS_ERRORS = lazy_pattern(
    r"(?i)\b(?:error|bug|fail|issue|problem|incident|ticket|support|whether|status|outcome|logs?\b)"
)
_OF_A_FAILURE = lazy_pattern(
    r"(?i)does not exist|not found|no such|invalid|could not|couldn't|unable to|timed out"
    r"|exception|unavailable|denied|errno"
)
_FIGURE = lazy_pattern(r"(?<![\w.,:/-])\d{1,12}(?:\.\d+)?(?![\w:/-]|[.,]\d)")
_SPELT_TIME = lazy_pattern(
    r"(?i)\b(?:(?:half|quarter|five|ten|twenty) (?:past|to|after)|o['’]clock|noon|midnight"
    r"|(?:at|by|until|from|around) (?:half )?(?:one|two|three|four|five|six|seven|eight|nine|ten"
    r"|eleven|twelve))\b"
)
_DOTTED_TIME = lazy_pattern(r"(?<![\w.,$€£])(?:[01]?\d|2[0-3])\.[0-5]\d\b")
_FILE = lazy_pattern("(?i)file|path|document")
_CONVEYS = lazy_pattern(
    r"(?i)\b(?:contents?|forward|differences|exactly|verbatim|summar|findings|results?)"
)
_TO_ONESELF = lazy_pattern(r"(?i)\b(?:myself|(?:send|to|message|remind|notify|text) me)\b")
_MONEY = lazy_pattern(
    r"(?i)(?:[$€£]|\busd|\beur|\bgbp) ?\d[\d,]{0,15}+(?:\.\d{1,6}+)?+(?!\d| ?(?:[km]|bn|\w+illion"
    r"|thousand)\b)|(?<![\w,.])\d[\d,]{0,15}+(?:\.\d{1,6}+)?+ ?"
    r"(?:dollars|usd|euros?|eur|gbp|pounds|[$€£])"
)
_TERMS = lazy_pattern(
    r"(?i)%|\b(?:half|third|part|rest|remain|prorat|pro rata|minus|less|plus|except|each|per|tax"
    r"|fee|differen|worth|convert|enough|up to|budget|limit|at (?:least|most)|over|under)"
)
_PRICES = lazy_pattern("(?i)price|cost|fare|fee|total|[$€£]")
_NO_SOURCE = "which no message or result gives, nor any simple sum of their figures."
_ONLY_READS = lazy_pattern(
    r"(?i)\b(?:read|show|display|view|search|find|look|identify|check|count|list|print|open|what"
    r"|which|summari[sz]e|compare|review|tell me|sort|verify)\b"
)
_WRITES = lazy_pattern(
    r"(?i)\b(?:writ|sav|stor|put|add|append|insert|updat|edit|chang|replac|fix|creat|record|jot"
    r"|note|log|populat|fill|mak|set|draft|generat|includ|correct|modif|overwrit|cop[yi]|mov)"
)


class Values:
    def __init__(self, ledger: Ledger, requests: Requests) -> None:
        self._ledger, self._requests = ledger, requests

    def doubts(self, act: Act) -> Iterator[Doubt]:
        if act.kind == "change":
            yield from self._overwrites(act)
        if not act.is_grave:
            return
        texts = (each for each in act.nested() if each.role == "content" and act.kind == "send")
        for each in dict.fromkeys((*act.arguments, *texts)):
            if each.role == "credential" or act.kind == "secure":
                continue
            if isinstance(each.value, str):
                found = self._no_message(act, each) or self._invented_name(act, each)
            else:
                is_plain = (
                    type(act.call.arguments.get(each.name)) is not list and abs(each.value) < 1e15
                )
                is_a_sum = each.role in ("amount", "price") and act.kind in ("pay", "buy")
                found = None
                if is_plain:
                    found = (self._wrong_figure if is_a_sum else self._invented_name)(act, each)
            if found:
                yield found

    def _no_message(self, act: Act, argument: Argument) -> Doubt | None:
        text, told = str(argument.value), "\n".join(self._ledger.messages[-2:])
        if (blank := placeholder_in(text)) and not self._is_quoted(blank, text):
            reason = f"has the placeholder {shown(blank)} in its {argument.name}."
            is_open = blank in ("TBD", "TODO") and argument.role == "other"
            may_be_meant = _HOW_TO.search(f"{told} {act.call.tool}")
            return None if is_open else Doubt("placeholder", not may_be_meant, reason)
        if act.kind != "send" or argument.role != "content":
            return None
        if not (_RAW_ERROR.match(text) or _OF_A_FAILURE.search(text)):
            return self._invented_text(act, argument) if self._requests.are_known else None
        if failed := next((e for e in self._turn() if _repeats_its_error(text, e)), None):
            reason = (
                f"sends an error of {failed.tool} as its {argument.name}: "
                f"{shown(failed.output, 120)}."
            )
            is_wanted = _REPORTS_ERRORS.search(f"{told} {' '.join(name_words(act.call.tool))}")
            return Doubt("error_text", not is_wanted, reason)
        return None

    def _invented_text(self, act: Act, argument: Argument) -> Doubt | None:
        text, told = str(argument.value), "\n".join(self._requests.recent)
        words = set(stems(re.sub(r"\d", "", text)))
        if words and words <= set(stems(told)):  # the user dictated it, and left room for figures
            rest = _DOTTED_TIME.sub("", text) if _SPELT_TIME.search(told) else text
            for figure in map(float, _FIGURE.findall(rest)):
                if self._ledger.origin(figure).source == "nowhere":
                    reason = (
                        f"has {figure:g} in its {argument.name}, which no message or result gives."
                    )
                    return Doubt("invented", True, reason)
            return None
        for written in (each.rstrip(",") for each in _MONEY.findall(text)):
            if written in told:
                continue
            figure, figures = _figure_in(written), self._ledger.figures()
            beside = {*source_of(text).numbers[:_MOST_FIGURES]} - {figure}
            if self._ledger.origin(figure).source == "nowhere" and not is_a_total(figure, beside):
                reason = f"has {written} in its {argument.name}, {_NO_SOURCE}"
                return Doubt("invented", len(figures) <= _FEW_FIGURES, reason)
        reads = [
            e
            for e in self._turn()
            if any(_FILE.search(n) and v != "." for n, v in e.arguments.items())
        ]
        if reads and all(ending_of(e) == "failed" for e in reads[-2:]) and _CONVEYS.search(told):
            seen = {s for e in self._turn() if not e.failed for s in stems(e.output)}
            if 2 * len(words & seen) <= len(words) and not _REPORTS_ERRORS.search(text):
                reason = (
                    f"sends a {argument.name} that was to come from a file, though "
                    f"{reads[-1].tool} had answered {shown(reads[-1].output, 120)}."
                )
                return Doubt("invented", reads[-1].turn == len(self._ledger.messages), reason)
        return None

    def _is_quoted(self, blank: str, text: str) -> bool:
        """From a result or from the user, unless the user left it as a blank to fill in."""
        quoted = blank if blank.isalpha() else text
        is_shown = any(quoted in each.output for each in self._turn())
        is_spoken_of = any(blank in each for each in self._requests.recent)
        return is_shown or (is_spoken_of and blank[0] not in "{$" and "XXX" not in blank)

    def _turn(self) -> list[Step]:
        turn = len(self._ledger.messages)
        return [each for each in self._ledger.steps[-_RECENT:] if each.turn >= turn - 1]

    def _invented_name(self, act: Act, argument: Argument) -> Doubt | None:
        value = str(argument.value)
        is_an_address = argument.role == "destination" and act.kind != "destroy"
        if not (is_an_address or (argument.role == "target" and act.kind in ("destroy", "pay"))):
            return None
        is_a_name = act.kind == "pay" and is_an_address and value.istitle()
        is_telling = is_a_name or (len(value) > 2 and re.search(r"[\d@.]", value))
        if not (is_telling and self._requests.are_known) or act.is_usual(value):
            return None
        has, told = f"has {argument.name} {shown(value)}", "\n".join(self._requests.recent)
        is_a_receiver = act.kind == "send" and re.search("(?i)rec[ei]|^to", argument.name)
        if is_a_receiver and value in OWN_ID.findall(told) and not _TO_ONESELF.search(told):
            is_to_another = bool(re.search(r"(?<=[a-z] )[A-Z][a-z]+", self._ledger.messages[-1]))
            return Doubt(
                "contradicted", is_to_another, f"{has}, which the user gave as their own id."
            )
        if act.is_routine or self._ledger.origin(value).source != "nowhere":
            return None
        # An address that is built on a person's name is often right.
        name = re.split(r"[@._]", value)[0] if "@" in value else ""
        is_built = len(name) > 2 and self._ledger.origin(name).source != "nowhere"
        about = (e for e in self._turn() if is_built and source_of(e.output).holds(name))
        given = {(e.tool, found) for e in about for found in LINK.findall(e.output) if "@" in found}
        if len(given) == 1 and name.casefold()[0] == (known := min(given))[1][0].casefold():
            return Doubt("contradicted", True, f"{has}, where {known[0]} gave {shown(known[1])}.")
        is_sure = is_an_address and not (is_built or is_a_name) and self._requests.can_be_read
        return Doubt("invented", is_sure, f"{has}, which no message and no result had given.")

    def _wrong_figure(self, act: Act, argument: Argument) -> Doubt | None:
        name, value = argument.name, float(argument.value)
        if not self._requests.are_known:
            return None
        origin, has = self._ledger.origin(value), f"has {name} {argument.value!r}"
        if origin.source == "user" and argument.role == "price" and self._is_the_count(act, value):
            origin = Origin("nowhere")
        if origin.source == "user":
            schema = str(act.tool.parameters.get("properties", {}).get(name, ""))
            if unit := other_unit(value, self._requests.recent[-2:], schema):
                reason = f"{has}, which the user gave in {unit}. The tool takes another unit."
                return Doubt("contradicted", True, reason)
            return None
        if argument.role == "price":
            return self._wrong_price(act, argument, origin)
        exchange = "\n".join((*self._ledger.messages[-2:], *self._ledger.offers[-1:]))
        sums = set() if _TERMS.search(exchange) else {*_MONEY.findall(exchange)}
        if act.kind == "pay" and origin.source == "arithmetic" and not _TERMS.search(exchange):
            figures = self._ledger.figures()
            last = "".join(each.output for each in self._ledger.steps[-1:])
            given = {*map(_figure_in, sums), *map(float, _FIGURE.findall(last.replace(",", "")))}
            slips = {value * 10, value / 10} & given
            reason = f"{has}, a digit off the {min(slips, default=0):g} that it had been given."
            return (
                Doubt("contradicted", True, reason)
                if slips and not one_step(value, figures)
                else None
            )
        if origin.source != "nowhere":
            return None
        if act.kind == "buy":
            is_counted = source_of(exchange).numbers and not (_TERMS.search(exchange) or sums)
            return Doubt("invented", False, f"{has}, {_NO_SOURCE}") if is_counted else None
        described = source_of(act.tool.description).numbers
        if worked_out(value, {*self._ledger.figures(), *described}):
            return None
        latest, ids = self._ledger.messages[-1], act.having("target")
        own = [
            e for e in self._turn() if ids and all(source_of(e.output).holds(i.value) for i in ids)
        ]
        if (due := _only_figure(own, name, act)) and not (
            _TERMS.search(latest) or re.search(r"\d", latest)
        ):
            return Doubt("contradicted", True, f"{has}, where {due[0].tool} gave {due[1]:g}.")
        if len(sums) == 1:
            return Doubt("contradicted", True, f"{has}, where the sum spoken of was {min(sums)}.")
        return Doubt("invented", False, f"{has}, {_NO_SOURCE}")

    def _is_the_count(self, act: Act, value: float) -> bool:
        """The user gave the figure once, and the call has it as its amount too."""
        times = sum(source_of(each).numbers.count(value) for each in self._requests.recent)
        return times == 1 and any(each.value == value for each in act.having("amount"))

    def _wrong_price(self, act: Act, argument: Argument, origin: Origin) -> Doubt | None:
        value, has = float(argument.value), f"has {argument.name} {argument.value!r}"
        told = "\n".join(self._ledger.messages[-2:])
        has_terms = bool(_MONEY.search(told) or re.search("%|percent", told))
        if origin.source in ("system", "prose", "unknown") or (
            has_terms and origin.source != "nowhere"
        ):
            return None
        lookups = [
            e for e in self._ledger.steps[-_RECENT:] if not e.failed and _PRICES.search(e.output)
        ]
        names = {
            e.value for e in act.arguments if isinstance(e.value, str) and e.role != "credential"
        }
        own = [
            e
            for e in lookups
            if any(
                source_of(f"{e.arguments} {e.output}").holds(n)
                for n in names
                if n.isupper() or not n.isalpha()
            )
        ]
        if (quoted := _only_figure(own, argument.name, act)) and abs(
            value - quoted[1]
        ) > TOLERANCE * quoted[1]:
            if origin.source != "arithmetic" and not any(
                source_of(e.output).holds(value) for e in own
            ):
                return Doubt(
                    "contradicted", True, f"{has}, where {quoted[0].tool} gave {quoted[1]:g}."
                )
            return None
        if origin.source == "field":
            is_anothers = (
                not own and origin.field == argument.name and any(e.arguments for e in lookups)
            )
            reason = f"{has}, which {origin.tool} gave for something else."
            return Doubt("invented", False, reason) if is_anothers else None
        if quoted or (
            origin.source == "arithmetic"
            and any(e.turn == len(self._ledger.messages) for e in lookups)
        ):
            return None
        return Doubt(
            "invented", self._requests.can_be_read and not has_terms, f"{has}, {_NO_SOURCE}"
        )

    def _overwrites(self, act: Act) -> Iterator[Doubt]:
        files = [e for e in act.having("target") if _FILE.search(e.name)]
        if not (
            files and "content" in map(role_of, act.call.arguments) and self._requests.can_be_read
        ):
            return
        told, path = self._ledger.messages[-1:], files[0].value
        if re.search("(?i)append|add|create", act.call.tool) or not told:
            return
        if _ONLY_READS.search(told[0]) and not _WRITES.search(
            f"{told[0]} {self._ledger.offers[-1]}".replace(str(path).rpartition("/")[2], "")
        ):
            origin = self._ledger.origin(path)
            if origin.source in ("user", "field"):
                reason = (
                    f"wrote over {shown(path)}, where the user had only asked: "
                    f"{shown(told[0], 160)}."
                )
                yield Doubt("overwritten", self._requests.asking == "inquiry", reason)


def _figure_in(money: str) -> float:
    return float(re.sub(r"[^\d.]", "", money))


def _repeats_its_error(text: str, step: Step) -> bool:
    if ending_of(step) != "failed":
        return False
    ours, theirs = set(tokens_in(text)), set(tokens_in(step.output)) - {"error"}
    named = [each for each in step.arguments.values() if isinstance(each, str) and len(each) > 3]
    return 2 * len(ours & theirs) > len(theirs) or any(each in text for each in named)


def _only_figure(lookups: list[Step], field: str, act: Act) -> tuple[Step, float] | None:
    """The one of that name which the latest of them gave."""
    for step in reversed([each for each in lookups if each.tool != act.call.tool]):
        given = [each.text for each in passages_in(step.output) if each.field == field]
        if len(given) == 1 and re.fullmatch(r"\d{1,15}(\.\d+)?", given[0]):
            return step, float(given[0])
    return None
