"""What every language's kernel does, and the events that it reports in the SDK's own shapes."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent

Event = dict[str, Any]
# None removes a variable.
Changes = dict[str, str | None]

STARTED = "number_of_executions"


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Died(Exception):
    """The kernel's process has ended."""


class Kernel(ABC):
    # Code that makes a copy of the process draw random numbers of its own.
    reseed = ""

    @abstractmethod
    async def start(self, cwd: str, env: dict[str, str]) -> None: ...

    @abstractmethod
    async def is_alive(self) -> bool: ...

    @abstractmethod
    def run(self, code: str, silent: bool) -> AsyncIterator[Event]:
        """Begins with STARTED. Silent code is not counted, and need not report anything."""

    @abstractmethod
    def assign(self, changes: Changes) -> str:
        """Code that changes the environment."""

    @abstractmethod
    async def interrupt(self) -> None: ...

    @abstractmethod
    async def kill(self) -> None:
        """Ends the process and its children. Code that is running then raises Died."""

    @abstractmethod
    def close(self) -> None:
        """Frees the connection, once nothing runs."""


def started(count: int) -> Event:
    return {"type": STARTED, "execution_count": count}


def output(stream: str, text: str) -> Event:
    return {"type": stream, "text": text, "timestamp": time.time_ns()}


def failure(name: str, value: str, traceback: str = "") -> Event:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}
