"""OCI images made of this host's own programs, and a real registry on loopback that serves them."""

import base64
import gzip
import hashlib
import http.client
import io
import json
import platform
import re
import subprocess
import tarfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ARCHITECTURE = "arm64" if platform.machine() == "aarch64" else "amd64"
TYPE = "application/vnd.oci.image"
PASSWORD = "made-up-password"
ACCOUNTS = {"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "etc/group": "root:x:0:\n"}


class Layer:
    """A tar whose entries are taken at their word."""

    def __init__(self, files: dict[str, str] | None = None) -> None:
        self.bytes = io.BytesIO()
        self.tar = tarfile.open(fileobj=self.bytes, mode="w")
        for name, text in (files or {}).items():
            self.add(name, text.encode())

    def add(self, name: str, data: bytes = b"", **fields: Any) -> "Layer":
        entry = tarfile.TarInfo(name)
        for field, value in {"size": len(data), "mtime": 1_700_000_000, **fields}.items():
            setattr(entry, field, value)
        self.tar.addfile(entry, io.BytesIO(data))
        return self

    def folder(self, name: str, **fields: Any) -> "Layer":
        return self.add(name, **{"type": tarfile.DIRTYPE, "mode": 0o755, **fields})

    def link(self, name: str, target: str, kind: bytes = tarfile.SYMTYPE) -> "Layer":
        return self.add(name, type=kind, linkname=target)

    def program(self, name: str, path: str) -> "Layer":
        return self.add(name, Path(path).read_bytes(), mode=0o755)

    def finish(self) -> bytes:
        self.tar.close()
        return self.bytes.getvalue()


def busybox() -> Layer:
    """As Alpine is: one program under many names, and neither bash nor sudo."""
    layer = Layer(ACCOUNTS).folder("root").folder("tmp", mode=0o1777).program("bin/busybox", "/bin/busybox")
    for name in set(subprocess.check_output(["busybox", "--list"], text=True).split()) - {"busybox"}:
        layer.link(f"bin/{name}", "/bin/busybox")
    return layer


def debian() -> Layer:
    """As Ubuntu is: glibc, bash, a merged /usr, a profile that resets PATH, and a first user at 1000."""
    layer = Layer({
        "etc/passwd": ACCOUNTS["etc/passwd"] + "app:x:1000:1000::/home/app:/bin/bash\n",
        "etc/group": ACCOUNTS["etc/group"] + "sudo:x:27:\napp:x:1000:\n",
        "etc/profile": 'PATH=/usr/bin:/bin\nfor i in /etc/profile.d/*.sh; do . "$i"; done\n',
    })
    for name in ["bin", "lib", "lib64"]:
        layer.folder(f"usr/{name}").link(name, f"usr/{name}")
    for name in [".", "dev", "etc", "opt", "proc", "run", "sys", "tmp"]:
        layer.folder(name, mode=0o1777 if name == "tmp" else 0o755)
    layer.folder("home/app", uid=1000, gid=1000).link("etc/resolv.conf", "../run/systemd/resolv.conf")
    programs = [f"/bin/{name}" for name in "bash sh cat id ls stat sleep".split()]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    for path in sorted({*programs, *libraries}):
        layer.program("usr" + path.removeprefix("/usr"), path)
    return layer


def layout(folder: Path, layers: list[Layer], **config: Any) -> Path:
    """Writes an image as an OCI folder, under an index that lists another platform's first."""
    (folder / "blobs/sha256").mkdir(parents=True)

    def digest(data: bytes) -> str:
        return "sha256:" + hashlib.sha256(data).hexdigest()

    def blob(kind: str, content: bytes | dict[str, Any]) -> dict[str, Any]:
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (folder / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
        return {"mediaType": f"{TYPE}.{kind}", "digest": digest(data), "size": len(data)}

    def document(kind: str, **fields: Any) -> dict[str, Any]:
        return blob(kind, {"schemaVersion": 2, "mediaType": f"{TYPE}.{kind}", **fields})

    def image(architecture: str, tars: list[bytes]) -> dict[str, Any]:
        where = {"os": "linux", "architecture": architecture}
        rootfs = {"type": "layers", "diff_ids": [digest(tar) for tar in tars]}
        described = blob("config.v1+json", {**where, "config": config, "rootfs": rootfs})
        packed = [blob("layer.v1.tar+gzip", gzip.compress(tar, 1, mtime=0)) for tar in tars]
        return {**document("manifest.v1+json", config=described, layers=packed), "platform": where}

    images = [image("s390x", [Layer().finish()]), image(ARCHITECTURE, [layer.finish() for layer in layers])]
    index = {"schemaVersion": 2, "manifests": [document("index.v1+json", manifests=images)]}
    (folder / "index.json").write_text(json.dumps(index))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return folder


def skopeo(source: Path, target: str, *options: str) -> None:
    copy = ["skopeo", "--insecure-policy", "copy", "--quiet", "--dest-tls-verify=false", *options]
    subprocess.run([*copy, f"oci:{source}", target], check=True)


class Hub(ThreadingHTTPServer):
    """Stands before the registry as hosted ones do: it wants a token, and has blobs on another host.

    Repositories under `private/` want the password. Those under `tampered/` get their blobs changed.
    """

    def __init__(self, registry: str) -> None:
        super().__init__(("127.0.0.1", 0), Front)
        self.registry = registry
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each request to the other host, with the authorization that it was shown.
        self.downloads: list[tuple[str, str | None]] = []

    def push(self, source: Path, name: str, *options: str) -> None:
        skopeo(source, f"docker://{self.registry}/{name}", *options)


class Front(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        shown = self.headers["Authorization"]
        login = "Basic " + base64.b64encode(f"someone:{PASSWORD}".encode()).decode()
        if self.path.startswith("/token?"):
            self.answer(200, {}, json.dumps({"token": "member" if shown == login else "guest"}).encode())
        elif self.path.startswith("/files/"):
            self.server.downloads.append((self.path, shown))
            self.forward(self.path.removeprefix("/files"))
        elif shown != "Bearer member" and (shown != "Bearer guest" or "/private/" in self.path):
            self.answer(401, {"WWW-Authenticate": 'Bearer realm="https://auth.test/token",service="hub"'})
        elif "/blobs/" in self.path:
            self.answer(307, {"Location": f"https://files.test/files{self.path}"})
        else:
            self.forward(self.path)

    def forward(self, path: str) -> None:
        connection = http.client.HTTPConnection(self.server.registry)
        connection.request("GET", path.replace("/tampered/", "/"), headers={"Accept": self.headers["Accept"]})
        response = connection.getresponse()
        body = response.read()
        if "/tampered/" in path and body.startswith(b"\x1f\x8b"):
            body = gzip.compress(gzip.decompress(body).replace(b"/root", b"/toor"), 1)
        self.answer(response.status, {}, body)

    def answer(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def serve(folder: Path) -> Iterator[Hub]:
    """Routes Docker Hub's name to it."""
    storage = {"filesystem": {"rootdirectory": str(folder / "stored")}}
    settings = {"version": "0.1", "storage": storage, "http": {"addr": "127.0.0.1:0"}}
    (folder / "registry.yml").write_text(json.dumps({**settings, "log": {"accesslog": {"disabled": True}}}))
    command = ["docker-registry", "serve", str(folder / "registry.yml")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as registry:
        try:
            assert registry.stderr
            said = (re.search(r"listening on ([\d.:]+)", line) for line in registry.stderr)
            hub = Hub(next(found for found in said if found)[1])
            threading.Thread(target=registry.stderr.read, daemon=True).start()
            threading.Thread(target=hub.serve_forever, daemon=True).start()
            for host in ["registry-1.docker.io", "auth.test", "files.test"]:
                subprocess.run(["roost", "route", "set", host, hub.url], check=True)
            yield hub
            hub.shutdown()
        finally:
            registry.kill()
