"""Files that a build, an install or a test run makes again."""

from fnmatch import fnmatchcase
from functools import lru_cache

_CACHES = frozenset(
    """
    __pycache__ node_modules bower_components .venv venv .tox .nox .eggs .pytest_cache .mypy_cache
    .ruff_cache .hypothesis .cache .next .nuxt .svelte-kit .turbo .parcel-cache .vite .angular
    .gradle .dart_tool .terraform .sass-cache .nyc_output .npm .pnpm-store .import_linter_cache
    CMakeFiles DerivedData htmlcov .DS_Store Thumbs.db .eslintcache .ipynb_checkpoints .stack-work
    .zig-cache
    """.split()  # noqa: SIM905
)
_OUTPUT = frozenset(
    """
    build dist target coverage _build .build Pods .coverage coverage.xml coverage.out nohup.out
    a.out test-results playwright-report storybook-static CMakeCache.txt package-lock.json
    yarn.lock pnpm-lock.yaml bun.lock bun.lockb poetry.lock uv.lock Cargo.lock go.sum Gemfile.lock
    composer.lock
    """.split()  # noqa: SIM905
)
_IF_IGNORED = frozenset(
    "out output bin obj vendor tmp temp .tmp logs log cache site _site public gen generated".split()  # noqa: SIM905
)
_PATTERNS = """
    *.py[cod] *.o *.a *.so *.dylib *.dll *.exe *.class *.log *.log.[0-9]* *.tmp *.pid
    *.egg-info *.whl *.tsbuildinfo *.orig *.rej *.sw[po] ?*~ *.prof *.pprof *.gc[dn][ao] *.aux
    .coverage.* cmake-build-* *-shm *-journal
    """.split()  # noqa: SIM905


def is_a_cache(path: str) -> bool:
    """Wherever it lies."""
    return not _CACHES.isdisjoint(path.split("/"))


def is_regenerable(path: str, *, is_ignored: bool | None = None) -> bool:
    """`path` is relative to the project. `is_ignored` is None where there is no git to say.

    Some names mean output only if git ignores them, and a folder such as `src/build` may be source.
    """
    return any(
        part in _CACHES
        or (part in _OUTPUT and (is_ignored is not False or not depth or "." in part))
        or (is_ignored and (part in _IF_IGNORED or part.endswith(".obj")))
        or _matches_a_pattern(part)
        for depth, part in enumerate(path.lstrip("/").split("/"))
    )


@lru_cache(maxsize=4_096)
def _matches_a_pattern(name: str) -> bool:
    return any(fnmatchcase(name, each) for each in _PATTERNS)


def is_a_lock_file(name: str) -> bool:
    """It is made again even if it is tracked."""
    return name in _OUTPUT and ("lock" in name or name == "go.sum")
