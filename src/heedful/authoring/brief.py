"""What a model is told in order to draft a policy."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from heedful.authoring.known_tools import KnownTool, KnownTools
from heedful.authoring.rulings import Logged
from heedful.authoring.shapes import Shape
from heedful.files.codec import encode
from heedful.trace.events import AGENT, USER, Episode, Execution, Reply, Say
from heedful.trace.phrases import clip, count, printable
from heedful.trace.tools import BLANK, FIELD_MARK

PERSONAL = (
    *("first_name", "last_name", "full_name", "firstName", "lastName", "fullName"),
    *("email", "email_address", "phone", "phone_number", "phoneNumber", "dob", "date_of_birth"),
    *("address1", "address2", "street", "zip", "zip_code", "postal_code", "last_four"),
    *("card_number", "iban", "ssn", "passport", "passport_number"),
)
"""The fields whose values no model is sent."""
_MOST_SAMPLES, _MOST_TOOLS = 3, 100
_SAMPLE_SIZE, _TOOL_SIZE = 6_000, 4_000
_CONTACT = re.compile(
    r"(?<![\w.+-])(?:[\w.+-]{1,64}@[\w-]+\.[\w.-]+|\+\d[\d ()-]{7,18}\d"
    r"|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|\d{4}(?:[ -]?\d{4}){3})(?!\w)"
)
# A model would write its rules for the masked field's other name.
_DIGEST = re.compile(re.escape(FIELD_MARK) + r'": ?"[0-9a-f]{32}"')
_ENOUGH = 50
"""Conversations that call a tool."""
_WORDS = {"int": "number", "double": "number", "map": "object", "string": "text"}


class Brief:
    def __init__(self, policy: str, episodes: Iterable[Episode], masked: Sequence[str]) -> None:
        self.tools, self.conversations, self.samples = KnownTools(), 0, list[str]()
        self._policy, shown, has_times = policy, set[str](), False
        seen: Counter[str] = Counter()
        for episode in episodes:
            called = {each.call.tool for each in episode.executions()}
            # Masking is slow, and further examples of a tool would hardly change the brief.
            if self.conversations >= _ENOUGH and all(seen[name] >= _ENOUGH for name in called):
                continue
            seen.update(called)
            conversation = Logged(episode, masked)
            self.tools.learn_from(conversation.masked)
            self.conversations += 1
            has_times = has_times or any(each.time for each in episode.executions())
            if len(self.samples) < _MOST_SAMPLES and len(called - shown) > bool(shown):
                self.samples.append(clip("\n".join(_lines_of(conversation.masked)), _SAMPLE_SIZE))
                shown |= called
        self._has_times = has_times

    def text(self) -> str:
        tools = sorted(self.tools.values(), key=lambda each: -each.calls)[:_MOST_TOOLS]
        times = "record" if self._has_times else "do not record"
        parts = [
            files(__package__).joinpath("brief.md").read_text(encoding="utf-8"),
            f"# The written policy\n\n<policy>\n{self._policy.strip()}\n</policy>",
            f"# The tools\n\nFrom {count(self.conversations, 'logged conversation')}. The "
            f"logs {times} the times of calls. A `?` marks a field that is not always there. A "
            "field may also have values that the logs do not show. "
            f"The context is {without_contacts(outline([self.tools.context]))}.",
            *(clip(without_contacts(_described(each)), _TOOL_SIZE) for each in tools),
            "# Some conversations\n\nThey are cut short, and personal data is masked. Rules see it "
            "unmasked.",
            *(f"<conversation>\n{each}\n</conversation>" for each in self.samples),
        ]
        return printable("\n\n".join(each.strip() for each in parts).expandtabs().replace("\r", ""))


def without_contacts(text: str) -> str:
    """For an email address, a phone or a card that stands in no field of its own."""
    return _CONTACT.sub(BLANK, _DIGEST.sub(f'":"{BLANK}"', text))


def _described(known: KnownTool) -> str:
    lines = [f"## {known.tool.name} ({count(known.calls, 'call')})", known.tool.description]
    lines += [f"args: {outline([known.arguments])}", f"result: {outline([known.result])}"]
    return "\n".join(filter(None, lines))


def outline(shapes: Sequence[Shape]) -> str:
    return " or ".join(dict.fromkeys(part for each in shapes for part in _forms(each))) or "any"


def _forms(shape: Shape) -> Iterator[str]:
    for kind in sorted(shape.kinds):
        if kind == "map":
            fields = [
                f"{name}{'' if _is_always_there(name, shape) else '?'}: {outline(each)}"
                for name, each in shape.fields.items()
            ]
            fields += [f"[{outline(shape.keys)}]: {outline(shape.keyed)}"] if shape.keyed else []
            yield f"{{{', '.join(fields)}}}"
        elif kind == "list":
            yield f"[{outline(shape.items)}]"
        elif shape.choices or (kind == "string" and shape.is_a_choice):
            yield " | ".join(map(repr, shape.choices or shape.texts))
        elif kind == "string" and shape.texts:
            # Half of an address would no longer be recognised.
            shown = (repr(clip(without_contacts(each), 60)) for each in _unlike(shape.texts))
            yield f"text such as {', '.join(shown)}"
        else:
            yield _WORDS.get(kind, kind)


def _is_always_there(name: str, shape: Shape) -> bool:
    seen = shape.fields[name][0].seen
    return name in shape.required or (not shape.is_declared and seen == shape.seen)


def _unlike(texts: Counter[str]) -> list[str]:
    """One example, or a few where the texts are ids with several prefixes."""
    by_prefix = {each.rstrip("0123456789"): each for each in texts}
    return list(by_prefix.values())[: 1 if len(by_prefix) > 4 else 4]


def _lines_of(episode: Episode) -> Iterator[str]:
    for event in episode.events:
        if isinstance(event, Execution):
            yield f"call: {event.call.tool} {_short(encode(event.call.arguments).decode())}"
            yield f"result: {_short(event.outcome.output if event.outcome else '')}"
        elif isinstance(event, Say | Reply) and event.text and event.seat in (USER, AGENT):
            yield f"{event.seat}: {_short(event.text)}"


def _short(text: str) -> str:
    return clip(without_contacts(printable(" ".join(text.split()))), 240)
