"""Volumes: their routes, their files through the API, and their mounts in sandboxes."""

import asyncio
import hashlib
import io
import os
import socket
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import AsyncVolume, CommandExitException, NotFoundException, Sandbox, SandboxException, Volume
from e2b.exceptions import AuthenticationException, VolumeException

from support import PATIENCE, SERVER, api, request

Fresh = Callable[..., Sandbox]


@pytest.fixture
def volume() -> Iterator[Volume]:
    made = Volume.create(f"test-{uuid.uuid4()}")
    yield made
    Volume.destroy(made.volume_id)


def sh(sandbox: Sandbox, script: str, user: str = "user") -> str:
    return sandbox.commands.run(f"set -e\n{script}", user=user, timeout=PATIENCE).stdout.strip()


def paths(volume: Volume, path: str = "/", depth: int = 1) -> list[str]:
    return [entry.path for entry in volume.list(path, depth=depth)]


@pytest.mark.old
def test_a_volume_is_found_until_it_is_destroyed(volume: Volume) -> None:
    volume.write_file("/a", "kept")
    assert (volume.volume_id, volume.name) in [(each.volume_id, each.name) for each in Volume.list()]
    assert Volume.connect(volume.volume_id).read_file("/a") == "kept"
    for name, cause in [(volume.name, "already exists"), ("a/b", "cannot be the name"), ("", "cannot be")]:
        with pytest.raises(VolumeException, match=cause):
            Volume.create(name)

    assert Volume.destroy(volume.volume_id)
    assert not Volume.destroy(volume.volume_id)
    assert not volume.exists("/a")
    with pytest.raises(NotFoundException):
        Volume.connect(volume.volume_id)


def test_a_token_opens_one_volume(volume: Volume) -> None:
    other = Volume.create(f"other-{uuid.uuid4()}")
    try:
        for token in [other.token, os.environ["E2B_API_KEY"]]:
            with pytest.raises(AuthenticationException):
                Volume(volume.volume_id, volume.name, token).write_file("/a", "x")
        assert request("GET", f"/volumecontent/{volume.volume_id}/dir?path=/").status == 401
        assert paths(volume) == []
    finally:
        Volume.destroy(other.volume_id)


@pytest.mark.old
def test_files_and_folders(volume: Volume) -> None:
    made = volume.make_dir("/a/b", uid=5, gid=6, mode=0o2750, force=True)
    assert (made.name, made.type.value, made.uid, made.gid, made.mode) == ("b", "directory", 5, 6, 0o2750)
    wrote = volume.write_file("a/./b/../é f", b"\0\xff")
    assert (wrote.path, wrote.size, wrote.uid, wrote.mode) == ("/a/é f", 2, 1000, 0o666)
    assert volume.read_file("/a/é f", format="bytes") == b"\0\xff"
    changed = volume.update_metadata("/a/é f", gid=7, mode=0o400)
    assert (changed.uid, changed.gid, changed.mode) == (1000, 7, 0o400)
    volume.write_file("/a/c/empty", "", force=True)
    assert volume.read_file("/a/c/empty") == ""
    assert paths(volume) == ["/a"]
    assert paths(volume, depth=3) == ["/a", "/a/b", "/a/c", "/a/c/empty", "/a/é f"]

    large = os.urandom(1 << 20) * 24
    volume.write_file("/a/é f", io.BytesIO(large), force=True)
    assert b"".join(volume.read_file("/a/é f", format="stream")) == large
    refused: list[tuple[Callable[[], object], str]] = [
        (lambda: volume.write_file("/a/é f", large), "already exists"),
        (lambda: volume.write_file("/a", "x", force=True), "is a folder"),
        (lambda: volume.write_file("/x", "x", mode=0o100644), "mode"),
        (lambda: volume.write_file("/" + "n" * 256, "x"), "too long"),
        (lambda: volume.make_dir("/a"), "already exists"),
        (lambda: volume.read_file("/a"), "not a file"),
        (lambda: volume.list("/", depth=11), "depth"),
        (lambda: volume.remove("/"), "top folder"),
    ]
    for attempt, cause in refused:
        with pytest.raises(VolumeException, match=cause):
            attempt()
    with pytest.raises(NotFoundException):
        volume.write_file("/no/folder", "x")
    assert volume.get_info("/a/é f").size == len(large)

    volume.remove("/a")
    assert paths(volume) == []


