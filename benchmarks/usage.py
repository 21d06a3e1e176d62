"""Runs a command, and prints its CPU seconds and its peak megabytes."""

import os
import sys

silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence)
_, status, usage = os.wait4(child, 0)
print(
    usage.ru_utime + usage.ru_stime,
    usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
)
sys.exit(os.waitstatus_to_exitcode(status))
