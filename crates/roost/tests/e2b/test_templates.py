"""Templates, through the SDK's builder and E2B's command line."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from e2b import BuildException, BuildInfo, Sandbox, Template, TemplateException, wait_for_file, wait_for_url
from e2b.template.main import TemplateBuilder

import oci
from oci import Hub, Layer
from support import PATIENCE, api

Fresh = Callable[..., Sandbox]


@pytest.fixture(scope="module")
def hub(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hub]:
    with oci.serve(tmp_path_factory.mktemp("registry")) as hub:
        config = {"Env": ["PATH=/tools:/usr/bin", "KIND=glibc"], "User": "app", "WorkingDir": "/new"}
        hub.push(oci.layout(tmp_path_factory.mktemp("ubuntu"), [oci.debian()], **config), "private/ubuntu")
        # No package can be had here, so this manager only tells what it was asked for.
        manager = Layer().add("sbin/apk", b'#!/bin/sh\necho "$@" >/asked\n', mode=0o755)
        hub.push(oci.layout(tmp_path_factory.mktemp("alpine"), [oci.busybox(), manager]), "library/alpine:3")
        yield hub


def base() -> TemplateBuilder:
    return Template().from_base_image()


def build(template: Any, name: str, **options: Any) -> tuple[BuildInfo, str]:
    log: list[str] = []
    built = Template.build(template, name, on_build_logs=lambda entry: log.append(entry.message), **options)
    return built, "\n".join(log)


def lines(sandbox: Sandbox, script: str) -> list[str]:
    return sandbox.commands.run(script, timeout=PATIENCE).stdout.splitlines()


@pytest.mark.old
def test_steps_are_cached_and_the_start_command_is_running(hub: Hub, fresh: Fresh, tmp_path: Path) -> None:
    (tmp_path / "site/deep").mkdir(parents=True)
    (tmp_path / "site/deep/page.txt").write_text("page\n")
    (tmp_path / "site/link").symlink_to("deep/page.txt")
    fetch = "curl -s https://auth.test/token?a"
    template = (
        Template(file_context_path=tmp_path)
        .from_base_image()
        .copy("site/*", "www")
        .copy("site/link", "/etc/", user="root", mode=0o600, resolve_symlinks=True)
        .set_envs({"QUOTED": "'a' \\\"b\" $(c)", "PATH": "/mine:$PATH"})
        .set_workdir("/srv/app")
        .run_cmd(f"echo from a step; date +%s%N >mark; {fetch} >step")
        .set_start_cmd(
            f"{fetch} >start; date +%s%N >started; exec python3 -m http.server -d ~/www",
            wait_for_url("http://127.0.0.1:8000"),
        )
    )
    assert "\nfrom a step" in build(template, "served", cpu_count=1, memory_mb=512)[1]
    first, second = fresh("served"), fresh("served", envs={"QUOTED": "own"})
    assert (first.get_info().cpu_count, first.get_info().memory_mb) == (1, 512)
    script = 'curl -s 127.0.0.1:8000/link; echo "$QUOTED" ${PATH%%:*} $PWD; stat -c "%U %a" ~/www . /etc/link'
    seen = lines(first, script)
    assert seen == ["page", "'a' \\\"b\" $(c) /mine /srv/app", "user 755", "user 755", "root 600"]
    assert lines(second, "echo $QUOTED; jq -r .token step start") == ["own", "guest", "guest"]
    mark, started = lines(first, "cat mark started")
    assert lines(second, "cat started") == [started]

    log = build(template, "served:again")[1]
    assert "already cached" in log and "\nfrom a step" not in log
    assert lines(fresh("served:again"), "cat mark") == [mark]
    build(Template().from_template("served").set_user("newcomer"), "child")
    seen = lines(fresh("child"), "whoami; cat mark; curl -s 127.0.0.1:8000/link")
    assert seen == ["newcomer", mark, "page"]


def test_a_step_can_skip_the_cache(fresh: Fresh) -> None:
    step = "date +%s%N >>marks"
    build(base().run_cmd(step).run_cmd(step), "marks")
    before = lines(fresh("marks"), "cat marks")
    build(base().run_cmd(step).skip_cache().run_cmd(step), "marks")
    after = lines(fresh("marks"), "cat marks")
    assert before[0] == after[0] and before[1] != after[1]


def test_an_image_keeps_its_environment_user_and_folder(hub: Hub, fresh: Fresh) -> None:
    template = Template().from_image("private/ubuntu", username="someone", password=oci.PASSWORD)
    assert "has no package manager" in build(template.run_cmd("id -un >~/by"), "glibc")[1]
    sandbox = fresh("glibc")
    script = "echo $KIND $PATH $PWD $(id -un) ${BASH_VERSION:+bash}; cat ~/by /etc/resolv.conf; id user"
    seen = lines(sandbox, script)
    assert seen[:3] == ["glibc /tools:/usr/bin /new app bash", "app", "nameserver 192.0.2.1"]
    assert seen[-1] == "uid=1001(user) gid=1001(user) groups=1001(user),27(sudo)"


@pytest.mark.vm
def test_an_image_without_bash_works(hub: Hub, fresh: Fresh) -> None:
    template = Template().from_alpine_image("3")
    build(template.set_start_cmd("touch up; exec sleep 9999", wait_for_file("up")), "musl")
    sandbox = fresh("musl")
    sandbox.files.write("note", "written\n")
    seen = lines(sandbox, "whoami; cat ~/note; pidof sleep | wc -w; cat /asked")
    assert seen == ["user", "written", "1", "add --quiet bash curl iproute2 procps sudo"]


def test_a_failure_names_its_cause_and_its_step(hub: Hub) -> None:
    for template, step, cause in [
        (Template().from_image("nothing"), "base", "404 Not Found"),
        (Template().from_template("nothing"), "base", "no image named"),
        (base().set_envs({"A": "b"}).run_cmd("echo why; exit 7"), "2", "exit status 7:\nwhy"),
        (base().run_cmd("id", user="nobody2"), "1", "invalid username: 'nobody2'"),
        (base().set_user("; exit 1"), "1", "cannot be the name of a user"),
        (base().set_start_cmd("./missing", "sleep 60"), "1", "ended with status 127"),
    ]:
        with pytest.raises(BuildException, match=cause):
            build(template, "broken")
        latest = next(each for each in api("GET", "/templates")[1] if each["names"] == ["broken"])
        status = api("GET", f"/templates/{latest['templateID']}/builds/{latest['buildID']}/status")[1]
        assert (status["status"], status["reason"]["step"]) == ("error", step)
    with pytest.raises(BuildException, match="256 MiB"):
        build(base(), "broken", memory_mb=1)
    assert api("PUT", "/template-uploads/00")[0] == 401


def test_another_user_has_none_of_it(other_key: str) -> None:
    built, other = build(base(), "own")[0], other_key
    assert api("PATCH", "/v2/templates/own", {"public": True})[0] == 200
    assert api("GET", "/templates", key=other) == api("GET", "/snapshots", key=other) == (200, [])
    own, its_build = f"/templates/{built.template_id}", f"/builds/{built.build_id}"
    calls = f"GET {own}, DELETE {own}, PATCH {own}, GET {own}/tags, GET {own}/builds, GET {own}/files/00"
    calls += f", GET {own}{its_build}/status, POST /v2{own}{its_build}, GET /templates/aliases/own"
    body = {"templateID": built.template_id, "target": "own", "tags": ["theirs"]}
    for call in f"{calls}, POST /templates/tags, POST /v2/sandboxes".split(", "):
        method, path = call.split()
        assert api(method, path, body, key=other)[0] == 404, call
    assert api("POST", "/v2/sandboxes", {"templateID": f"base@{built.build_id}"}, key=other)[0] == 404


def test_tags_name_builds(fresh: Fresh) -> None:
    one, two = (build(base().set_envs({"V": tag}), f"tagged:{tag}")[0] for tag in ["one", "two"])
    assert Template.assign_tags("tagged:one", ["default", "stable"]).build_id == one.build_id
    Template.assign_tags("team/tagged:two", "stable")
    Template.remove_tags("tagged", ["one"])
    tags = {tag.tag: tag.build_id for tag in Template.get_tags(one.template_id)}
    assert tags == {"default": one.build_id, "stable": two.build_id, "two": two.build_id}
    assert lines(fresh(one.template_id), "echo $V") == ["one"]
    assert lines(fresh("tagged:stable"), "echo $V") == ["two"]
    with pytest.raises(TemplateException, match="cannot be the tag"):
        Template.assign_tags("tagged:two", "a:")

    info = Template.get_info("tagged")
    assert (info.template_id, info.build_count, info.spawn_count) == (one.template_id, 2, 2)
    assert one.template_id in [each.template_id for each in Template.list().next_items()]
    builds = Template.list_builds("tagged", tags=["two"]).next_items()
    assert [each.build_id for each in builds] == [two.build_id]
    assert Template.exists("base") and Template.get_info("base").template_id == "base"
    assert Template.delete("tagged") and not Template.delete("tagged") and not Template.exists("tagged")


def test_the_command_line_builds_lists_publishes_and_deletes(hub: Hub, fresh: Fresh, tmp_path: Path) -> None:
    def e2b(*words: str) -> str:
        ran = subprocess.run(["e2b", "template", *words], cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def listed() -> list[bool]:
        templates = json.loads(e2b("list", "-f", "json"))
        return [each["public"] for each in templates if each["aliases"] == ["typed"]]

    dockerfile = "FROM alpine:3\nCOPY . /copied\nCOPY note /renamed\nRUN id -un >/by\n"
    (tmp_path / "e2b.Dockerfile").write_text(dockerfile)
    (tmp_path / "note").write_text("noted\n")
    e2b("create", "typed", "--cmd", "touch up", "--ready-cmd", "test -f up")
    seen = lines(fresh("typed"), "cat /copied/note /renamed /by; whoami; ls")
    assert seen == ["noted", "noted", "root", "user", "up"]
    e2b("publish", "typed", "--yes")
    assert listed() == [True]
    e2b("delete", "typed", "--yes")
    assert listed() == []
