"""The image code-interpreter-v1, through e2b-code-interpreter."""

import asyncio
import base64
import json
import threading

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException
from e2b_code_interpreter import AsyncSandbox, Sandbox

from support import PATIENCE, eventually, request

WAITS = {"timeout": PATIENCE, "request_timeout": PATIENCE}
DRAW = "import random; random.random()"


@pytest.fixture(scope="module")
def sandbox():
    made = Sandbox.create(timeout=3600, request_timeout=PATIENCE, envs={"WHOSE": "the sandbox's"})
    yield made
    made.kill()


def run(sandbox, code, **options):
    execution = sandbox.run_code(code, **WAITS, **options)
    assert execution.error is None, execution.error
    return execution


def printed(sandbox, code, **options):
    return "".join(run(sandbox, code, **options).logs.stdout)


def chart(sandbox, code):
    [result] = run(sandbox, f"import matplotlib.pyplot as plt\n{code}\nplt.show()").results
    assert base64.b64decode(result.png).startswith(b"\x89PNG")
    return result.chart


@pytest.mark.vm
def test_python_keeps_its_state_and_streams_its_output(sandbox):
    assert run(sandbox, "x = 6").execution_count == 1
    heard = []
    code = "import sys; print('é'); print('no', file=sys.stderr); {'x': [x * 7, float('nan')]}"
    execution = run(sandbox, code, on_stdout=heard.append)
    assert ([out.line for out in heard], execution.logs.stderr) == (["é\n"], ["no\n"])
    assert (execution.results[0].json, execution.execution_count) == ({"x": [42, None]}, 2)
    error = sandbox.run_code("x / 0", **WAITS).error
    assert error.name == "ZeroDivisionError" and "x / 0" in error.traceback and "\x1b" not in error.traceback
    assert run(sandbox, "type(get_ipython()).__module__").text == "ipykernel.zmqshell"


def test_tables_and_images(sandbox):
    frame = "pd.DataFrame({'n': [1.5, None], 'when': pd.to_datetime(['2020-01-02', None])})"
    [table] = run(sandbox, f"import pandas as pd; {frame}").results
    assert table.data == {"n": [1.5, None], "when": ["2020-01-02T00:00:00", None]} and "<table" in table.html
    [large] = run(sandbox, "pd.DataFrame({'n': range(1_000_001)})").results
    assert large.data is None and "1000001 rows" in large.text
    assert run(sandbox, "from PIL import Image; Image.new('RGB', (4, 4)).save('a.png')").results[0].png


def test_charts_come_with_their_data(sandbox):
    figure = chart(
        sandbox,
        """
import datetime
figure, [[line, dots, bars], [pie, box, other]] = plt.subplots(2, 3)
figure.suptitle('All')
line.plot([datetime.date(2020, 1, day) for day in (1, 2)], [1, 100], label='sales')
line.axhline(5)
line.set(yscale='log', ylabel='Mass (kg)')
figure.colorbar(dots.scatter([1, 2], ['low', 'high'], c=[0, 1]))
bars.barh(['a', 'b'], [3, 4])
pie.pie([9, 1], labels=['most', 'rest'])
box.boxplot([[1, 2, 3, 4, 50]], tick_labels=['one'])
other.set_title('Empty')""",
    )
    line, dots, bars, pie, box, other = figure.elements
    assert (figure.title, other.type, other.title) == ("All", "unknown", "Empty")
    assert (line.x_scale, line.y_scale, line.y_unit) == ("datetime", "log", "kg")
    days = [("2020-01-01T00:00:00+00:00", 1), ("2020-01-02T00:00:00+00:00", 100)]
    assert [(each.label, each.points) for each in line.elements] == [("sales", days)]
    assert (dots.type, dots.elements[0].points) == ("scatter", [(1, "low"), (2, "high")])
    assert [(bar.label, bar.value) for bar in bars.elements] == [("a", 3), ("b", 4)]
    assert [(part.label, part.angle) for part in pie.elements] == [("most", 324), ("rest", 36)]
    numbers = {"min": 1, "first_quartile": 2, "median": 3, "third_quartile": 4, "max": 4}
    assert vars(box.elements[0]) == {"label": "one", "outliers": [50], **numbers}


@pytest.mark.vm
def test_javascript_keeps_its_state(sandbox):
    def js(code):
        return run(sandbox, code, language="js")

    js("import { sep } from 'node:path'; const n = 1; class Kept {}")
    assert js("const n = await Promise.resolve(2); ({ n, sep, kept: Kept.name })").results[0].json == {
        "n": 2,
        "sep": "/",
        "kept": "Kept",
    }
    child = "require('child_process').execSync('echo child', { stdio: 'inherit' })"
    assert "".join(js(f"{child}; console.log('é'.repeat(1e5))").logs.stdout) == f"child\n{'é' * 10**5}\n"
    error = sandbox.run_code("import { absent } from 'fs'", language="js", **WAITS).error
    assert error.name == "SyntaxError" and "absent" in error.value


def test_typescript_and_bash(sandbox):
    assert run(sandbox, "const word: string = 'typed'; word", language="ts").text == "typed"
    run(sandbox, "cd /tmp; kept=yes", language="bash")
    failed = sandbox.run_code("echo $kept $PWD; (exit 3)", language="bash", **WAITS)
    assert (failed.logs.stdout, failed.error.value) == (["yes /tmp\n"], "3")


