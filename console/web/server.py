"""Serving the application with waitress."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

# Waitress reads a whole body before the application can refuse it; its own default is 1 GiB.
_MAX_BODY_BYTES = 4 * 1024 * 1024
_THREADS = 8
_FINISH_S = 10


@contextmanager
def serving(app: Flask, host: str, port: int) -> Iterator[int]:
    """Serve from a thread, and give the port. Leaving the block lets open requests finish."""
    sockets: dict[int, Any] = {}
    server: Any = create_server(
        app,
        map=sockets,
        host=host,
        port=port,
        threads=_THREADS,
        connection_limit=500,
        max_request_body_size=_MAX_BODY_BYTES,
        clear_untrusted_proxy_headers=False,  # the application decides: see trusted_proxies
        asyncore_use_poll=True,
        ident=None,
    )
    stopping = threading.Event()

    def loop() -> None:
        while not stopping.is_set():
            wasyncore.loop(timeout=0.1, map=sockets, use_poll=True, count=1)

    thread = threading.Thread(target=loop, name="web")
    thread.start()
    try:
        yield int(getattr(server, "effective_port", port))
    finally:
        server.task_dispatcher.shutdown(cancel_pending=False, timeout=_FINISH_S)
        stopping.set()
        thread.join()
        wasyncore.close_all(sockets)
