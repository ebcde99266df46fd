"""Commands and terminals."""

import pytest
from e2b import CommandExitException, InvalidArgumentException, NotFoundException, PtySize, TimeoutException

from support import eventually

pytestmark = [pytest.mark.vm, pytest.mark.old]


def test_output_status_user_folder_and_variables(sandbox):
    run = sandbox.commands.run
    script = "echo $USER $PWD $A $PATH; readlink /dev/fd/0"
    assert run(script, envs={"A": "é b", "PATH": "/x:/bin"}).stdout.startswith("user /home/user é b /x:/bin")
    assert run(script, user="root", cwd="/etc").stdout.startswith("root /etc")
    assert run("[ -c /dev/stdin ] && sudo id -u").stdout == "0\n"
    with pytest.raises(CommandExitException) as failed:
        run("yes é | head -c 300000; echo wrong >&2; exit 3")
    assert (failed.value.exit_code, failed.value.stdout, failed.value.stderr) == (
        3,
        "é\n" * 100_000,
        "wrong\n",
    )
    for wrong in [{"cwd": "/nowhere"}, {"user": "nobody-at-all"}]:
        with pytest.raises(InvalidArgumentException, match=next(iter(wrong.values()))):
            run("true", **wrong)


def test_a_timeout_or_a_kill_ends_it(sandbox):
    with pytest.raises(TimeoutException):
        sandbox.commands.run("sleep 601 & sleep 601", timeout=1)
    eventually(lambda: sandbox.commands.run("pgrep -fx 'sleep 601' || :").stdout == "")

    sleeper = sandbox.commands.run("sleep 600", background=True, envs={"A": "b"}, timeout=0)
    (listed,) = sandbox.commands.list()
    assert (listed.pid, listed.args[-1], listed.envs) == (sleeper.pid, "sleep 600", {"A": "b"})
    with pytest.raises(InvalidArgumentException, match="stdin"):
        sandbox.commands.send_stdin(sleeper.pid, "unheard")
    assert sleeper.kill() and not sleeper.kill() and sandbox.commands.list() == []
    with pytest.raises(CommandExitException) as killed:
        sleeper.wait()
    assert killed.value.exit_code == -1
    with pytest.raises(NotFoundException):
        sandbox.commands.connect(sleeper.pid)


def test_it_goes_on_with_nobody_reading_and_can_be_joined_again(sandbox):
    script = "read; head -c 5000000 /dev/zero; touch talked; wc -c"
    talker = sandbox.commands.run(script, stdin=True, background=True, timeout=0)
    talker.disconnect()
    sandbox.commands.send_stdin(talker.pid, "\n")
    eventually(lambda: sandbox.files.exists("talked"))
    again = sandbox.commands.connect(talker.pid)
    sandbox.commands.send_stdin(talker.pid, "x" * 1_000_000)
    sandbox.commands.close_stdin(talker.pid)
    assert again.wait().stdout == "1000000\n"


def test_a_terminal_is_resized_left_and_joined_again(sandbox):
    pid = (first := sandbox.pty.create(PtySize(rows=24, cols=80), envs={"A": "b"}, timeout=0)).pid
    first.disconnect()
    again, seen = sandbox.pty.connect(pid), []
    sandbox.pty.resize(pid, PtySize(rows=30, cols=100))
    sandbox.pty.send_stdin(pid, b"echo $A-$TERM $(stty size); exit\n")
    assert again.wait(on_pty=seen.append).exit_code == 0
    assert b"b-xterm-256color 30 100" in b"".join(seen)
