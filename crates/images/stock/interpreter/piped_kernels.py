"""Kernels that are small programs of roost's own, for languages that Debian has no Jupyter kernel for.

Each reads code, ended by NUL, from a socket. It answers there with events as lines of JSON, and last with
an empty line. Its output goes to plain pipes, so that of its children is caught too.
"""

import asyncio
import codecs
import json
import os
import shlex
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from subprocess import DEVNULL

from kernel import HERE, Changes, Died, Event, Kernel, output, started

# More than a pipe holds.
CHUNK = 1 << 20


def read(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, CHUNK)
    except BlockingIOError:
        return None


async def readable(descriptors: list[int], timeout: float) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    for descriptor in descriptors:
        loop.add_reader(descriptor, ready.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(ready.wait(), timeout)
    finally:
        for descriptor in descriptors:
            loop.remove_reader(descriptor)


class Piped(Kernel):
    argv: tuple[str, ...]

    def __init__(self) -> None:
        self._socket, self._far = socket.socketpair()
        # The writing ends stay open here too, so that a pipe never reads as ended.
        self._pipes = {stream: os.pipe() for stream in ("stdout", "stderr")}
        self._decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in self._pipes}
        self._watched = [self._socket.fileno(), *(near for near, _ in self._pipes.values())]
        for descriptor in self._watched:
            os.set_blocking(descriptor, False)
        self._socket.setblocking(False)
        self._process: asyncio.subprocess.Process | None = None
        self._count = 0

    async def start(self, cwd: str, env: dict[str, str]) -> None:
        with self._far as far:
            self._process = await asyncio.create_subprocess_exec(
                *self.argv,
                str(far.fileno()),
                cwd=cwd,
                env=env,
                stdin=DEVNULL,
                stdout=self._pipes["stdout"][1],
                stderr=self._pipes["stderr"][1],
                pass_fds=[far.fileno()],
                start_new_session=True,
            )
        # Until it answers, an interrupt would end it.
        said = ""
        try:
            async for event in self.run("", silent=True):
                said += event.get("text", "")
        except Died:
            raise Died(said) from None

    async def is_alive(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def run(self, code: str, silent: bool) -> AsyncIterator[Event]:
        with suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self._socket, code.encode() + b"\0")
        self._count += not silent
        yield started(self._count)
        answer = bytearray()
        while answer != b"\n" and not answer.endswith(b"\n\n"):
            await readable(self._watched, timeout=0.5)
            # In this order, all that was printed before the answer or the end is sent before it.
            was_alive = await self.is_alive()
            try:
                more = read(self._socket.fileno())
            except ConnectionError:
                more = b""
            for stream, (near, _) in self._pipes.items():
                if text := self._decoders[stream].decode(read(near) or b""):
                    yield output(stream, text)
            if more == b"" or (more is None and not was_alive):
                raise Died
            answer += more or b""
        for line in answer.split(b"\n")[:-2]:
            yield json.loads(line)

    def _signal(self, number: int) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    async def interrupt(self) -> None:
        self._signal(signal.SIGINT)

    async def kill(self) -> None:
        self._signal(signal.SIGKILL)
        if self._process:
            await self._process.wait()

    def close(self) -> None:
        self._socket.close()
        for ends in self._pipes.values():
            for end in ends:
                os.close(end)


class JavaScript(Piped):
    argv = ("/usr/bin/node", "--disable-warning=ExperimentalWarning", str(HERE / "node_kernel.js"), "js")
    # Node has no way to reseed its own.
    reseed = """{
        const { openSync, readSync } = process.mainModule.require('fs');
        const source = openSync('/dev/urandom'), words = new Uint32Array(4096);
        let left = 0;
        Math.random = () => {
            left ||= readSync(source, words) / 4;
            return ((words[--left] >>> 11) * 2 ** 32 + words[--left]) / 2 ** 53;
        };
    }"""

    def assign(self, changes: Changes) -> str:
        return "".join(
            f"delete process.env[{json.dumps(name)}];" if value is None
            else f"process.env[{json.dumps(name)}] = {json.dumps(value)};"
            for name, value in changes.items()
        )


class TypeScript(JavaScript):
    argv = (*JavaScript.argv[:-1], "ts")


class Bash(Piped):
    argv = ("/bin/bash", str(HERE / "bash_kernel.sh"))
    reseed = "RANDOM=$SRANDOM"

    def assign(self, changes: Changes) -> str:
        return "\n".join(
            shlex.join(["unset", "--", name] if value is None else ["export", "--", f"{name}={value}"])
            for name, value in changes.items()
        )
