"""One HTTP exchange, bounded in time and size, that knows whether anything left.

It drives an httpx transport directly. So there is no cookie jar, no redirect, no proxy from the
environment and no decompression but our own.
"""

import asyncio
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import httpx

from console.domain.causes import Cause
from console.gateway.charsets import as_utf8
from console.gateway.connections import Connections
from console.gateway.redaction import redact, safe_headers
from console.gateway.values import as_label

_NEVER_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_KEPT_OF_A_BROKEN_BODY = 16 * 1024
_MAX_ERROR_LENGTH = 255


@dataclass(slots=True)
class Answer:
    """What came back, with the secrets taken out. It is whole only if there is no `failure`."""

    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = field(default=b"", repr=False)
    failure: Cause | None = None
    error: str | None = None

    @property
    def nothing_left(self) -> bool:
        return self.failure in (Cause.NEVER_CONNECTED, Cause.LEASE_PASSED)


class _Stop(Exception):
    def __init__(self, cause: Cause, error: str) -> None:
        super().__init__(error)
        self.cause = cause


class Exchange:
    def __init__(
        self,
        request: httpx.Request,
        *,
        max_bytes: int,
        secrets: Sequence[bytes],
        is_late: Callable[[], bool] = lambda: False,
    ) -> None:
        self._request = request
        self._max_bytes = max_bytes
        self._secrets = secrets
        self._is_late = is_late
        self._connecting = False
        self._answer = Answer()
        self._body = bytearray()

    async def run(self, connections: Connections, deadline: float) -> Answer:
        """`deadline` is on the event loop's clock."""
        answer = self._answer
        self._request.extensions["trace"] = self._trace
        try:
            async with asyncio.timeout_at(deadline), connections.borrow() as transport:
                self._stop_if_late()
                response = await transport.handle_async_request(self._request)
                try:
                    await self._read(response)
                finally:
                    await response.aclose()
        # Not only httpx's errors: ssl's and anyio's get through it, and each needs a verdict.
        except Exception as error:
            answer.failure = self._cause_of(error)
            answer.error = self._describe(error)
        # Twice: UTF-16 hides a secret until it is decoded, and a wrong charset hides it after.
        answer.body = redact(self._as_utf8(redact(bytes(self._body), self._secrets)), self._secrets)
        if answer.failure:
            answer.body = answer.body[:_KEPT_OF_A_BROKEN_BODY]
        return answer

    @property
    def unredacted_body(self) -> bytes:
        """For a login alone: the gateway may grant the very token that we blank."""
        return self._as_utf8(bytes(self._body))

    def _as_utf8(self, body: bytes) -> bytes:
        return as_utf8(body, self._answer.headers.get("content-type"))

    async def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.started":
            self._connecting = True
        elif event == "http11.send_request_headers.started" and (
            info["request"].method != b"CONNECT"  # that one only asks a proxy for a tunnel
        ):
            self._stop_if_late()  # connecting took time, and the process may have been frozen
            self._connecting = False

    def _stop_if_late(self) -> None:
        if self._is_late():
            raise _Stop(Cause.LEASE_PASSED, "the time allowed for this call had passed")

    async def _read(self, response: httpx.Response) -> None:
        self._answer.status = response.status_code
        self._answer.headers = safe_headers(
            (self._text(name), self._text(value)) for name, value in response.headers.raw
        )
        assert isinstance(response.stream, httpx.AsyncByteStream)
        async for chunk in response.stream:
            self._body += chunk
            self._stop_if_oversized()
        # We ask for no compression, but a proxy may compress all the same.
        if self._body and self._answer.headers.get("content-encoding") in ("gzip", "deflate"):
            inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
            packed, self._body = self._body, bytearray()
            self._body += inflater.decompress(packed, self._max_bytes + 1)
            self._stop_if_oversized()
            if not inflater.eof:
                raise _Stop(Cause.UNREADABLE_REPLY, "the compressed reply is cut short")

    def _stop_if_oversized(self) -> None:
        if len(self._body) > self._max_bytes:
            raise _Stop(Cause.OVERSIZED_REPLY, f"the reply is over {self._max_bytes} bytes")

    def _cause_of(self, error: Exception) -> Cause:
        if isinstance(error, _Stop):
            return error.cause
        if self._connecting or isinstance(error, _NEVER_CONNECTED):
            return Cause.NEVER_CONNECTED
        if isinstance(error, TimeoutError | httpx.TimeoutException):
            return Cause.TIMEOUT
        return Cause.UNREADABLE_REPLY if isinstance(error, zlib.error) else Cause.CONNECTION_LOST

    def _describe(self, error: Exception) -> str:
        name = "" if isinstance(error, _Stop) else type(error).__name__
        text = ": ".join(filter(None, (name, str(error))))
        return as_label(self._text(text.encode(errors="replace")), _MAX_ERROR_LENGTH)

    def _text(self, data: bytes) -> str:
        return redact(data, self._secrets).decode(errors="replace")
