"""Serving the application with waitress."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

# Waitress reads a whole body before the application can refuse it; its own default is 1 GiB.
_MAX_BODY_BYTES = 4 * 1024 * 1024
_THREADS = 8
_FINISH_S = 25  # longer than a request waits for the database


class CannotListen(OSError):
    """The message names the address and the cause."""


@contextmanager
def serving(app: Flask, host: str, port: int) -> Iterator[int]:
    """Serve from a thread, and give the port. Leaving the block lets open requests finish."""
    listener = _listen(host, port)
    channels: dict[int, Any] = {}
    server: Any = create_server(
        app,
        map=channels,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=500,
        max_request_body_size=_MAX_BODY_BYTES,
        clear_untrusted_proxy_headers=False,  # the application decides: see trusted_proxies
        asyncore_use_poll=True,
        ident=None,
    )
    stopping = threading.Event()

    def poll() -> None:
        wasyncore.loop(timeout=0.1, map=channels, use_poll=True, count=1)

    def loop() -> None:
        while not stopping.is_set():
            poll()
        # A proxy whose connection is refused tries another process at once.
        server.del_channel()
        listener.close()
        deadline = time.monotonic() + _FINISH_S
        while any(map(_is_busy, channels.values())) and time.monotonic() < deadline:
            poll()

    thread = threading.Thread(target=loop, name="web")
    port = listener.getsockname()[1]
    thread.start()
    try:
        yield port
    finally:
        stopping.set()
        thread.join()
        server.task_dispatcher.shutdown()
        wasyncore.close_all(channels)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CannotListen(error.errno, f"Cannot listen on {host} port {port}: {cause}.") from None


def _is_busy(channel: Any) -> bool:
    """A request is arriving, waiting or running, or its answer has not all left."""
    return isinstance(channel, HTTPChannel) and bool(
        channel.request or channel.requests or channel.total_outbufs_len
    )
