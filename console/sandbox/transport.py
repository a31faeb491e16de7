"""An httpx transport straight onto the core. It never waits: a timeout is raised at once."""

from collections.abc import AsyncIterator

import httpx

from console.sandbox.messages import Reply, Request, Wire
from console.sandbox.sandbox import Sandbox

_CHUNK_BYTES = 64 * 1024


class _Body(httpx.AsyncByteStream):
    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        body, wire = self._reply.body, self._reply.wire
        if wire is not Wire.WHOLE:
            body = body[: len(body) // 2]
        for start in range(0, len(body), _CHUNK_BYTES):
            yield body[start : start + _CHUNK_BYTES]
        if wire is Wire.TRUNCATE:
            raise httpx.RemoteProtocolError("The connection closed before the body was complete.")
        if wire is Wire.DRIP:
            raise httpx.ReadTimeout("The body never ended.")


class SandboxTransport(httpx.AsyncBaseTransport):
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        target, body = request.url.raw_path.decode(), await request.aread()
        headers = dict(request.headers.items())
        reply = self._sandbox.handle(Request(request.method, target, headers, body))
        patience_s = request.extensions.get("timeout", {}).get("read")
        if reply.wire is Wire.REFUSE:
            raise httpx.ConnectError("The connection was refused.")
        if reply.wire is Wire.DROP:
            raise httpx.RemoteProtocolError("The connection closed without a reply.")
        if reply.wire is Wire.HANG or (patience_s is not None and reply.delay_s > patience_s):
            raise httpx.ReadTimeout("No reply came.")
        return httpx.Response(reply.status, headers=dict(reply.headers), stream=_Body(reply))
