"""`roost image`: registries, archives and Dockerfiles."""

import gzip
import json
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

import pytest

import oci
from oci import Hub, Layer


def run(*words: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(["roost", *map(str, words)], input=stdin, capture_output=True, text=True)


def ok(*words: object, stdin: str = "") -> str:
    ran = run(*words, stdin=stdin)
    assert ran.returncode == 0, ran.stderr
    return (ran.stderr + ran.stdout).strip()


def refusal(*words: object) -> str:
    ran = run(*words)
    assert ran.returncode == 1, ran.stdout
    return ran.stderr[ran.stderr.index("error: "):]


def inside(image: str, script: str) -> list[str]:
    ok("create", "trial", "--image", image)
    try:
        return ok("exec", "trial", "--", "sh", "-ec", script).splitlines()
    finally:
        ok("rm", "trial")


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def small(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return oci.layout(tmp_path_factory.mktemp("small"), [oci.busybox()])


@pytest.fixture(scope="module")
def hub(tmp_path_factory: pytest.TempPathFactory, small: Path) -> Iterator[Hub]:
    with oci.serve(tmp_path_factory.mktemp("registry")) as hub:
        hub.push(small, "library/alpine", "--all")
        yield hub


def test_a_login_is_for_one_registry(tmp_path: Path) -> None:
    write(tmp_path, {"Dockerfile": "FROM one.test/app\nCOPY --from=two.test/tool /a /a"})
    assert "--login-host" in refusal("image", "build", "app", tmp_path, "--login", "someone")


def test_an_image_is_its_layers_in_order_with_its_defaults(hub: Hub, tmp_path: Path) -> None:
    lower = Layer({"gone": "", "opaque/old": "", "opaque/deep/old": "", "was-file": "", "was-folder/x": ""})
    lower.add("target", b"untouched\n").link("was-link", "/target")
    upper = Layer({".wh.gone": "", "opaque/deep/new": "", "opaque/.wh..wh..opq": "", "was-link": "new\n"})
    upper.folder("was-file").add("was-folder").add("srv/a", b"linked\n", uid=7, gid=8, mode=0o4750)
    upper.link("srv/b", "srv/a", tarfile.LNKTYPE).add("dev/sda", type=tarfile.BLKTYPE).add(".wh.opt")
    config = {"Env": ["A=b=c", "PATH=/odd:/bin"], "User": "7:8", "WorkingDir": "/srv"}
    hub.push(oci.layout(tmp_path, [oci.busybox(), lower, upper], **config), "private/app:1", "--all")
    assert "401 Unauthorized" in refusal("image", "import", "app", "private/app:1")
    ok("image", "import", "app", "private/app:1", "--login", "someone", stdin=oci.PASSWORD + "\n")
    assert hub.downloads and not any(shown for _, shown in hub.downloads)
    script = """echo $A $PATH $(id -u):$(id -g) $PWD; stat -c '%h %u %a %Y' b; cat b /target /was-link
                find /opaque | xargs; [ ! -e /gone ]
                [ -d /was-file ]; [ -f /was-folder ]; [ ! -e /dev/sda ]"""
    assert inside("app", script) == [
        "b=c /odd:/bin 7:8 /srv",
        "2 7 4750 1700000000",
        "linked",
        "untouched",
        "new",
        "/opaque /opaque/deep /opaque/deep/new",
    ]


def test_archives_and_registries_give_one_image(hub: Hub, small: Path, tmp_path: Path) -> None:
    hub.push(small, "zstd/alpine", "--dest-compress-format=zstd")
    assert "unpacking layer 1 of 1" in ok("image", "import", "same", "docker.io/zstd/alpine")
    oci.skopeo(small, f"oci-archive:{tmp_path}/oci.tar")
    oci.skopeo(small, f"docker-archive:{tmp_path}/saved.tar")
    (tmp_path / "saved.tgz").write_bytes(gzip.compress((tmp_path / "saved.tar").read_bytes(), 1))
    for source in ["alpine", small, tmp_path / "oci.tar"]:
        assert "cached" in ok("image", "import", "same", source)
    ok("image", "prune")
    assert "cached" not in ok("image", "import", "same:v2", tmp_path / "saved.tgz")
    assert inside("same:v2", "whoami; pwd; which bash sudo || echo none") == ["root", "/root", "none"]

    def listed() -> dict[str, str]:
        return {image["name"]: image["kind"] for image in json.loads(ok("--json", "image", "ls"))}

    assert {"base": "stock", "same": "built", "same:v2": "built"}.items() <= listed().items()
    ok("image", "rm", "same:v2")
    assert "same" in listed() and "same:v2" not in listed()
    assert "its tags are: default" in refusal("create", "trial", "--image", "same:v2")


def test_a_bad_image_is_refused_and_changes_nothing(hub: Hub, tmp_path: Path) -> None:
    ok("image", "import", "sturdy", "alpine")
    hub.push(oci.layout(tmp_path / "other", [Layer(oci.ACCOUNTS)]), "other", "--all")
    climbing = oci.layout(tmp_path / "climbing", [Layer({"a/../../outside": ""})])
    junk = write(tmp_path, {"junk.tar": "junk" * 1000}) / "junk.tar"
    for source, cause in [
        ("tampered/other", "what came is not sha256:"),
        ("alpine:none", "404 Not Found"),
        (f"{hub.registry}/other", "roost route set"),
        ("Not a name", "not the name of an image"),
        (climbing, "leads out of the archive"),
        (junk, "not a tar"),
        (tmp_path / "missing.tar", "No such file"),
    ]:
        assert cause in refusal("image", "import", "sturdy", source)
    assert "stock image" in refusal("image", "import", "base", "alpine")
    assert "stock image" in refusal("image", "rm", "base")
    assert inside("sturdy", "echo fine") == ["fine"]
    assert "build-" not in ok("ls")


DOCKERFILE = r"""
ARG FROM=nothing
FROM $FROM AS tools
RUN mkdir /out && echo made >/out/one.txt && chown 5:5 /out/one.txt

FROM alpine
ARG GREETING=unused
ENV A="$GREETING there" \
    # A comment between two lines.
    PATH=/app/bin:$PATH
WORKDIR /app
COPY . all/
COPY --chown=9:9 --chmod=700 *.sh bin/
ADD packed.tar.gz /unpacked
COPY --from=tools /out/*.txt /tmp/carried.txt
RUN <<END
mv /tmp/carried.txt .
rm /bin/vi all/packed.tar.gz
head -c 16 /dev/urandom | md5sum >mark
END
COPY <<END /www/index.html
$GREETING, page
END
COPY changing /
USER 9
HEALTHCHECK CMD wget -qO- 127.0.0.1:8000
CMD ["httpd", "-f", "-p", "8000", "-h", "/www"]
"""


def test_a_dockerfile_is_followed_and_cached(hub: Hub, tmp_path: Path) -> None:
    ignored = "*\n!src\n!*.sh\n!*.gz\n!changing\n**/*.log\n"
    files = {"src/a": "", "src/b.log": "", "secret": "", "hi.sh": "#!/bin/sh\necho $A", "changing": "1"}
    write(tmp_path, {"Dockerfile": DOCKERFILE, ".dockerignore": ignored, **files})
    (tmp_path / "src/link").symlink_to("/etc/hostname")
    (tmp_path / "packed.tar.gz").write_bytes(gzip.compress(Layer({"in/side": ""}).finish()))
    build = ["image", "build", "web", tmp_path, "--build-arg=FROM=alpine", "--build-arg=GREETING=it's $A"]
    ok(*build, "--memory", "512M")
    script = """hi.sh; echo "[$GREETING]" $(id -u) $PWD; find all /unpacked | sort | xargs
                readlink all/src/link; [ ! -e /bin/vi ]
                stat -c '%u %a' bin/hi.sh carried.txt; wget -qO- 127.0.0.1:8000
                echo $(($(awk '/MemTotal/ {print $2}' /proc/meminfo) < 600000)); cat mark"""
    *seen, mark = inside("web", script)
    assert seen == [
        "it's $A there",
        "[] 9 /app",
        "/unpacked /unpacked/in /unpacked/in/side all all/changing all/hi.sh all/src all/src/a all/src/link",
        "/etc/hostname",
        "9 700",
        "5 644",
        "it's $A, page",
        "1",
    ]
    # A time does not count, and a change runs only the steps from there on.
    (tmp_path / "hi.sh").touch()
    write(tmp_path, {"Dockerfile": DOCKERFILE.replace("COPY changing /", "COPY changing /moved")})
    ok(*build)
    assert inside("web", "cat mark /moved") == [mark, "1"]


def test_an_image_builds_on_another_and_on_base(tmp_path: Path) -> None:
    first = "FROM base\nRUN whoami >/one && rm /usr/bin/jq\nRUN mv /usr/share/git-core /moved && echo 2 >/one"
    ok("image", "build", "first", write(tmp_path, {"Dockerfile": first}))
    ok("image", "build", "second", write(tmp_path, {"Dockerfile": "FROM first\nRUN whoami >>/one"}))
    ok("image", "rm", "first")
    script = "whoami; cat /one; ls /moved/templates/description; sudo whoami; [ ! -e /usr/bin/jq ]"
    assert inside("second", script) == ["user", "2", "root", "/moved/templates/description", "root"]


def test_a_dockerfile_that_cannot_be_built_says_why(hub: Hub, tmp_path: Path) -> None:
    context = write(tmp_path / "context", {"Dockerfile": ""})
    (context / "away").symlink_to(write(tmp_path, {"private": ""}))
    for line, cause in [
        ("RUN echo why >&2; exit 3", "RUN echo why >&2; exit 3: exit status 3:\nwhy"),
        ("CMD echo broken; exit 4", "the start command ended with status 4:\nbroken"),
        ("COPY missing /", "there is no missing in"),
        ("COPY away/private /", "leads out of the build's folder"),
        ("COPY ../private /", "leads out of the build's folder"),
        ("ADD https://files.test/a /", "ADD from a URL is not supported"),
        ("RUN --mount=type=secret,id=a true", "is not supported"),
        ("ENV A=${B%c}", "is not supported"),
        ("FLY away", "line 2"),
    ]:
        write(context, {"Dockerfile": f"FROM alpine\n{line}\n"})
        assert cause in refusal("image", "build", "bad", context)
    assert "no finished build" in refusal("create", "trial", "--image", "bad")
