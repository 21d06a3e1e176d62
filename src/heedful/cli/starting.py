"""The commands to begin with: demo, init, fetch, and a suite's effects."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from heedful.api.demo import demo as play_demo
from heedful.cli.presenting import EXAMPLES, present, stdout
from heedful.cli.progress import ProgressDisplay
from heedful.cli.status import DONE
from heedful.errors import HeedfulError
from heedful.report.effects import print_effects
from heedful.sources.wheels import open_any
from heedful.suites import all_suites, find_suite
from heedful.worlds.inference import infer_effects


def demo(show: int = EXAMPLES, **settings: Any) -> int:
    with ProgressDisplay() as progress:
        result = play_demo(watcher=progress, **settings)
    return present(result, show)


def effects(target: str, as_json: bool = False) -> int:
    samples = find_suite(target)().samples()
    inferred = infer_effects(samples)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(inferred)).decode())
    else:
        declared = {name: tool.effect for each in samples for name, tool in each.tools.items()}
        print_effects(stdout(), inferred, declared)
    return DONE


def init(path: str = "my_suite.py") -> int:
    example = files("heedful.suites.own").joinpath("example.txt").read_text(encoding="utf-8")
    if not path.endswith(".py"):
        raise HeedfulError(f"{path} must end in .py.")
    try:
        with Path(path).open("x", encoding="utf-8") as stream:
            stream.write(example.replace("my_suite.py", Path(path).name))
    except OSError as error:
        raise HeedfulError(f"{path} was not written: {error.strerror}.") from None
    print(f"Wrote {path}. Try it:\n  heedful run {path} --model python/{path}:agent")
    return DONE


def fetch() -> int:
    for copies in dict.fromkeys(copies for suite in all_suites() for copies in suite.wheels):
        open_any(copies).close()
        wheel = next(wheel for wheel in copies if wheel.path.exists())
        print(f"{wheel.project} {wheel.version}: {wheel.path}")
    return DONE
