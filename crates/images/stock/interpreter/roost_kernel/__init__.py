"""What runs inside the Python kernel. It imports no library before the user does, who may yet upgrade it."""

import os
import sys


def assign(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def reseed() -> None:
    for name in ("random", "numpy.random"):
        if module := sys.modules.get(name):
            module.seed()
    if ssl := sys.modules.get("ssl"):
        ssl.RAND_add(os.urandom(32), 32)
