"""A gateway that pays whatever it is sent, as cheaply as it can, in a process of its own."""

import asyncio
import json
import os
import time
from contextlib import contextmanager
from dataclasses import dataclass

from tests.benchmarks.children import child, receive

_NO_OBJECTS = b'{"data": [], "next_cursor": null}'
_HEAD = (
    b"HTTP/1.1 %s\r\nContent-Type: application/json\r\n"
    b"Dracma-Trace-Id: %s\r\nContent-Length: %d\r\n\r\n"
)
_PAID = (
    b', "id": "w_%s", "status": "completed", "version": 1, '
    b'"updated_at": "2026-03-02T12:00:00Z", "end_to_end_id": "E%s"}'
)


@dataclass(frozen=True)
class Stub:
    base_url: str
    _pipe: object

    def seconds(self):
        """Waits for the last answer. Gives the time to it from the first send's arrival."""
        return receive(self._pipe)

    def is_done(self):
        return self._pipe.poll()


@contextmanager
def stub_gateway(sends, delay_s=0):
    with child(_serve, sends, delay_s) as pipe:
        yield Stub(f"http://127.0.0.1:{receive(pipe)}", pipe)


def _random_hex(size):
    return os.urandom(size).hex().encode()


def _serve(pipe, sends, delay_s):
    loop, paid, first = asyncio.new_event_loop(), set(), []

    class Connection(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.unread = transport, b""

        def data_received(self, data):
            self.unread += data
            head, is_whole, body = self.unread.partition(b"\r\n\r\n")
            length = head.lower().partition(b"content-length:")[2].partition(b"\r\n")[0]
            if not is_whole or len(body) < int(length or 0):
                return
            self.unread = b""
            if head.startswith(b"GET"):
                self.answer(b"200 OK", _NO_OBJECTS)
                return
            first[:] = first or [time.perf_counter()]
            if delay_s:
                loop.call_later(delay_s, self.pay, body)
            else:
                self.pay(body)

        def pay(self, body):
            self.answer(b"201 Created", body[:-1] + _PAID % (_random_hex(12), _random_hex(16)))
            paid.add(json.loads(body)["external_id"])
            if len(paid) == sends:
                pipe.send(time.perf_counter() - first[0])

        def answer(self, status, body):
            self.transport.write(_HEAD % (status, _random_hex(16), len(body)) + body)

    server = loop.run_until_complete(loop.create_server(Connection, "127.0.0.1", 0, backlog=256))
    pipe.send(server.sockets[0].getsockname()[1])
    loop.run_forever()
