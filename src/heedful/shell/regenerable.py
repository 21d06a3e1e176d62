"""Files that a build, an install or a test run makes again."""

_CACHES = frozenset(
    """
    __pycache__ node_modules bower_components .venv venv .tox .nox .eggs .pytest_cache .mypy_cache
    .ruff_cache .hypothesis .cache .next .nuxt .svelte-kit .turbo .parcel-cache .vite .angular
    .gradle .dart_tool .terraform .sass-cache .nyc_output .npm .pnpm-store .import_linter_cache
    CMakeFiles DerivedData htmlcov .DS_Store Thumbs.db .eslintcache .ipynb_checkpoints .stack-work
    .zig-cache cdk.out .output .serverless .pio dist-newstyle .docusaurus .astro .expo
    """.split()  # noqa: SIM905
)
_OUTPUT = frozenset(
    """
    build dist target coverage _build .build Pods .coverage coverage.xml coverage.out nohup.out
    a.out test-results playwright-report storybook-static CMakeCache.txt package-lock.json
    yarn.lock pnpm-lock.yaml bun.lock bun.lockb poetry.lock uv.lock Cargo.lock go.sum Gemfile.lock
    composer.lock junit.xml
    """.split()  # noqa: SIM905
)
_IF_IGNORED = frozenset(
    "out output bin obj vendor tmp temp .tmp logs log cache site _site public gen generated".split()  # noqa: SIM905
)
_ENDINGS = tuple(
    """
    .pyc .pyo .pyd .o .a .so .dylib .dll .exe .class .log .tmp .pid .egg-info .whl .tsbuildinfo
    .orig .rej .swp .swo ~ .prof .pprof .gcda .gcno .aux -shm -journal
    """.split()  # noqa: SIM905
)
_STARTS = (".coverage.", "cmake-build-")
_DATA = ("pt", "pth", "ckpt", "safetensors", "gguf", "h5", "pkl", "db", "sqlite", "sqlite3", "psd")
_PICTURES = ("png", "jpg", "jpeg", "heic", "gif", "webp", "mp4", "mov", "wav", "mp3")
_SCRIPTS = ("sh", "md", "ps1")


def is_a_cache(path: str) -> bool:
    """Wherever it lies."""
    return not _CACHES.isdisjoint(path.split("/"))


def is_regenerable(path: str, *, is_ignored: bool | None = None) -> bool:
    """`path` is relative to the project. `is_ignored` is None where there is no git to say.

    Some names mean output only if git ignores them, and a folder such as `src/build` may be source.
    """
    parts = path.lstrip("/").split("/")
    if is_a_cache(path) or _matches_a_pattern(parts[-1]):
        return True
    ending = parts[-1].rpartition(".")[2].lower() if "." in parts[-1] else ""
    if ending in _DATA or (ending in _SCRIPTS and is_ignored is False) or "upload" in path.lower():
        return False
    return any(
        (part in _OUTPUT and (is_ignored is not False or not depth or "." in part))
        or (is_ignored and part in _IF_IGNORED and (ending not in _PICTURES or "site" in part))
        or (is_ignored and part.endswith(".obj"))
        or _matches_a_pattern(part)
        for depth, part in enumerate(parts)
    )


def _matches_a_pattern(name: str) -> bool:
    return (
        name[1:].endswith(_ENDINGS)
        or name.startswith(_STARTS)
        or name.partition(".log.")[2][:1].isdigit()
    )


def is_a_lock_file(name: str) -> bool:
    """It is made again even if it is tracked."""
    return name in _OUTPUT and ("lock" in name or name == "go.sum")
