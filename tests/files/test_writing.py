from pathlib import Path

import pytest

from heedful import HeedfulError
from heedful.files.state import state_folder
from heedful.files.writing import write_file
from heedful.store.output import claimed


def test_a_link_stays_a_link_and_the_file_keeps_its_mode():
    (target := Path("target")).touch()
    target.chmod(0o666)
    (link := Path("link")).symlink_to(target)
    write_file(link, [b"new"])
    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o666


def test_a_missing_input_is_not_blamed_on_the_output_folder():
    with pytest.raises(HeedfulError, match="absent cannot be used"), claimed("out", "audit"):
        Path("absent").read_text()


def test_the_state_folder_may_begin_with_a_tilde(monkeypatch):
    monkeypatch.setenv("HEEDFUL_STATE", "~/state")
    assert Path(state_folder()) == Path.home() / "state"
