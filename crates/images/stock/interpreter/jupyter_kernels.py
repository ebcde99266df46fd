"""Kernels that speak Jupyter's protocol: Python's, and any that the user installs."""

import re
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from queue import Empty
from subprocess import DEVNULL
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from kernel import HERE, Changes, Died, Event, Kernel, Refusal, failure, output, started

START_WITHIN = 300
COLOURS = re.compile(r"\x1b\[[0-9;]*m")
FORMATS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/json": "json",
    "application/javascript": "javascript",
    "e2b/data": "data",
    "e2b/chart": "chart",
}


def installed() -> dict[str, str]:
    """Each language's kernel, by its name."""
    found = KernelSpecManager().get_all_specs()
    return {about["spec"]["language"].lower(): name for name, about in found.items()}


def result(bundle: dict[str, Any], is_main: bool) -> Event:
    event: Event = {FORMATS[kind]: value for kind, value in bundle.items() if kind in FORMATS}
    # The SDKs' users expect a string without the quotes of its repr.
    if quoted := re.fullmatch(r"""(['"])(.*)\1""", str(event.get("text")), re.DOTALL):
        event["text"] = quoted[2]
    if extra := {kind: value for kind, value in bundle.items() if kind not in FORMATS}:
        event["extra"] = extra
    return event | {"type": "result", "is_main_result": is_main}


def translate(kind: str, content: dict[str, Any]) -> Event | None:
    match kind:
        case "execute_input":
            return started(content["execution_count"])
        case "stream":
            return output(content["name"], content["text"])
        case "execute_result" | "display_data":
            return result(content["data"], is_main=kind == "execute_result")
        case "error":
            traceback = COLOURS.sub("", "\n".join(content["traceback"]))
            return failure(content["ename"], content["evalue"], traceback)
    return None


class Jupyter(Kernel):
    def __init__(self, name: str, **options: str) -> None:
        path = f"/run/interpreter/{uuid.uuid4().hex}"
        if options.get("transport") == "ipc":
            options["ip"] = path
        self._manager = AsyncKernelManager(kernel_name=name, connection_file=f"{path}.json", **options)
        self._client: Any = None

    async def start(self, cwd: str, env: dict[str, str]) -> None:
        await self._manager.start_kernel(cwd=cwd, env=env, stdout=DEVNULL)
        self._client = self._manager.client()
        # At its limit, ZeroMQ would drop output that a slow client has not yet taken.
        self._client.context.rcvhwm = 0
        self._client.start_channels(stdin=False, hb=False, control=False)
        await self._client.wait_for_ready(START_WITHIN)

    async def is_alive(self) -> bool:
        return bool(await self._manager.is_alive())

    async def run(self, code: str, silent: bool) -> AsyncIterator[Event]:
        request = self._client.execute(code, silent=silent, allow_stdin=False, stop_on_error=False)
        while True:
            try:
                message = await self._client.get_iopub_msg(timeout=0.5)
            except Empty:
                if await self.is_alive():
                    continue
                raise Died from None
            if message["parent_header"].get("msg_id") != request:
                continue
            if message["content"].get("execution_state") == "idle":
                break
            if event := translate(message["msg_type"], message["content"]):
                yield event
        # The replies add nothing, and would pile up.
        while await self._client.shell_channel.msg_ready():
            await self._client.get_shell_msg()

    async def interrupt(self) -> None:
        # It says so if the kernel has gone meanwhile.
        with suppress(RuntimeError):
            await self._manager.interrupt_kernel()

    async def kill(self) -> None:
        if self._manager.has_kernel:
            await self._manager.shutdown_kernel(now=True)

    def close(self) -> None:
        if self._client:
            self._client.stop_channels()


class Python(Jupyter):
    reseed = "__import__('roost_kernel').reseed()"

    def __init__(self) -> None:
        # Unlike ports, socket files cannot be reached from outside the computer.
        super().__init__("python3", transport="ipc")
        spec: Any = self._manager.kernel_spec
        spec.argv = ["/usr/bin/python3", str(HERE / "launch_python.py"), "-f", "{connection_file}"]

    def assign(self, changes: Changes) -> str:
        return f"__import__('roost_kernel').assign({changes!r})"


class Installed(Jupyter):
    def __init__(self, language: str) -> None:
        super().__init__(installed()[language])

    def assign(self, changes: Changes) -> str:
        raise Refusal(400, "this kernel takes variables only as it starts: set them on the sandbox")
