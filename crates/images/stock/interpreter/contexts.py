"""Contexts. Each is a kernel that runs one piece of code at a time, and is replaced if it dies."""

import asyncio
import json
import os
import socket
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from jupyter_kernels import Installed, Python, installed
from kernel import STARTED, Changes, Died, Event, Kernel, Refusal, failure
from piped_kernels import Bash, JavaScript, TypeScript

MAX_CONTEXTS = 100
HOME = "/home/user"
# The guest program writes it whenever a copy of the template is claimed.
ENVIRONMENT = Path("/run/roost/environment.json")
INTERRUPT_AGAIN = 5

OWN: dict[str, Callable[[], Kernel]] = {
    "python": Python,
    "javascript": JavaScript,
    "typescript": TypeScript,
    "bash": Bash,
}
ALIASES = {"": "python", "js": "javascript", "ts": "typescript"}

Send = Callable[[Event], Awaitable[None]]


def environment() -> dict[str, str]:
    # The kernels are root's, and must find what `pip install` has put in the user's home.
    own = {"PYTHONUSERBASE": f"{HOME}/.local", "NODE_PATH": "/usr/local/lib/node_modules"}
    sandbox: dict[str, str] = json.loads(ENVIRONMENT.read_bytes())
    return own | dict(os.environ) | sandbox


class Context:
    def __init__(self, language: str, cwd: str) -> None:
        if language not in OWN and language not in installed():
            known = ", ".join(sorted({*OWN, *installed()}))
            raise Refusal(400, f"there is no kernel for {language}: use {known}, or install a Jupyter kernel")
        self.id, self.language, self.cwd = str(uuid.uuid4()), language, cwd
        self._kernel: Kernel | None = None
        self._turn = asyncio.Lock()
        self._is_removed = False
        # What the kernel was last told.
        self._env: dict[str, str] = {}
        self._host = ""

    async def warm_up(self) -> None:
        async with self._turn:
            await self._running()

    async def execute(self, code: str, env: dict[str, str], send: Send) -> None:
        """If the caller is cancelled, code that waits never runs, and code that runs is interrupted."""
        has_left, has_started = False, False

        async def report(event: Event) -> None:
            nonlocal has_started
            has_started |= event["type"] == STARTED
            if not has_left:
                with suppress(ConnectionError):
                    await send(event)

        async with self._turn:
            work = asyncio.create_task(self._execute(code, env, report))
            try:
                await asyncio.shield(work)
            finally:
                has_left = True
                while not work.done():
                    # A kernel ignores an interrupt that comes before the code.
                    if has_started and self._kernel:
                        await self._kernel.interrupt()
                    await asyncio.wait([work], timeout=INTERRUPT_AGAIN if has_started else 0.05)

    async def restart(self) -> None:
        await self._stop()
        await self.warm_up()

    async def remove(self) -> None:
        self._is_removed = True
        await asyncio.shield(self._stop())

    async def _stop(self) -> None:
        # Running code holds the turn, and may never end by itself.
        if self._kernel:
            await self._kernel.kill()
        async with self._turn:
            await self._discard()

    async def _discard(self) -> None:
        kernel, self._kernel = self._kernel, None
        if kernel:
            await kernel.kill()
            kernel.close()

    async def _running(self) -> Kernel:
        if self._kernel and await self._kernel.is_alive():
            return self._kernel
        await self._discard()
        if self._is_removed:
            raise Refusal(404, f"the context {self.id} was removed")
        kernel = OWN[self.language]() if self.language in OWN else Installed(self.language)
        self._kernel, self._env, self._host = kernel, environment(), socket.gethostname()
        try:
            await kernel.start(self.cwd, self._env)
        except BaseException as error:
            await self._discard()
            if isinstance(error, Exception):
                raise Refusal(500, f"the kernel for {self.language} did not start: {error}") from error
            raise
        return kernel

    async def _execute(self, code: str, env: dict[str, str], report: Send) -> None:
        try:
            kernel, lasting = await self._running(), environment()
            await self._prepare(kernel, lasting | env)
            async for event in kernel.run(code, silent=False):
                await report(event)
            await self._prepare(kernel, lasting)
        except Died:
            why = "the kernel exited, ran out of memory or was restarted, and its variables are lost"
            await report(failure("KernelDied", why))
        except Refusal as refusal:
            await report(failure("KernelError", str(refusal)))

    async def _prepare(self, kernel: Kernel, env: dict[str, str]) -> None:
        changes: Changes = {
            name: env.get(name) for name in {*env, *self._env} if env.get(name) != self._env.get(name)
        }
        # Each copy of a computer has a new name.
        host = socket.gethostname()
        steps = [kernel.assign(changes) if changes else "", kernel.reseed if host != self._host else ""]
        if any(steps):
            async for _ in kernel.run("\n".join(steps), silent=True):
                pass
        self._env, self._host = env, host


def canonical(language: str) -> str:
    language = language.strip().lower()
    return ALIASES.get(language, language)


class Contexts:
    def __init__(self) -> None:
        self.all: dict[str, Context] = {}
        self._defaults: dict[str, str] = {}
        self._creating = asyncio.Lock()

    def find(self, named: str) -> Context:
        if named not in self.all:
            raise Refusal(404, f"there is no context {named}")
        return self.all[named]

    def default(self, language: str) -> Context:
        language = canonical(language)
        if self._defaults.get(language) not in self.all:
            context = Context(language, HOME)
            self.all[context.id], self._defaults[language] = context, context.id
        return self.all[self._defaults[language]]

    async def create(self, language: str, cwd: str) -> Context:
        context = Context(canonical(language), os.path.join(HOME, cwd) if cwd else HOME)
        if not os.path.isdir(context.cwd):
            raise Refusal(400, f"{context.cwd} is not a directory")
        async with self._creating:
            # This route takes no token.
            if len(self.all) >= MAX_CONTEXTS:
                raise Refusal(429, f"there may be {MAX_CONTEXTS} contexts; remove one")
            await context.warm_up()
            self.all[context.id] = context
        return context

    async def remove(self, named: str) -> None:
        await self.all.pop(self.find(named).id).remove()
