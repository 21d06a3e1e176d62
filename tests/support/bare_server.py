"""A lenient JSON-RPC server that logs each line it gets, and misbehaves when told to."""

import json
import os
import subprocess
import sys
from pathlib import Path

helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
Path("pids").write_text(f"{os.getpid()} {helper.pid}")
with Path("received").open("a", buffering=1) as log:
    for line in open(0, newline=None):  # noqa: SIM115
        log.write(line)
        request = json.loads(line)
        name = request.get("params", {}).get("name")
        if name == "crash":
            os._exit(1)
        if name == "rubbish":
            print("Segmentation fault \x00 [1]", flush=True)
        elif name != "hang" and "id" in request:
            result = '{"content":  [], "future": 1.50}'
            print(f'{{"id": {json.dumps(request["id"])}, "result": {result}}}', flush=True)
