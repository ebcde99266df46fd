"""The HTTP API that e2b-code-interpreter calls. roost's server checks the access token in front of it."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from contexts import Context, Contexts
from kernel import Event, Refusal

PORT = 49999
MAX_REQUEST = 64 << 20

contexts = Contexts()


async def body_of(request: web.Request) -> dict[str, Any]:
    try:
        body = await request.json()
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise Refusal(400, "the body must be a JSON object")
    return body


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value or value.encode(errors="replace").decode() != value:
        raise Refusal(400, f"{name} must be a string of Unicode without NUL")
    return value


def optional(body: dict[str, Any], name: str) -> str:
    return "" if body.get(name) is None else text(name, body[name])


def variables(given: object) -> dict[str, str]:
    if not isinstance(given, dict) or not all(text("a name", name) and "=" not in name for name in given):
        raise Refusal(400, "env_vars must be an object whose names are not empty and hold no `=`")
    return {name: text(name, value) for name, value in given.items()}


def describe(context: Context) -> dict[str, str]:
    return {"id": context.id, "language": context.language, "cwd": context.cwd}


async def execute(request: web.Request) -> web.StreamResponse:
    body = await body_of(request)
    code, env = text("code", body.get("code")), variables(body.get("env_vars") or {})
    named, language = optional(body, "context_id"), optional(body, "language")
    if named and language:
        raise Refusal(400, "give context_id or language, not both")
    context = contexts.find(named) if named else contexts.default(language)
    response = web.StreamResponse(headers={"content-type": "application/x-ndjson"})

    async def send(event: Event) -> None:
        await response.write(json.dumps(event).encode() + b"\n")

    await response.prepare(request)
    await context.execute(code, env, send)
    return response


async def create(request: web.Request) -> web.Response:
    body = await body_of(request)
    context = await contexts.create(optional(body, "language"), optional(body, "cwd"))
    return web.json_response(describe(context))


async def list_all(_: web.Request) -> web.Response:
    return web.json_response([describe(context) for context in contexts.all.values()])


async def restart(request: web.Request) -> web.Response:
    await contexts.find(request.match_info["id"]).restart()
    return web.json_response(None)


async def remove(request: web.Request) -> web.Response:
    await contexts.remove(request.match_info["id"])
    return web.json_response(None)


async def health(_: web.Request) -> web.Response:
    return web.json_response("OK")


async def explain(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    """The SDKs show an error's body as it is."""
    try:
        return await handler(request)
    except Refusal as refusal:
        return web.Response(status=refusal.status, text=str(refusal))


async def application() -> web.Application:
    await contexts.default("python").warm_up()
    # Node cannot be reseeded, so it starts at its first use, and never in a template.
    contexts.default("javascript")
    app = web.Application(middlewares=[web.middleware(explain)], client_max_size=MAX_REQUEST)
    app.add_routes([
        web.get("/health", health),
        web.post("/execute", execute),
        web.get("/contexts", list_all),
        web.post("/contexts", create),
        web.post("/contexts/{id}/restart", restart),
        web.delete("/contexts/{id}", remove),
    ])
    return app


if __name__ == "__main__":
    web.run_app(application(), host="0.0.0.0", port=PORT, handler_cancellation=True, access_log=None)