@pytest.mark.parametrize(
    "language, code",
    [
        pytest.param("python", "import os; print(os.environ['WHOSE'])", marks=pytest.mark.vm),
        ("javascript", "console.log(process.env.WHOSE)"),
        ("bash", 'printf "%s\\n" "$WHOSE"'),
    ],
)
def test_a_call_s_variables_last_only_for_it(sandbox, language, code):
    odd = "'\"\\ $(id) `id` ${x}\n"
    assert printed(sandbox, code, language=language, envs={"WHOSE": odd}) == odd + "\n"
    assert printed(sandbox, code, language=language) == "the sandbox's\n"


@pytest.mark.parametrize(
    "language, endless, after",
    [
        ("python", "left = 'kept'; print(flush=True)\nwhile True: pass", "print(left)"),
        ("javascript", "var left = 'kept'; console.log(); for (;;);", "console.log(left)"),
        ("javascript", "left = 'kept'; console.log(); await new Promise(() => {})", "console.log(left)"),
        ("bash", "left=kept; echo; while :; do sleep 9; done", "echo $left"),
    ],
)
def test_code_is_interrupted_when_its_client_leaves(sandbox, language, endless, after):
    def leave(_):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        sandbox.run_code(endless, language=language, on_stdout=leave, **WAITS)
    assert printed(sandbox, after, language=language) == "kept\n"


def test_contexts_are_apart_and_can_be_restarted_while_busy(sandbox):
    context = sandbox.create_code_context(cwd="/tmp", request_timeout=PATIENCE)
    listed = sandbox.list_code_contexts()
    assert [each.language for each in listed[:2]] == ["python", "javascript"] and listed[-1] == context
    run(sandbox, "outer = 1")
    assert run(sandbox, "import os; os.getcwd(), 'outer' in dir()", context=context).text == "('/tmp', False)"

    restart = threading.Thread(target=sandbox.restart_code_context, args=[context])
    busy = "inner = 1; print(flush=True)\nwhile True: pass"
    assert sandbox.run_code(busy, context=context, on_stdout=lambda _: restart.start(), **WAITS).error
    restart.join()
    assert sandbox.run_code("inner", context=context, **WAITS).error.name == "NameError"
    sandbox.remove_code_context(context)
    with pytest.raises(NotFoundException):
        sandbox.run_code("1", context=context)


def test_a_kernel_that_dies_says_so_and_is_replaced(sandbox):
    died = sandbox.run_code("echo last; exit", language="bash", **WAITS)
    assert (died.logs.stdout, died.error.name) == (["last\n"], "KernelDied")
    assert printed(sandbox, "echo new", language="bash") == "new\n"


def test_bad_requests_are_refused_with_the_reason(sandbox):
    for attempt, reason in [
        (lambda: sandbox.run_code("1", language="cobol"), "no kernel for cobol: use bash, javascript"),
        (lambda: sandbox.run_code("1", envs={"A=B": ""}), "env_vars"),
        (lambda: sandbox.run_code("\0"), "without NUL"),
        (lambda: sandbox.create_code_context(cwd="/absent"), "/absent is not a directory"),
    ]:
        with pytest.raises(SandboxException, match=reason):
            attempt()
    body = json.dumps({"code": "1"})
    assert request("POST", "/execute", body, {"Host": sandbox.get_host(49999)}).status == 401


@pytest.mark.vm
def test_each_copy_draws_numbers_of_its_own(fresh):
    one, two = fresh(kind=Sandbox), fresh(kind=Sandbox)
    assert run(one, DRAW).text != run(two, DRAW).text
    draws = [("python", DRAW), ("python", "import numpy; numpy.random.rand()"), ("js", "Math.random()")]
    for language, code in draws:
        run(one, code, language=language)
    copies = one.fork(count=2, timeout=3600, request_timeout=PATIENCE)
    for language, code in draws:
        assert len({run(each, code, language=language).text for each in [one, *copies]}) == 3
    for copy in copies:
        copy.kill()


def test_the_async_client_and_a_pause(sandbox):
    async def journey():
        other = await AsyncSandbox.connect(sandbox.sandbox_id, timeout=3600)
        await other.run_code("asleep = 'kept'", **WAITS)
        await other.pause()
        await other.connect(timeout=3600)
        return await other.run_code("asleep", **WAITS)

    assert asyncio.run(journey()).text == "kept"


@pytest.mark.soak
def test_the_server_comes_back_if_it_is_killed(sandbox):
    def answers():
        try:
            return sandbox.run_code("'back'", **WAITS).text == "back"
        except TimeoutException:
            return False

    sandbox.commands.run("pkill -KILL -f '^python3 .*server.py'", user="root")
    eventually(answers)


@pytest.mark.soak
def test_a_kernel_that_the_user_installs(sandbox):
    argv = ["python3", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"language": "Own", "display_name": "Own", "argv": argv}
    sandbox.files.write("/usr/local/share/jupyter/kernels/mine/kernel.json", json.dumps(spec), user="root")
    assert printed(sandbox, "import os; print(os.environ['WHOSE'])", language="own") == "the sandbox's\n"
    assert "set them on the sandbox" in sandbox.run_code("1", language="own", envs={"A": "b"}).error.value
