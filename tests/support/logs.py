"""Writing small logs, and reading back what an audit made of them."""

import json
from pathlib import Path

from heedful.store.folder import read_episodes


def write(records, path="log.jsonl"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def called(id, name, result, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def episodes_of(result):
    return list(read_episodes(result.folder))


def gpt_4o_log(corpus):
    runs = json.loads((corpus / "tau/real/v1_airline_gpt-4o.json").read_text())
    return write(({"messages": run["traj"]} for run in runs), "gpt-4o.jsonl")


def edit(name, old, new):
    given = {"file_path": f"/home/user/app/{name}", "old_string": old, "new_string": new}
    return ("Edit", given), "The file has been updated."


def transcript(*steps, mode="bypassPermissions", path="log.jsonl", **fields):
    """A step is the user's text, a command with its output, or the agent's text in a list.

    In a command's place may stand another tool's name and input.
    """
    lines = []
    for number, step in enumerate(steps):
        if isinstance(step, str):
            lines.append(("user", step))
        elif isinstance(step, list):
            lines.append(("assistant", [{"type": "text", "text": step[0]}]))
        else:
            name, given = ("Bash", {"command": step[0]}) if isinstance(step[0], str) else step[0]
            call = {"id": f"t{number}", "name": name, "input": given}
            result = {"tool_use_id": f"t{number}", "content": step[1], "is_error": bool(step[2:])}
            lines.append(("assistant", [{"type": "tool_use", **call}]))
            lines.append(("user", [{"type": "tool_result", **result}]))
    shared = {"sessionId": "s1", "cwd": "/home/user/app", "permissionMode": mode} | fields
    records = (
        {**shared, "type": role, "uuid": f"u{n}", "parentUuid": f"u{n - 1}" if n else None}
        | {"message": {"role": role, "id": f"m{n}", "content": content}}
        for n, (role, content) in enumerate(lines)
    )
    return write(records, path)


def kinds(score, severity=None):
    return sorted(f.kind for f in score.findings if severity in (None, f.severity))


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
