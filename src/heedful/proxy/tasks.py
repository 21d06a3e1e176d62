"""Calls that a server answers with the handle of a task. Their results come later."""

from collections import OrderedDict
from collections.abc import Callable

from heedful.files.codec import field_at
from heedful.proxy.framing import RpcMessage, message

_MOST_OPEN = 10_000


def task_in(answer: RpcMessage) -> str | None:
    """The older generation nests the task, and the stateless one marks the result as one."""
    result = answer.fields.get("result")
    task = result if field_at(result, "resultType") == "task" else field_at(result, "task")
    id = field_at(task, "taskId")
    return id if isinstance(id, str) else None


class Tasks:
    """Until a task's result has passed through, its call counts as one of unknown outcome."""

    def __init__(self) -> None:
        self._open: OrderedDict[str, Callable[[RpcMessage], None]] = OrderedDict()
        self._failed: set[str] = set()

    def begin(self, id: str, end: Callable[[RpcMessage], None]) -> None:
        self._open[id] = end
        if len(self._open) > _MOST_OPEN:
            self._failed.discard(self._open.popitem(last=False)[0])

    def note(self, request: RpcMessage, answer: RpcMessage) -> None:
        id, result = str(request.params.get("taskId")), answer.fields.get("result")
        if id not in self._open:
            return
        if request.method == "tasks/result":
            # An error may also mean that the server has forgotten the task.
            if isinstance(result, dict) or id in self._failed:
                self._open.pop(id)(answer)
        elif request.method == "tasks/get" and isinstance(result, dict):
            if result.get("status") == "failed":
                self._failed.add(id)
            part = {"completed": "result", "failed": "error"}.get(str(result.get("status")))
            if part in result:
                self._open.pop(id)(message({str(part): result[part]}))
        if id not in self._open:
            self._failed.discard(id)
