"""The image desktop, through e2b-desktop."""

import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from e2b import ALL_TRAFFIC
from e2b_desktop import Sandbox

from support import PATIENCE, SERVER, eventually, visit

# The browser calls its maker's hosts by itself.
CLOSED = {"deny_out": [ALL_TRAFFIC], "allow_out": ["page.test"]}
PAGE = b"<title>ready</title><input autofocus oninput='document.title = value'>"


@pytest.fixture(scope="module")
def desktop():
    made = Sandbox.create(timeout=3600, request_timeout=PATIENCE, envs={"WHOSE": "mine"}, network=CLOSED)
    yield made
    made.kill()


def sh(desktop, script):
    return desktop.commands.run(script, timeout=PATIENCE).stdout.strip()


def size_of(png):
    assert png.startswith(b"\x89PNG")
    return struct.unpack(">II", png[16:24])


def await_title(desktop, text):
    eventually(lambda: text in sh(desktop, "xdotool sleep 0.5 getactivewindow getwindowname || true"))


def test_it_was_up_before_it_was_made(desktop, fresh):
    other = fresh(kind=Sandbox, resolution=(1442, 900), dpi=120, display=":2", network=CLOSED)
    assert size_of(other.screenshot()) == other.get_screen_size() == (1442, 900)
    assert other.get_cursor_position() == (721, 450)
    assert "120x120 dots" in sh(other, "xdpyinfo")
    assert size_of(desktop.screenshot()) == desktop.get_screen_size() == (1024, 768)
    assert desktop.get_cursor_position() == (512, 384)
    # Each start makes a new secret for the session.
    assert sh(other, "cksum /run/desktop/ICEauthority") == sh(desktop, "cksum /run/desktop/ICEauthority")


def test_systemd_runs_it_on_a_vm(desktop, backend):
    if backend == "gvisor":
        assert "systemd" not in sh(desktop, "ps -eo comm")
    else:
        assert sh(desktop, "systemctl is-active graphical.target desktop roost").split() == ["active"] * 3
        assert sh(desktop, "systemctl is-system-running") == "running"


def test_the_mouse_and_keyboard_reach_a_terminal_with_the_sandbox_s_variables(desktop):
    desktop.left_click(158, 16)
    await_title(desktop, "user@")
    desktop.write("echo $WHOSE >typed; exit", delay_in_ms=1)
    desktop.press("enter")
    eventually(lambda: sh(desktop, "cat typed || true") == "mine")


def test_the_stream_asks_for_its_password(desktop):
    desktop.stream.start(require_auth=True)
    url = urlsplit(desktop.stream.get_url())
    assert "noVNC" in visit(desktop, 6080, url.path).text
    host, port = SERVER.split(":")
    with socket.create_connection((host, int(port)), PATIENCE) as link, link.makefile("rb") as replies:
        link.sendall(
            f"GET /websockify HTTP/1.1\r\nHost: {url.netloc}\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
            f"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode()
        )
        assert b" 101 " in list(iter(replies.readline, b"\r\n"))[0]
        assert replies.read(14) == b"\x82\x0cRFB 003.008\n"
        link.sendall(b"\x82\x8c\0\0\0\0RFB 003.008\n")
        only_a_password = b"\x01\x02"
        assert replies.read(4)[2:] == only_a_password
    desktop.stream.stop()
    eventually(lambda: not sh(desktop, "netstat -tln | grep -E ':(5900|6080) ' || true"))


def test_the_screen_s_own_port_gives_a_visitor_nothing(desktop):
    assert visit(desktop, 5899).status == 502


def test_the_browser_opens_a_site_and_lasts_through_a_pause(desktop, roost):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            self.wfile.write(PAGE)

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        roost("route", "set", "page.test", f"http://127.0.0.1:{site.server_port}")
        desktop.launch("google-chrome", "https://page.test")
        await_title(desktop, "ready")
        site.shutdown()
    desktop.pause()
    assert "frozen" not in roost("show", desktop.sandbox_id)
    desktop.connect(timeout=3600)
    desktop.write("awake", delay_in_ms=1)
    await_title(desktop, "awake")
    assert desktop.get_current_window_id() in desktop.get_application_windows("chromium")
    sh(desktop, "pkill chromium")


@pytest.mark.soak
def test_files_open_and_the_desktop_comes_back(desktop):
    desktop.files.write("note.txt", "hello")
    desktop.open("note.txt")
    await_title(desktop, "note.txt")
    before = sh(desktop, "pgrep -x xfdesktop")
    sh(desktop, "pkill Xtigervnc")
    eventually(lambda: sh(desktop, "pgrep -x xfdesktop || true") not in ("", before))
    desktop.pause(keep_memory=False)
    desktop.connect(timeout=3600, request_timeout=PATIENCE)
    assert size_of(desktop.screenshot()) == (1024, 768)


@pytest.mark.soak
def test_another_xvfb_is_a_real_one(desktop):
    assert "640x480" in sh(desktop, "xvfb-run -a -s '-screen 0 640x480x24' xdpyinfo")
