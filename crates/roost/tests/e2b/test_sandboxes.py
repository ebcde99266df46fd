"""A sandbox's life."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from e2b import (
    AuthenticationException,
    Sandbox,
    SandboxNotFoundException,
    SandboxQuery,
    SandboxState,
    TimeoutException,
)

from support import api, eventually, request


def ids(**query):
    pages, found = Sandbox.list(SandboxQuery(**query), limit=1), []
    while pages.has_next:
        found += [info.sandbox_id for info in pages.next_items()]
    return found


@pytest.mark.old
def test_they_are_described_listed_and_killed(fresh, roost):
    odd = {"a b&c=%20+é": "1%2B1=2 & more"}
    first, second = fresh(metadata={**odd, "n": "1"}, envs={"GREETING": "hi there"}), fresh(metadata=odd)
    info = first.get_info()
    assert (info.template_id, info.state, info.cpu_count) == ("base", SandboxState.RUNNING, 2)
    assert info.metadata == {**odd, "n": "1"}
    assert first.commands.run("echo $GREETING $E2B_SANDBOX_ID").stdout == f"hi there {first.sandbox_id}\n"
    assert roost("exec", first.sandbox_id, "--", "printenv", "GREETING") == "hi there"

    second.pause()
    assert ids(metadata=odd) == [second.sandbox_id, first.sandbox_id]
    assert ids(metadata={**odd, "n": "1"}) == [first.sandbox_id]
    assert ids(metadata=odd, state=[SandboxState.PAUSED]) == [second.sandbox_id]
    assert ids(metadata=odd, started_after=info.started_at + timedelta(milliseconds=1)) == [second.sandbox_id]
    assert ids(metadata=odd, template="other") == []

    sleeper = first.commands.run("sleep 600", background=True, timeout=0)
    assert first.kill() and second.kill() and not first.kill() and not first.is_running()
    with pytest.raises(TimeoutException, match="killed or reached its end of life"):
        sleeper.wait()
    with pytest.raises(SandboxNotFoundException):
        first.get_info()
    assert first.sandbox_id not in roost("ls")


@pytest.mark.vm
@pytest.mark.old
def test_a_pause_keeps_processes_and_a_fork_copies_them(fresh, roost):
    sandbox = fresh(envs={"KEPT": "yes"})
    pid = sandbox.commands.run("cat", stdin=True, background=True, timeout=0).pid
    sandbox.files.write("note", "before")
    assert sandbox.pause() and not sandbox.pause() and not sandbox.is_running()
    with pytest.raises(TimeoutException):
        sandbox.files.read("note")

    (fork,) = sandbox.fork()
    assert json.loads(roost("--json", "show", sandbox.sandbox_id))["state"] == "asleep"
    fork.files.write("note", "forked")
    for each, note in [(sandbox.connect(), "before"), (fork, "forked")]:
        cat = each.commands.connect(pid)
        each.commands.send_stdin(pid, note)
        each.commands.close_stdin(pid)
        assert cat.wait().stdout == each.files.read("note") == note
    assert fork.commands.run("echo $KEPT $E2B_SANDBOX_ID").stdout == f"yes {fork.sandbox_id}\n"
    theirs = {"E2b-Sandbox-Id": fork.sandbox_id, "X-Access-Token": sandbox._envd_access_token}
    assert request("GET", "/files?path=note", headers=theirs).status == 401
    fork.kill()


@pytest.mark.vm
def test_a_pause_without_memory_boots_again_in_another_size(fresh):
    sandbox = fresh(envs={"KEPT": "yes"})
    sandbox.commands.run("sleep 600", background=True, timeout=0)
    sandbox.files.write("note", "kept")
    sandbox.pause(keep_memory=False)
    assert api("POST", f"/v2/sandboxes/{sandbox.sandbox_id}/connect", {"cpuCount": 1})[0] == 201
    assert sandbox.commands.list() == []
    assert sandbox.commands.run("echo $(cat note) $(nproc) $KEPT").stdout == "kept 1 yes\n"


@pytest.mark.old
def test_a_deadline_kills_or_pauses(fresh, roost):
    doomed, pausing = fresh(timeout=600), fresh(lifecycle={"on_timeout": "pause", "auto_resume": True})
    ends = doomed.get_info().end_at
    assert doomed.connect(timeout=5).get_info().end_at == ends
    assert doomed.connect(timeout=900).get_info().end_at > ends
    doomed.set_timeout(0)
    eventually(lambda: doomed.sandbox_id not in roost("ls"))

    for wake in [
        lambda: pausing.commands.run("true"),
        lambda: roost("exec", pausing.sandbox_id, "--", "true"),
    ]:
        pausing.set_timeout(0)
        eventually(lambda: json.loads(roost("--json", "show", pausing.sandbox_id))["state"] == "asleep")
        assert not pausing.is_running() and pausing.get_info().state == SandboxState.PAUSED
        wake()
        eventually(pausing.is_running)

    pausing.pause()
    assert (
        api("PUT", f"/sandboxes/{pausing.sandbox_id}/paused-retention", {"pausedRetentionSeconds": 1})[0]
        == 204
    )
    eventually(lambda: pausing.sandbox_id not in roost("ls"))


@pytest.mark.vm
@pytest.mark.old
def test_metrics_and_logs_follow_what_it_does(sandbox):
    spinner = sandbox.commands.run("while :; do :; done", background=True, timeout=0)
    busy = eventually(lambda: [sample for sample in sandbox.get_metrics() if sample.cpu_used_pct > 5])[0]
    spinner.kill()
    assert 0 < busy.mem_used < busy.mem_total and 0 < busy.disk_used < busy.disk_total
    assert sandbox.get_metrics(end=busy.timestamp - timedelta(days=1)) == []
    entries = api("GET", f"/sandboxes/{sandbox.sandbox_id}/logs")[1]["logEntries"]
    assert any(f"process {spinner.pid} started" in entry["message"] for entry in entries)


def test_a_repeated_create_makes_one():
    def create(_):
        return api("POST", "/v2/sandboxes", {"templateID": "base"}, **{"Idempotency-Key": "once"})[1][
            "sandboxID"
        ]

    (made,) = set(ThreadPoolExecutor(3).map(create, range(3)))
    assert Sandbox.kill(made)


@pytest.mark.parametrize(
    "wish, words",
    [
        ({"templateID": "nothing"}, "nothing"),
        ({"timeout": -1}, "-1"),
        ({"timeout": 10**15}, "100 years"),
        ({"cpuCount": 0}, "0 cpus"),
        ({"envVars": {"A=B": "c"}}, "A=B"),
        ({"metadata": {"a": "b" * 100_000}}, "64 KiB"),
        ({"network": {"denyOut": ["example.test"]}}, "denyOut"),
        ({"network": {"egressProxy": {"address": "example.test:1080"}}}, "egressProxy"),
        (
            {"network": {"rules": {"a.test": [{"transform": {"headers": {"A": "${e2b.secrets.x}"}}}]}}},
            "secrets.x",
        ),
        ({"iam": {"tokens": {"aws": {}}}}, "identity"),
    ],
)
def test_a_wrong_wish_is_named_and_leaves_nothing(roost, wish, words):
    before = roost("--json", "ls").count('"id"')
    status, error = api("POST", "/v2/sandboxes", {"templateID": "base", **wish})
    assert status == error["code"] and status in (400, 404) and words in error["message"]
    assert roost("--json", "ls").count('"id"') == before


def test_what_is_not_served_says_so(sandbox):
    for method, path in [
        ("GET", "/teams"),
        ("GET", "/anything"),
        ("PATCH", f"/sandboxes/{sandbox.sandbox_id}"),
    ]:
        assert api(method, path) == (501, {"code": 501, "message": f"roost does not serve {method} {path}"})
    with pytest.raises(AuthenticationException):
        Sandbox.create(api_key="e2b_" + "0" * 40)
    assert "1 to 20" in api("POST", f"/sandboxes/{sandbox.sandbox_id}/fork", {"count": 21})[1]["message"]


def test_another_user_s_key_sees_nothing(sandbox, other_key):
    key, own = other_key, f"/sandboxes/{sandbox.sandbox_id}"
    secret = api("POST", "/secrets", {"name": "mine", "value": "made-up-value"})[1]["secretID"]

    assert api("GET", "/v2/sandboxes", key=key) == api("GET", "/secrets", key=key) == (200, [])
    calls = "GET, DELETE, POST /connect, POST /timeout, POST /pause, POST /fork, POST /snapshots"
    for call in f"{calls}, PUT /network, PUT /paused-retention, GET /metrics, GET /logs".split(", "):
        method, _, path = call.partition(" ")
        assert api(method, own + path, {"timeout": 0}, key=key)[0] == 404, call
    assert api("DELETE", f"/secrets/{secret}", key=key)[0] == 404
    agent = {"E2b-Sandbox-Id": sandbox.sandbox_id, "X-API-Key": key, "X-Access-Token": key}
    assert request("POST", "/process.Process/List", "{}", agent).status == 401
    assert sandbox.is_running() and api("DELETE", f"/secrets/{secret}")[0] == 204
