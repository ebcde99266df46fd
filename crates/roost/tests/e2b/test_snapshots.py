"""Snapshots of sandboxes."""

import os
from collections.abc import Callable
from pathlib import Path

import pytest
from e2b import Sandbox, SandboxException, Template

from support import PATIENCE, eventually

Fresh = Callable[..., Sandbox]


def working(fresh: Fresh) -> Sandbox:
    sandbox = fresh(envs={"KEPT": "variable"})
    sandbox.commands.run("sleep 9999", background=True, timeout=0)
    sandbox.files.write("note", "file")
    return sandbox


def found(sandbox: Sandbox) -> str:
    script = "echo $KEPT $(cat note) $(pgrep -x sleep >/dev/null && echo process)"
    return sandbox.commands.run(script, timeout=PATIENCE).stdout.strip()


@pytest.mark.vm
@pytest.mark.old
def test_a_snapshot_has_memory_and_disk_and_outlives_its_source(fresh: Fresh) -> None:
    source = working(fresh)
    snapshot = source.create_snapshot(request_timeout=PATIENCE).snapshot_id
    assert found(source) == "variable file process"
    listed = Sandbox.list_snapshots(sandbox_id=source.sandbox_id).next_items()
    assert [each.snapshot_id for each in listed] == [snapshot]
    source.kill()
    first = fresh(snapshot)
    first.files.write("note", "changed")
    second = fresh(snapshot, envs={"KEPT": "own"})
    assert Sandbox.delete_snapshot(snapshot) and not Sandbox.delete_snapshot(snapshot)
    assert (found(first), found(second)) == ("variable changed process", "own file process")
    with pytest.raises(SandboxException, match="no image named"):
        fresh(snapshot)


def test_a_snapshot_may_be_named_paused_or_of_the_disk_alone(fresh: Fresh) -> None:
    source = working(fresh)
    assert source.create_snapshot(name="kept:disk", mode="filesystem").names == ["kept:disk"]
    source.pause()
    assert source.create_snapshot(name="kept").snapshot_id == "kept:default"
    assert source.get_info().state.value == "paused"
    assert (found(fresh("kept")), found(fresh("kept:disk"))) == ("variable file process", "variable file")
    pages = Sandbox.list_snapshots(name="kept", limit=1)
    assert [pages.next_items()[0].snapshot_id for _ in range(2)] == ["kept:default", "kept:disk"]
    assert not pages.has_next and "kept" not in str(Template.list().next_items())

    Template.build(Template().from_template("kept:disk").run_cmd("echo d >>note"), "built-on")
    Sandbox.delete_snapshot("kept:disk")
    assert found(fresh("built-on")) == "variable filed"
    # Saved memory is only a cache.
    for memory in Path(os.environ["ROOST_HOME"]).glob("node/shelf/*/saved/*"):
        if memory.name not in ["disk", "manifest.json"]:
            size = memory.stat().st_size
            memory.unlink()
            with memory.open("wb") as zeros:
                zeros.truncate(size)
    assert found(fresh("kept")) == "variable file"
    assert found(source.connect()) == "variable file process"


def test_a_snapshot_s_start_command_runs_under_its_sandbox_s_rules(fresh: Fresh) -> None:
    Template.build(Template().from_base_image().set_start_cmd("hostname >>~/starts", "true"), "starting")
    snapshot = fresh("starting").create_snapshot(mode="filesystem").snapshot_id
    closed = fresh(snapshot, allow_internet_access=False)
    # A template's machine would have had another name, and the open internet.
    eventually(lambda: closed.sandbox_id in closed.files.read("starts"))
    assert closed.files.read("starts").split().count("roost") == 1
