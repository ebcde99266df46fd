"""Files, their metadata, watches and signed URLs."""

import io
import json
import random
import urllib.error
import urllib.request

import pytest
from e2b import FileNotFoundException, FilesystemEventType, InvalidArgumentException

from support import request

pytestmark = [pytest.mark.vm, pytest.mark.old]


@pytest.mark.parametrize("how", [{}, {"use_octet_stream": True}, {"gzip": True}])
def test_bytes_arrive_whole(sandbox, how):
    for size in [3_000_001, 256 << 10, 0]:
        content = random.Random(size).randbytes(size)
        assert sandbox.files.write("bytes/a.bin", io.BytesIO(content), **how).path == "/home/user/bytes/a.bin"
        assert sandbox.files.read("bytes/a.bin", format="bytes") == content


def test_many_files_with_odd_names(sandbox):
    names = ['a "b".txt', "é/日本.txt", "semi;colon=1", "100%.txt", "-rf", *(f"n/{n:03}" for n in range(300))]
    written = sandbox.files.write_files([{"path": f"many/{name}", "data": name} for name in names])
    assert [info.path for info in written] == [f"/home/user/many/{name}" for name in names]
    assert [sandbox.files.read(f"many/{name}") for name in names[:6]] == names[:6]
    listed = [info.path.removeprefix("/home/user/many/") for info in sandbox.files.list("many", depth=2)]
    assert listed == sorted([*names, "é", "n"], key=lambda name: name.split("/"))


def test_folders_links_owners_and_mistakes(sandbox):
    files = sandbox.files
    assert files.make_dir("/srv/made/deep") and not files.make_dir("/srv/made/deep")
    files.write("/tmp/moved", "text", user="root")
    info = files.rename("/tmp/moved", "/srv/made/new/file")
    assert (info.owner, info.mode, info.permissions, info.size) == ("root", 0o644, "-rw-r--r--", 4)
    sandbox.commands.run("ln -s new /srv/made/link; mkfifo /srv/made/pipe")
    link = files.get_info("/srv/made/link")
    assert (link.symlink_target, link.owner) == ("/srv/made/new", "user")
    assert "MemTotal" in files.read("/proc/meminfo")

    for unreadable in ["/srv/made", "/srv/made/pipe"]:
        with pytest.raises(InvalidArgumentException, match=unreadable):
            files.read(unreadable)
    with pytest.raises(InvalidArgumentException, match="/srv/made"):
        files.write("/srv/made", "x" * 5_000_000)
    files.remove("/srv/made")
    files.remove("/srv/made")
    for call in [files.read, files.list, files.get_info, files.watch_dir]:
        with pytest.raises(FileNotFoundException):
            call("/srv/made")
    sandbox.commands.run("sudo pkill -f 'roost-guest [f]ilesystem'")
    assert files.exists("/srv")


def test_metadata_stays_with_its_file(sandbox):
    files, notes = sandbox.files, {"author": "roost", "stage": "a b"}
    assert files.write("notes/a", "text", metadata=notes).metadata == notes
    files.rename("notes", "renamed")
    assert [info.metadata for info in files.list("renamed")] == [notes]
    sandbox.commands.run("cp renamed/a renamed/b; mv renamed/b renamed/a")
    assert files.get_info("renamed/a").metadata is None
    files.write("renamed/a", "text", metadata=notes)
    files.write("renamed/a", "text")
    assert files.get_info("renamed/a").metadata is None


def test_a_watch_sees_each_change_at_the_next_poll(sandbox):
    files, kinds = sandbox.files, FilesystemEventType
    files.make_dir("watched")
    watch = files.watch_dir("watched", recursive=True, include_entry=True)

    def changes():
        return [(event.type, event.name) for event in watch.get_new_events()]

    files.write("watched/a", "text")
    assert changes() == [(kinds.CREATE, "a"), (kinds.CHMOD, "a"), (kinds.WRITE, "a")]
    sandbox.commands.run("mkdir -p watched/b/c; echo >watched/b/c/d")
    assert {(kinds.CREATE, "b"), (kinds.WRITE, "b/c/d")} <= set(changes())
    files.rename("watched/b", "watched/e")
    assert changes()[:2] == [(kinds.RENAME, "b"), (kinds.CREATE, "e")]
    files.remove("watched/e/c/d")
    assert changes() == [(kinds.REMOVE, "e/c/d")]
    watch.stop()


def test_a_signed_url_is_for_one_file_and_one_verb(sandbox):
    def status(url, body=None):
        try:
            return urllib.request.urlopen(url, body).status
        except urllib.error.HTTPError as error:
            return error.code

    up, down = sandbox.upload_url("signed <a>.html"), sandbox.download_url("signed <a>.html", None, 60)
    assert json.load(urllib.request.urlopen(up, b"<script>"))[0].keys() == {"name", "path", "type"}
    page = urllib.request.urlopen(down)
    assert page.read() == b"<script>" and "sandbox" in page.headers["content-security-policy"]
    expired = sandbox.download_url("signed <a>.html", None, -60)
    for refused in [up, expired, down.replace("signed", "other"), down + "&username=root"]:
        assert status(refused) == 401
    assert status(down, b"changed") == 401
    assert (
        request("GET", "/files?path=/etc/passwd", headers={"E2b-Sandbox-Id": sandbox.sandbox_id}).status
        == 401
    )
