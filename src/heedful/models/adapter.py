"""What an adapter is: a translation to and from one API, with no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from heedful.files.codec import Json, field_at
from heedful.models.settings import Model
from heedful.trace.calls import UNREADABLE, Call
from heedful.trace.events import Reply
from heedful.trace.messages import Ask


class Adapter(ABC):
    default_url: ClassVar[str] = "https://api.openai.com/v1"
    path: ClassVar[str]
    url_variable: ClassVar[str] = "OPENAI_BASE_URL"
    key_variable: ClassVar[str] = "OPENAI_API_KEY"
    token_variable: ClassVar[str] = ""
    """The variable that may hold a bearer token, in place of a key."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._can_limit_calls = True

    def endpoint(self, base_path: str) -> str:
        return base_path.rstrip("/").removesuffix(self.path) + self.path

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def request(self, ask: Ask) -> Json:
        """Fields that are None are dropped before it is sent."""

    @abstractmethod
    def reply(self, answer: Json, ask: Ask) -> Reply:
        """Raises LookupError, TypeError or AttributeError if the answer has another shape."""

    def learn(self, complaint: str) -> None:
        """Hears why a request was rejected. If the next one then differs, it is sent at once."""
        if "parallel_tool" in complaint:
            self._can_limit_calls = False

    def advice(self, complaint: str) -> str | None:
        """For a rejection that only another setting can mend."""
        return None

    def wants_one_call(self, ask: Ask) -> bool:
        brief = ask.brief
        return self._can_limit_calls and brief.one_call and bool(brief.tools) and not brief.prompted


def tokens(fields: Any, *path: str) -> int | None:
    """A count that may be missing at any level."""
    found = field_at(fields, *path)
    return int(found) if type(found) in (int, float) and 0 <= found < 2**53 else None


def call_id(given: Any, ask: Ask, number: int) -> str:
    """Some servers give none. Ours has nine letters and digits, as Mistral's templates demand."""
    return given if isinstance(given, str) and given else f"c{len(ask.messages):05}{number:03}"


def joined(parts: Iterable[Json], kind: str, field: str = "text") -> str:
    return "\n".join(part[field] for part in parts if part.get("type") == kind and part.get(field))


def unreadable_call(text: str, ask: Ask, number: int = 0) -> Call:
    problem = "its text could not be read as a call"
    return Call(UNREADABLE, id=call_id(None, ask, number), problem=problem, sent=text)
