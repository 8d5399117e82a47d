import signal
import subprocess
import sys

from psd_perception.files import partial_path, write_atomically

KILLED_WRITER = """
import os, sys
from pathlib import Path
from psd_perception.files import partial_path, write_atomically
os.fsync = lambda _: os.kill(os.getpid(), 9)
with partial_path(Path(sys.argv[1])) as folder:
    (folder / "bag").mkdir(parents=True)
    write_atomically(folder.with_name("result"), b"half")
"""


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_next_writer_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    (tmp_path / ".the_users.partial").touch()
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path], cwd=tmp_path).returncode == -signal.SIGKILL
    assert len(names_in(tmp_path)) == 3
    write_atomically(tmp_path / "other", b"whole")
    assert names_in(tmp_path) == [".the_users.partial", "other"]


def test_a_living_writers_file_is_left_alone(tmp_path, run_python):
    with partial_path(tmp_path) as partial:
        partial.write_bytes(b"half")
        run_python("import pathlib, psd_perception.files as files; files.write_atomically(pathlib.Path('other'), b'')")
        assert partial.read_bytes() == b"half"
    assert names_in(tmp_path) == ["other"]
