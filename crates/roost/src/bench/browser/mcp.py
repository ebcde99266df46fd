"""Times one round through roost's MCP server, from an agent's computer. Prints microseconds and bytes."""

import json
import re
import time
from http.client import HTTPConnection
from pathlib import Path

DOOR = HTTPConnection("roost.internal")
HEADERS = {
    "authorization": f"Bearer {Path('/run/roost/token').read_text().strip()}",
    "accept": "application/json, text/event-stream",
    "content-type": "application/json",
}


def call(action: str, **arguments: str) -> str:
    params = {"name": f"cloud_browser_{action}", "arguments": arguments}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    DOOR.request("POST", "/mcp", json.dumps(request).encode(), HEADERS)
    result = json.loads(re.findall(rb"^data: ?(\{.*)", DOOR.getresponse().read(), re.M)[-1])["result"]
    text: str = result["content"][0]["text"]
    if result.get("isError"):
        raise RuntimeError(text)
    return text


def main() -> None:
    button = re.compile(r'button "Add" \[(\w+)\]')
    # The peer's client is connected before its clock starts, too.
    DOOR.connect()
    started = time.perf_counter()
    seen = call("snapshot")
    call("click", ref=button.findall(seen)[0])
    took = time.perf_counter() - started
    if call("snapshot") == seen:
        raise RuntimeError("the click changed nothing")
    print(round(took * 1e6), len(seen.encode()))


main()
