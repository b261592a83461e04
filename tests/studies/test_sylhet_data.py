import hashlib
import os
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from statcmp.errors import InputError
from statcmp.studies import sylhet as sylhet_data
from statcmp.studies.sylhet import fetch, paper_rows

CONTENT = b"Age,class\r\n40,Positive\r\n"


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A loopback server in UCI's place, with the file that it serves and the requests that it got."""
    served, requests = tmp_path / "table.csv", []
    served.write_bytes(CONTENT)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(sylhet_data, "URL", f"http://127.0.0.1:{server.server_port}/table.csv")
        monkeypatch.setattr(sylhet_data, "SHA256", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setenv("STATCMP_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served, requests
        server.shutdown()


def test_the_file_is_downloaded_once_into_the_named_folder(repository, tmp_path):
    assert fetch() == fetch() == tmp_path / "cache" / "sylhet.csv"
    assert fetch().read_bytes() == CONTENT
    assert repository[1] == ["/table.csv"]


def test_a_folder_that_holds_the_file_is_only_read(repository, tmp_path):
    folder = tmp_path / "cache"
    folder.mkdir()
    (folder / "sylhet.csv").write_bytes(CONTENT)
    # The time stamp shows a write even to an administrator, whom permissions do not stop.
    os.utime(folder, (0, 0))
    folder.chmod(0o555)
    try:
        assert fetch().read_bytes() == CONTENT
    finally:
        folder.chmod(0o755)
    assert (folder.stat().st_mtime, repository[1]) == (0, [])


def test_an_altered_download_is_refused_and_not_cached(repository, tmp_path):
    repository[0].write_bytes(CONTENT.replace(b"40", b"41"))
    with pytest.raises(InputError, match=r"checksum was wrong.*`data`"):
        fetch()
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_failed_download_says_how_to_name_a_copy(repository):
    repository[0].unlink()
    with pytest.raises(InputError, match=r"HTTPError.*data set 529.*`data`"):
        fetch()


def test_another_file_of_that_name_is_neither_used_nor_overwritten(repository):
    file = fetch()
    file.write_bytes(b"my own work")
    with pytest.raises(InputError, match="checksum differs"):
        fetch()
    assert file.read_bytes() == b"my own work"


def test_the_papers_rows_are_the_first_500_of_ucis_file(shared):
    dataset = paper_rows(shared("data/sylhet.csv"))
    assert dataset.source.sha256 == sylhet_data.SHA256
    assert (dataset.X.shape, dataset.classes[1], dataset.y.sum()) == ((500, 16), "Positive", 314)
    assert dataset.n_copies == dataset.X.duplicated().sum() == 268
    assert "other_file" not in [finding.code for finding in dataset.findings]


def test_a_short_table_is_refused(patients, tmp_path):
    patients(100).rename(columns={"ill": "class"}).to_csv(tmp_path / "mine.csv", index=False)
    with pytest.raises(InputError, match="not the Sylhet table"):
        paper_rows(tmp_path / "mine.csv")
