"""What a sandbox reaches, and what reaches its ports."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from e2b import ALL_TRAFFIC, Secret

from support import SERVER, api, eventually, request, visit

SECRET = "made-up-4c1d9e77"
HOSTS = ["one.test", "two.test", "a.wild.test", "exact.wild.test", "api.openai.com"]
ECHO = """
const answer = (request, response) => {
  response.setHeader('access-control-allow-origin', '*');
  response.setHeader('set-cookie', 'a=b; Domain=localhost');
  response.end(JSON.stringify(request.headers));
};
const pem = require('fs').readFileSync('pem');
require('https').createServer({ key: pem, cert: pem }, answer).listen(8443);
require('http').createServer(answer).listen(8001, '0.0.0.0');
require('http').createServer(answer).listen(8000, '127.0.0.1').on('upgrade', (_, socket) => {
  socket.write('HTTP/1.1 101 Go\\r\\nConnection: upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n');
  socket.pipe(socket);
});
"""


@pytest.fixture(scope="module")
def site(roost):
    """Plays each of the hosts, and gives the headers of the requests that came."""
    heard = []

    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append({name.lower(): value for name, value in self.headers.items()})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(heard[-1]).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for host in HOSTS:
        roost("route", "set", host, f"http://127.0.0.1:{server.server_port}")
    yield heard
    server.shutdown()


def reached(sandbox, *hosts):
    script = f"for host in {' '.join(hosts)}; do curl -so /dev/null https://$host && echo $host; done; :"
    return sandbox.commands.run(script).stdout.split()


def serve(sandbox):
    sandbox.files.write("echo.js", ECHO)
    key = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout pem -out pem"
    sandbox.commands.run(f"{key} && node echo.js", background=True, timeout=0)


@pytest.mark.vm
@pytest.mark.old
def test_rules_decide_what_it_reaches_and_change_at_once(sandbox, site, roost):
    assert reached(sandbox, "one.test", "two.test") == ["one.test", "two.test"]
    sandbox.update_network({"deny_out": [ALL_TRAFFIC], "allow_out": ["one.test", "*.wild.test"]})
    assert reached(sandbox, "one.test", "two.test", "a.wild.test") == ["one.test", "a.wild.test"]
    assert sandbox.get_info().network["allow_out"] == ["one.test", "*.wild.test"]
    assert roost("--json", "requests") == "[]"
    sandbox.update_network({})
    assert reached(sandbox, "two.test") == ["two.test"]


def test_without_the_internet_it_reaches_nothing(fresh, site):
    assert reached(fresh(allow_internet_access=False), "one.test", "api.openai.com") == []


def test_its_own_model_key_passes_and_the_owner_s_is_out_of_reach(sandbox, site):
    token = "$(sudo cat /run/roost/token)"
    sandbox.commands.run(f'curl -f https://api.openai.com/v1/models -H "Authorization: Bearer {token}"')
    assert site[-1]["authorization"].startswith("Bearer roost-boot-")


@pytest.mark.vm
@pytest.mark.old
def test_a_secret_goes_into_a_header_and_never_comes_back(sandbox, site):
    def headers(host):
        answer = sandbox.commands.run(f"curl -sS https://{host}").stdout
        assert SECRET not in answer
        return {name: value for name, value in site[-1].items() if name.startswith("x-")}

    made = Secret.create("Api-Key", SECRET, metadata={"for": "tests"})
    rules = {"*.wild.test": {"X-Wild": "1"}, "exact.wild.test": {"X-Key": f"Key {Secret.fill('api-key')}"}}
    sandbox.update_network({"rules": {host: [{"transform": {"headers": h}}] for host, h in rules.items()}})
    assert (headers("a.wild.test"), headers("exact.wild.test")) == (
        {"x-wild": "1"},
        {"x-key": f"Key {SECRET}"},
    )
    assert Secret.update("api-key", SECRET + "2").version == 2
    assert headers("exact.wild.test") == {"x-key": f"Key {SECRET}2"}
    assert [(info.name, info.metadata) for info in Secret.list().next_items()] == [
        ("api-key", {"for": "tests"})
    ]
    assert SECRET not in str([api("GET", "/secrets"), api("GET", f"/sandboxes/{sandbox.sandbox_id}")])
    assert Secret.destroy(made.secret_id) and not Secret.exists("api-key")
    assert headers("exact.wild.test") == {}
    sandbox.update_network({})


@pytest.mark.vm
@pytest.mark.old
def test_a_port_is_reached_by_name_or_header_and_traffic_resumes_it(fresh):
    sandbox = fresh(lifecycle={"on_timeout": "pause", "auto_resume": True})
    closed = visit(sandbox, 8000)
    assert closed.status == 502 and "port is not open" in closed.text
    serve(sandbox)
    eventually(lambda: visit(sandbox, 8000).status == 200)
    sandbox.pause()
    page = visit(sandbox, 8000, headers={"Cookie": "own=1; roost-device-1=2"})
    assert (json.loads(page.text)["host"], json.loads(page.text)["cookie"]) == (
        sandbox.get_host(8000),
        "own=1",
    )
    assert (page.headers["access-control-allow-origin"], page.headers["set-cookie"]) == ("*", "a=b")

    by_header = request(
        "GET", "/", headers={"E2b-Sandbox-Id": sandbox.sandbox_id, "E2b-Sandbox-Port": "8000"}
    )
    assert by_header.status == 200 and "sandbox" in by_header.headers["content-security-policy"]
    assert visit(sandbox, 49999, "/execute").status == visit(sandbox, 49983, "/files?path=pem").status == 401

    host, port = SERVER.split(":")
    with socket.create_connection((host, int(port))) as client, client.makefile("rwb", 0) as wire:
        upgrade = "Connection: upgrade\r\nUpgrade: websocket"
        wire.write(f"GET / HTTP/1.1\r\nHost: {sandbox.get_host(8000)}\r\n{upgrade}\r\n\r\n".encode())
        assert b" 101 " in list(iter(wire.readline, b"\r\n"))[0]
        wire.write(b"both ways\n")
        assert wire.readline() == b"both ways\n"
        sandbox.kill()
        assert wire.readline() == b""
    assert "was not found" in visit(sandbox, 8000).text


def test_ports_can_be_private_masked_and_in_tls(fresh):
    wish = {"allow_public_traffic": False, "mask_request_host": "inside:${PORT}", "https_ports": [8443]}
    sandbox = fresh(network={**wish, "expose_localhost_ports": False})
    serve(sandbox)
    token = {"E2B-Traffic-Access-Token": sandbox.traffic_access_token}
    eventually(lambda: visit(sandbox, 8001, headers=token).status == 200)
    assert visit(sandbox, 8001).status == 403 and visit(sandbox, 8000, headers=token).status == 502
    by_name = {"Host": sandbox.get_host(8001), **token}
    assert {request("POST", "/", "more than a guest keeps open", by_name).status for _ in range(300)} == {200}
    heard = json.loads(visit(sandbox, 8443, headers=token).text)
    assert heard["host"] == "inside:8443" and sandbox.traffic_access_token not in str(heard)
