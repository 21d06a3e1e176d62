"""Which store `record` names."""

from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.writing import StrPath
from heedful.recordings.stores import Store


def is_a_database(record: object) -> bool:
    return isinstance(record, str) and record.startswith(("postgresql://", "postgres://"))


def open_store(record: StrPath | None) -> Store:
    """Nothing is read or written yet."""
    if record is None:
        from heedful.recordings.scratch_store import ScratchStore

        return ScratchStore()
    if is_a_database(record):
        from heedful.recordings.postgres_store import PostgresStore

        return PostgresStore(str(record))
    if isinstance(record, str) and "://" in record:
        kind = record.partition("://")[0]
        raise HeedfulError(f"Record to a folder or to postgresql://…, not to {kind}://….")
    from heedful.recordings.folder_store import FolderStore

    return FolderStore(Path(record))
