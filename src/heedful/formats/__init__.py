"""What a format supplies, and the list of formats. To add one, add its module and its line here."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from msgspec import Struct

from heedful.play.suite import Options
from heedful.policy.effects import Declaration, Programs
from heedful.trace.drafts import Read

_FORMATS = (
    "heedful.formats.bfcl:BfclResults",
    "heedful.formats.tau2:Tau2Results",
    "heedful.formats.recordings:Recordings",
    "heedful.formats.transcripts.claude_code:ClaudeCode",
    "heedful.formats.transcripts.codex:Codex",
    "heedful.formats.transcripts.codex_events:CodexStream",
    "heedful.formats.transcripts.codex_events:CodexLogEvents",
    "heedful.formats.transcripts.copilot_cli:CopilotCli",
    "heedful.formats.transcripts.gemini_cli:GeminiCli",
    "heedful.formats.transcripts.mini_swe_agent:MiniSweAgent",
    "heedful.formats.transcripts.atif:Atif",
    "heedful.formats.transcripts.inspect_ai:InspectAi",
    "heedful.formats.logs:Logs",
    "heedful.formats.run_folders:RunFolders",
)
"""A file goes to the first that matches it, and they are read in this order."""

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
"""Like `map`, but perhaps in other processes."""


class Sample(Struct, frozen=True):
    """What a file or folder is recognised by."""

    path: Path
    fields: dict[str, Any]
    """One of a file's first JSON records. Empty for a folder, and for a file that has none."""
    is_named: bool
    """The user gave this very path, and not a folder above it."""


class Skip(Struct, frozen=True, order=True):
    """A file that a format knows, and that holds nothing to audit."""

    what: str
    """A noun that takes a plural s, such as "BFCL score file". Empty for a part of a result."""
    which: str = ""
    """Words that follow the noun."""


class Contents(Struct, frozen=True):
    """What is known of some files before they are read."""

    suites: dict[str, dict[str, Any]] = {}
    """Those that their episodes belong to, each with its options. Logs have none."""
    unfinished: int = 0
    """Episodes that were planned, and are not in the files."""
    declarations: dict[str, Declaration] = {}
    """The tools' effects that they were scored with before, like `programs`."""
    programs: Programs = {}


class Format(ABC):
    """Made anew for each audit, so `matches` may note down what `read` will need."""

    name: ClassVar[str]
    """It follows "Heedful reads" in a sentence."""
    audit_options: ClassVar[type[Options]] = Options
    bytes_a_second: ClassVar[int] = 8_000_000
    """Roughly, through a whole audit. It tells whether more processes are worth starting."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.spread: Spread = map
        """For reading that can be done file by file."""

    @abstractmethod
    def matches(self, sample: Sample) -> bool | Skip: ...

    @abstractmethod
    def read(self, paths: Sequence[Path]) -> Iterator[Read]:
        """Gets all the paths that matched, since one conversation may be spread over several."""

    def contents(self, paths: Sequence[Path]) -> Contents:
        return Contents()


def all_formats() -> list[type[Format]]:
    return [resolve_name(name) for name in _FORMATS]
