"""Starts ipykernel, with the formats that the SDK knows."""

import os
import sys

from ipykernel.kernelapp import IPKernelApp

from roost_kernel import formats

# The server's modules must not hide the user's.
del sys.path[0]

# The kernel copies there all that its children print, which would fill the log.
with open(os.devnull, "w") as nowhere:
    os.dup2(nowhere.fileno(), 2)

app = IPKernelApp.instance()
# The history is a database, which all copies of a template would carry.
app.initialize([*sys.argv[1:], "--HistoryManager.enabled=False"])
formats.install(app.shell)
app.start()
