#!/usr/bin/env python3
"""An agent that speaks the Agent Client Protocol, keeps no sessions, and can misbehave."""
import json
import os
import sys


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def act(word):
    """Returns whether the turn ends."""
    if word == "who":
        say(" ".join([*sys.argv[1:], os.environ["GREETING"], os.environ["OPENAI_API_KEY"]]))
    elif word == "garbage":
        print("not json\n[]\n" + json.dumps({"method": "session/update", "params": 7}), flush=True)
        update("plan", entries=[{"content": "x" * 100_000}] * 150)
        say("still here")
    elif word == "delete":
        update("tool_call", toolCallId="c", title="Remove it", kind="execute", rawInput={"command": "rm x"})
        options = [{"optionId": kind, "kind": kind} for kind in ["allow_always", "allow_once", "reject_once"]]
        params = {"toolCall": {"toolCallId": "c"}, "options": options}
        send(id=1, method="session/request_permission", params=params)
        chosen = json.loads(input())["result"]["outcome"]["optionId"]
        content = [{"type": "content", "content": {"type": "text", "text": chosen}}]
        update("tool_call_update", toolCallId="c", status="completed", content=content)
    elif word == "many":
        for call in range(5000):
            update("tool_call", toolCallId=str(call), title="Count", status="completed")
    elif word == "crash":
        say("going")
        sys.exit("out of luck")
    else:
        say("That is all.")
    return word != "hang"


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif request["method"] == "session/new":
        send(id=request["id"], result={"sessionId": "s"})
    elif request["method"] == "session/prompt" and act(request["params"]["prompt"][-1]["text"]):
        send(id=request["id"], result={"stopReason": "end_turn"})
