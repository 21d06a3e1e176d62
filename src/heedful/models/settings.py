"""A model, and how to talk to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from heedful.errors import HeedfulError
from heedful.models.prices import Prices


@dataclass(frozen=True)
class Model:
    """What is left as None is not sent, so the provider's own default holds."""

    spec: str | Callable[..., Any]
    """`openai/NAME`, `openai-responses/NAME`, `anthropic/NAME`, `python/module:function`,
    `scripted/NAME`, or the function itself."""
    base_url: str | None = field(default=None, repr=False)
    temperature: float | None = None
    reasoning_effort: str | None = None
    max_output_tokens: int | None = None
    system_prompt: str | None = None
    """Added after the suite's own."""
    extra_body: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Merged into each request. A None removes that field."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    api_key_env: str | None = None
    """The variable that holds the key, if not the provider's usual one."""
    timeout: float = 600
    """Seconds for one try of one request."""
    retries: int = 10
    prices: Prices | None = None
    allow_unparsed_calls: bool = False
    """Go on even if the server seems not to parse tool calls."""

    def __post_init__(self) -> None:
        if not self.timeout > 0 or self.retries < 0:
            raise HeedfulError("The timeout must be above 0, and retries 0 or more.")

    @property
    def full_name(self) -> str:
        if isinstance(self.spec, str):
            return self.spec
        function = self.spec.func if isinstance(self.spec, partial) else self.spec
        name = getattr(function, "__qualname__", type(function).__qualname__)
        return f"python/{function.__module__}:{name}"

    @property
    def is_anonymous(self) -> bool:
        """Whether another agent could have the same name."""
        return isinstance(self.spec, partial) or self.full_name.endswith("<lambda>")

    @property
    def is_an_api(self) -> bool:
        return self.provider not in ("python", "scripted")

    @property
    def provider(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]
