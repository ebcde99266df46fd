"""What the tests do without an SDK."""

import http.client
import json
import os
import time
from urllib.parse import urlsplit

PATIENCE = int(os.environ.get("ROOST_TEST_PATIENCE", 900))
SERVER = urlsplit(os.environ["E2B_API_URL"]).netloc


def eventually(attempt):
    """Polls until `attempt` gives something."""
    deadline = time.monotonic() + PATIENCE
    while not (found := attempt()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


def request(method, path, body=None, headers=None):
    """The response, with its body as `text`."""
    connection = http.client.HTTPConnection(SERVER, timeout=PATIENCE)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def api(method, path, body=None, key=None, **headers):
    """The status and JSON of a call to the control plane."""
    headers = {"X-API-Key": key or os.environ["E2B_API_KEY"], **headers}
    response = request(method, path, None if body is None else json.dumps(body), headers)
    return response.status, json.loads(response.text or "null")


def visit(sandbox, port, path="/", headers=None):
    """Asks a port by its name, as a client does whose DNS leads that to the server."""
    return request("GET", path, headers={"Host": sandbox.get_host(port), **(headers or {})})