def test_an_upload_that_is_cut_changes_nothing(volume: Volume) -> None:
    volume.write_file("/a", "whole")
    host, port = SERVER.split(":")
    with socket.create_connection((host, int(port))) as connection:
        head = f"PUT /volumecontent/{volume.volume_id}/file?path=/a&force=true HTTP/1.1\r\n"
        head += f"Host: {SERVER}\r\nAuthorization: Bearer {volume.token}\r\nContent-Length: 9\r\n\r\n"
        connection.sendall(head.encode() + b"half")
        connection.shutdown(socket.SHUT_WR)
        assert b" 201 " not in connection.recv(100)
    assert (paths(volume), volume.read_file("/a")) == (["/a"], "whole")


def test_the_async_client_may_ask_much_at_once(volume: Volume) -> None:
    async def write_and_read(names: list[str]) -> list[str]:
        same = await AsyncVolume.connect(volume.volume_id)
        await asyncio.gather(*(same.write_file(name, name, force=True) for name in names))
        return await asyncio.gather(*(same.read_file(name, format="text") for name in names))

    names = [f"/new/folder/{n}" for n in range(80)]
    assert asyncio.run(write_and_read(names)) == names


def test_another_user_has_no_way_to_it(volume: Volume, other_key: str) -> None:
    assert Volume.list(api_key=other_key) == []
    for method in ["GET", "DELETE"]:
        assert api(method, f"/volumes/{volume.volume_id}", key=other_key)[0] == 404
    with pytest.raises(SandboxException, match="not found"):
        Sandbox.create(volume_mounts={"/data": volume}, api_key=other_key)
    namesake = Volume.create(volume.name, api_key=other_key)
    assert Volume.destroy(namesake.volume_id, api_key=other_key)
    assert volume.exists("/")


def test_bad_mounts_are_refused(volume: Volume) -> None:
    before = {each.sandbox_id for each in Sandbox.list().next_items()}
    refused: list[tuple[dict[str, Volume | str], str]] = [
        ({"/mnt/a": "no-such-volume"}, "not found"),
        ({"mnt": volume}, "not absolute"),
        ({"/mnt/../proc": volume}, "holds"),
        ({"/": volume}, "system needs"),
        ({"/opt": volume}, "system needs"),
        ({"/mnt/a": volume, "/mnt/a/b": volume}, "overlaps"),
        ({f"/mnt/{n}": volume for n in range(17)}, "up to 16"),
        ({"/etc/passwd": volume}, "not a folder"),
        ({"/var/run": volume}, "system needs"),
    ]
    for mounts, cause in refused:
        with pytest.raises(SandboxException, match=cause):
            Sandbox.create(volume_mounts=mounts)
    assert {each.sandbox_id for each in Sandbox.list().next_items()} <= before


FILESYSTEM = """
import fcntl, mmap, os, sqlite3, tempfile
os.makedirs("d/e"); os.symlink("d/e", "link"); os.mkdir("many")
with open("link/f", "w+b") as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    file.truncate(8192)
    with mmap.mmap(file.fileno(), 0) as mapped:
        mapped[4096:4100] = b"mmap"
    os.fsync(file.fileno())
os.link("d/e/f", "hard"); os.rename("d", "moved"); os.utime("hard", ns=(1, 1_500_000_000_250_000_000))
assert os.stat("moved/e/f").st_nlink == 2 and os.path.samefile("hard", "moved/e/f")
with tempfile.TemporaryFile(dir=".", buffering=0) as file:
    file.write(b"nameless"); file.seek(0)
    assert file.read() == b"nameless"
names = sorted(f"{n:0200}" for n in range(60))
for name in names:
    open(f"many/{name}", "x").close()
assert sorted(os.listdir("many")) == names
database = sqlite3.connect("db")
database.executescript("pragma journal_mode = wal; create table t (x); insert into t values (7)")
assert database.execute("select x from t").fetchall() == [(7,)]
database.close()
"""


