"""A user's own function as the model: chat messages and tools in, an assistant message out."""

import asyncio
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from heedful.concurrency.threads import in_thread
from heedful.errors import ContextOverflowError, EpisodeError, HeedfulError
from heedful.files.codec import encode, parse
from heedful.models.failures import is_overflow
from heedful.models.openai_chat import chat_messages, chat_tools, read_completion
from heedful.models.own_loop import OwnLoop, owns_its_loop
from heedful.models.secrets import Redactor, environment, secrets_in
from heedful.models.settings import Model
from heedful.trace.changes import copy_data
from heedful.trace.events import Reply
from heedful.trace.messages import Ask
from heedful.trace.phrases import clip

_OURS = str(Path(__file__).parents[1])
_SHAPES = 'text, an assistant message with "content" or "tool_calls", or a chat completion'


class UnreadableReplyError(HeedfulError):
    pass


class PythonAgent:
    def __init__(self, model: Model) -> None:
        variables = environment()
        self._redactor = Redactor(secrets_in(variables))
        self._timeout = model.timeout
        self._function = (
            self._load(model.name, variables) if isinstance(model.spec, str) else model.spec
        )
        try:
            self.owns_its_loop = owns_its_loop(self._function)
            if not self.owns_its_loop:
                inspect.signature(self._function).bind([], [])
        except TypeError:
            raise HeedfulError(
                f"{model.full_name} must be a function of (messages, tools), or of (tools)."
            ) from None

    def seated(self) -> Callable[[Ask], Awaitable[Reply]]:
        """For one seat of one episode."""
        return (
            OwnLoop(self._function, self._timeout, self._describe) if self.owns_its_loop else self
        )

    def _load(self, target: str, variables: Mapping[str, str]) -> Callable[..., Any]:
        module, _, name = target.rpartition(":")
        if not module or not name:
            raise HeedfulError(f"python/{target} should be python/module:function.")
        folder = Path.cwd()
        if module.endswith(".py"):
            folder, module = Path(module).resolve().parent, Path(module).stem
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        os.environ.update(variables)  # its own clients look there for what .env holds
        try:
            function: Callable[..., Any] = getattr(importlib.import_module(module), name)
        except Exception as error:
            raise HeedfulError(
                f"python/{target} cannot be loaded: {self._describe(error)}"
            ) from None
        return function

    async def __call__(self, ask: Ask) -> Reply:
        arguments = copy_data(chat_messages(ask)), copy_data(chat_tools(ask))
        try:
            async with asyncio.timeout(self._timeout) as limit:
                if inspect.iscoroutinefunction(self._function):
                    answer = self._function(*arguments)
                else:
                    answer = await asyncio.wrap_future(in_thread(self._function, *arguments))
                if inspect.isawaitable(answer):
                    answer = await answer
        except (Exception, SystemExit) as error:
            if limit.expired():
                raise EpisodeError(f"no answer within {self._timeout:g} seconds") from None
            kind = ContextOverflowError if is_overflow(str(error)) else EpisodeError
            raise kind(f"the agent raised {self._describe(error)}") from None
        try:
            return as_reply(answer, ask, self._redactor.reply)
        except HeedfulError as error:
            raise EpisodeError(str(error)) from None

    def _describe(self, error: BaseException) -> str:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [
            f for f in frames if not f.filename.startswith(_OURS) and "importlib" not in f.filename
        ]
        place = f" (at {Path(theirs[0].filename).name}:{theirs[0].lineno})" if theirs else ""
        return f"{type(error).__name__}: {clip(self._redactor.error(str(error)), 500)}{place}"


def file_of(model: Model) -> Path | None:
    """The user's own file that a `python/` spec names, as against an installed module."""
    if model.provider != "python" or not isinstance(model.spec, str):
        return None
    module = model.name.rpartition(":")[0]
    path = Path(module if module.endswith(".py") else f"{module}.py")
    return path if path.is_file() else None


def as_reply(answer: Any, ask: Ask, redact: Callable[[str], str] = str) -> Reply:
    """Also takes the SDKs' own objects, and a call as a bare `name` and `arguments`."""
    try:
        fields = {"content": answer} if isinstance(answer, str) else answer
        # Through JSON, so that the reply is what a resumed run would read back.
        fields = parse(redact(encode(fields, _dumped).decode()))
        if "choices" not in fields:
            if not fields.keys() & {"content", "tool_calls"}:
                raise KeyError("content")
            usage = fields.pop("usage", None)
            fields["tool_calls"] = [_full_call(call) for call in fields.get("tool_calls") or ()]
            fields = {"choices": [{"message": fields}], "usage": usage}
        return read_completion(fields, ask)
    except (LookupError, TypeError, AttributeError, ValueError):
        given = type(answer).__name__
        message = f"A reply must be {_SHAPES}. This {given} is none of them."
        raise UnreadableReplyError(message) from None


def _dumped(value: Any) -> Any:
    return value.model_dump(mode="json", exclude_unset=True)


def _full_call(call: dict[str, Any]) -> dict[str, Any]:
    if "function" in call:
        return call
    function = {"name": call["name"], "arguments": call.get("arguments")}
    return {"id": call.get("id"), "function": function}
