"""Whatever a `Model` names, other than a script, as something that answers asks."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from heedful.errors import HeedfulError
from heedful.models.endpoint import ADAPTERS, find_endpoint
from heedful.models.pacing import StopSignal
from heedful.models.prices import HOW_TO_PRICE, NoPriceError, Pricing, listed_pricing
from heedful.models.python_agent import PythonAgent
from heedful.models.secrets import masked
from heedful.models.settings import Model
from heedful.trace.events import Reply
from heedful.trace.messages import Ask

_FOR_APIS_ONLY = ("temperature", "reasoning_effort", "max_output_tokens", "extra_body", "headers")


class Connection:
    """Making one checks the settings. Nothing is sent, loaded or run before `open`."""

    def __init__(self, model: Model) -> None:
        if model.provider not in (*ADAPTERS, "python", "scripted") or not model.name:
            raise HeedfulError(
                f"The model {model.full_name!r} should be openai/NAME (any Chat Completions "
                "server), openai-responses/NAME, anthropic/NAME, python/module:function or "
                "scripted/NAME."
            )
        self._model = model
        self._endpoint = find_endpoint(model) if model.provider in ADAPTERS else None
        for name in _FOR_APIS_ONLY:
            if self._endpoint is None and getattr(model, name) not in (None, {}):
                setting = name.replace("_", " ")
                raise HeedfulError(f"{model.full_name} is no API, so it has no {setting} to set.")

    def settings(self) -> dict[str, Any]:
        """Those that can change a reply, with no secret among them."""
        model = self._model
        return {
            "model": model.full_name,
            "base_url": self._endpoint and self._endpoint.public_url,
            "temperature": model.temperature,
            "reasoning_effort": model.reasoning_effort,
            "max_output_tokens": model.max_output_tokens,
            "system_prompt": model.system_prompt,
            "extra_body": masked(model.extra_body),
            "headers": sorted(name.lower() for name in model.headers),
        }

    def pricing(self) -> Pricing:
        """Raises NoPriceError."""
        if self._model.prices is not None:
            return self._model.prices
        if self._endpoint is None:
            raise NoPriceError(f"{HOW_TO_PRICE}.")
        return listed_pricing(self._model.name, self._endpoint.public_url)

    @asynccontextmanager
    async def open(
        self, concurrency: int, stop: StopSignal, warn: Callable[[str], None], *, has_worked: bool
    ) -> AsyncIterator[Callable[[Ask], Awaitable[Reply]]]:
        if self._endpoint is None:
            yield PythonAgent(self._model)
            return
        from heedful.models.client import Client  # aiohttp is slow to import

        async with Client(self._endpoint, concurrency, stop, warn, has_worked=has_worked) as client:
            yield client