@pytest.mark.vm
def test_a_mount_is_a_real_filesystem(volume: Volume, fresh: Fresh) -> None:
    volume.write_file("/check.py", FILESYSTEM)
    volume.write_file("/secret", "root's", uid=0, gid=0, mode=0o600)
    sandbox = fresh(volume_mounts={"/mnt/deep/data": volume})
    assert sandbox.get_info().volume_mounts == [{"name": volume.name, "path": "/mnt/deep/data"}]
    digest = sh(sandbox, """
        cd /mnt/deep/data
        python3 check.py
        rm -r many db
        if cat secret; then exit 1; fi
        cp /bin/true program; ./program
        git init -q repo; cp check.py repo; git -C repo add .
        git -C repo -c user.name=a -c user.email=a@example.com commit -qm first
        git -C repo fsck >&2
        ln -s /etc/passwd outward; ln -s /secret inward
        head -c 3000000 /dev/urandom | tee large | sha256sum
    """)
    assert hashlib.sha256(volume.read_file("/large", format="bytes")).hexdigest() == digest.split()[0]
    hard = volume.get_info("/hard")
    assert (hard.uid, hard.gid, hard.mode, hard.mtime.timestamp()) == (1000, 1000, 0o644, 1_500_000_000.25)
    assert volume.read_file("/hard", format="bytes")[4096:4100] == b"mmap"
    assert sh(sandbox, "cd /mnt/deep/data; chown 7:8 large; cat secret", user="root") == "root's"
    assert (volume.get_info("/large").uid, volume.get_info("/large").gid) == (7, 8)

    # For the API, a link's path starts at the volume's top.
    assert (volume.get_info("/outward").target, volume.read_file("/inward")) == ("/etc/passwd", "root's")
    with pytest.raises(NotFoundException):
        volume.read_file("/outward")
    for text in ["short", "rather longer", "the same size"]:
        volume.write_file("/note", text, force=True)
        assert sandbox.files.read("/mnt/deep/data/note") == text


@pytest.mark.vm
def test_mounts_last_and_are_shared(volume: Volume, fresh: Fresh, backend: str) -> None:
    first = fresh(volume_mounts={"/data": volume.name})
    count = "exec 3>>log; until [ -e stop ]; do echo $((n += 1)) >&3; mkdir d; rmdir d; done; echo $n"
    writer = first.commands.run(f"set -e; cd /data; {count}", background=True, timeout=0)
    sh(first, "until [ -s /data/log ]; do sleep 0.05; done")
    first.pause()
    volume.write_file("/meanwhile", "paused")
    first.connect()
    again = first.commands.connect(writer.pid, timeout=0)
    assert sh(first, "cat /data/meanwhile; touch /data/stop") == "paused"
    last = int(again.wait().stdout)
    assert volume.read_file("/log").split() == [str(n + 1) for n in range(last)]

    [second] = first.fork()
    assert isinstance(second, Sandbox)
    try:
        # gVisor finds a file's end by itself, so there the two take turns.
        step = "echo $n >> both"
        if backend == "gvisor":
            step = f"until mkdir lock; do :; done; {step}; rmdir lock"
        append = f"cd /data; for n in $(seq 20); do {step}; done"
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda sandbox: sh(sandbox, append), [first, second]))
        assert sh(second, "wc -l < /data/both") == "40"
        first.kill()
        assert sh(second, "cat /data/meanwhile") == "paused"

        Volume.destroy(volume.volume_id)
        for _ in range(2):
            with pytest.raises(CommandExitException):
                sh(second, "echo lost > /data/late")
            second.pause()
            second.connect()
    finally:
        second.kill()


def test_a_reboot_mounts_again_what_it_can(volume: Volume, fresh: Fresh) -> None:
    sandbox = fresh(volume_mounts={"/blocked/data": volume, "/home/user/data": volume})
    sh(sandbox, "echo kept > /blocked/data/a; mv /blocked /moved; touch /blocked", user="root")
    sandbox.pause(keep_memory=False)
    assert sh(sandbox.connect(), "cat data/a") == "kept"


def test_a_snapshot_does_not_pass_its_volumes_on(volume: Volume, fresh: Fresh) -> None:
    volume.write_file("/a", "private")
    snapshot = fresh(volume_mounts={"/data": volume}).create_snapshot().snapshot_id
    try:
        look = "touch /data/own; ls /data; cat /run/volumes/0/a || :"
        assert sh(fresh(snapshot), look, user="root") == "own"
        assert sh(fresh(snapshot, volume_mounts={"/data": volume}), "cat /data/*") == "private"
    finally:
        Sandbox.delete_snapshot(snapshot)
