import os
from contextlib import suppress

from attnproof.models.files import check_writable, replacing, write_atomically


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "latest.html").symlink_to("reports/first.html")
    check_writable(link)
    write_atomically(link, "page")
    assert (link.is_symlink(), (tmp_path / "reports/first.html").read_text()) == (True, "page")


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        check_writable(path)
        write_atomically(path, "page")
        assert (path.is_fifo(), pipe.read()) == (True, "page")


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    with suppress(KeyboardInterrupt), replacing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
