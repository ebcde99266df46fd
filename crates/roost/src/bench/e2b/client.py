"""Times E2B's SDK. Each line of input names a task, and is answered with the seconds that it took."""

import io
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from e2b import Sandbox
from e2b.sandbox.filesystem.filesystem import WriteEntry

GIB = 1 << 30
PATIENCE = 3600
DRAWN = "xdotool search --onlyvisible --class"


class Ones(io.RawIOBase):
    """A file of 1 GiB that takes no memory."""

    left = GIB

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        length = min(self.left, size if size > 0 else GIB)
        self.left -= length
        return b"\1" * length


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def first_output(sandbox: Sandbox) -> float:
    """Gives the time at which it came."""
    times = []
    sandbox.commands.run("/bin/echo hello", on_stdout=lambda _: times.append(time.perf_counter()))
    return times[0]


def create(count: int) -> float:
    def one(_: int) -> tuple[Sandbox, float]:
        sandbox = Sandbox.create()
        return sandbox, first_output(sandbox)

    with ThreadPoolExecutor(count) as threads:
        started = time.perf_counter()
        made = list(threads.map(one, range(count)))
    for sandbox, _ in made:
        sandbox.kill()
    return max(ended for _, ended in made) - started


@contextmanager
def desktop() -> Iterator[tuple[Sandbox, Callable[[], object], float]]:
    from e2b_desktop import Sandbox as Desktop

    started = time.perf_counter()
    with Desktop.create(request_timeout=PATIENCE) as made:
        made.screenshot()
        yield made, made.screenshot, time.perf_counter() - started


def desktop_restored() -> float:
    with desktop() as (_, _, took):
        return took


def desktop_cold() -> float:
    with desktop() as (made, screenshot, _):
        made.pause(keep_memory=False)
        wait = f"until {DRAWN} xfdesktop && {DRAWN} xfce4-panel; do sleep 0.1; done"
        return seconds(lambda: (made.connect(), made.commands.run(wait, timeout=PATIENCE), screenshot()))


def main() -> None:
    kept = Sandbox.create(timeout=24 * PATIENCE)
    files = kept.files
    small = [WriteEntry(path=f"small/{n // 100}/{n}.txt", data=f"{n:1024}") for n in range(10_000)]

    def command() -> float:
        started = time.perf_counter()
        return first_output(kept) - started

    def upload() -> float:
        files.remove("large")
        return seconds(lambda: files.write("large", Ones(), use_octet_stream=True, request_timeout=PATIENCE))

    def download() -> float:
        if not files.exists("large"):
            upload()
        started = time.perf_counter()
        if sum(map(len, files.read("large", format="stream", request_timeout=PATIENCE))) != GIB:
            raise EOFError("the download was cut short")
        return time.perf_counter() - started

    def many() -> float:
        files.remove("small")
        return seconds(lambda: files.write_files(small, request_timeout=PATIENCE))

    def one_by_one() -> float:
        return seconds(lambda: [(files.write("one", "text"), files.read("one")) for _ in range(50)]) / 100

    tasks: dict[str, Callable[[], float]] = {
        "e2b-create": lambda: create(1),
        "e2b-create-burst": lambda: create(20),
        "e2b-exec": command,
        "e2b-files": upload,
        "e2b-files-down": download,
        "e2b-files-small": many,
        "e2b-files-call": one_by_one,
        "desktop": desktop_restored,
        "desktop-cold": desktop_cold,
    }
    for line in sys.stdin:
        print(tasks[line.strip()](), flush=True)
    kept.kill()


main()
