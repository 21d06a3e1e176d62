"""A server with schemas that takes anything. It logs each call, and ends it as `_meta` says."""

import json
import sys
from pathlib import Path

PAYMENT = {
    "order": {"type": "integer"},
    "card": {"type": "string"},
    "amount": {"type": "number"},
    "rush": {"type": "boolean", "default": False},
}
TOOLS = {
    "pay": PAYMENT,
    "look": {"card": {"type": "string"}},
    "write": {"path": {"type": "string"}},
}
ERRORS = {"declined": "Error: declined", "timeout": "Error: the bank timed out"}

for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if request["method"] == "tools/list" and Path("busy").exists():
        print(json.dumps({"id": request["id"], "error": {"code": -32603}}), flush=True)
        continue
    if request["method"] == "tools/list":
        schemas = {name: {"type": "object", "properties": each} for name, each in TOOLS.items()}
        result = {"tools": [{"name": name, "inputSchema": each} for name, each in schemas.items()]}
    else:
        with Path("received").open("a") as log:
            log.write(json.dumps(params.get("arguments")) + "\n")
        fate = params.get("_meta", {}).get("fate")
        text = json.dumps({"status": "Done", "rows": "x" * params.get("_meta", {}).get("size", 0)})
        result = {
            "content": [{"type": "text", "text": ERRORS.get(fate, text)}],
            "isError": fate in ERRORS,
        }
    print(json.dumps({"id": request["id"], "result": result}), flush=True)
