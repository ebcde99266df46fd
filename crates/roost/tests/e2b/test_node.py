"""The JavaScript SDK, and E2B's command line."""

import json
import os
import subprocess
from pathlib import Path

import pytest


def e2b(*words, input=""):
    ran = subprocess.run(["e2b", "sandbox", *words], input=input, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.mark.vm
def test_the_javascript_sdk():
    journey = Path(__file__).with_name("journey.mjs").read_text()
    node = ["node", "--input-type=module"]
    subprocess.run(node, input=journey, text=True, cwd=os.environ["E2B_CLIENTS"], check=True)


def test_the_command_line():
    e2b("create", "--detach", "base")
    made = max(json.loads(e2b("list", "--format", "json")), key=lambda info: info["startedAt"])["sandboxId"]
    assert e2b("exec", made, "--", "tr", "a-z", "A-Z", input="quiet") == "QUIET"
    assert "tr a-z" in e2b("logs", made)
    e2b("pause", made)
    assert json.loads(e2b("info", made, "--format", "json"))["state"] == "paused"
    e2b("resume", made)
    assert "Metrics" in e2b("metrics", made)
    e2b("kill", made)
    assert made not in e2b("list")
