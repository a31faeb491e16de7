"""Calling a WSGI application directly, so that no server or test client is in the timing."""

import io
import time
from urllib.parse import urlencode

from werkzeug.test import EnvironBuilder


class Visitor:
    def __init__(self, app, cookie):
        self._app = app
        headers = {"Cookie": cookie, "Accept-Language": "en-US,en;q=0.9"}
        self._environ = EnvironBuilder(headers=headers).get_environ()

    def chunks(self, address, form=None, status=200):
        path, _, query = address.partition("?")
        body, answers = urlencode(form or {}).encode(), []
        environ = self._environ | {"PATH_INFO": path, "QUERY_STRING": query}
        if form:
            environ |= {"REQUEST_METHOD": "POST", "wsgi.input": io.BytesIO(body)}
            environ["CONTENT_TYPE"] = "application/x-www-form-urlencoded"
            environ["CONTENT_LENGTH"] = str(len(body))
        chunks = self._app(environ, lambda *answer: answers.append(answer))
        yield from chunks
        chunks.close()
        said, headers = answers[0][:2]
        assert said.startswith(str(status)), (address, said)
        self.location = dict(headers).get("Location")

    def page(self, *request, **options):
        return b"".join(self.chunks(*request, **options)).decode()

    def milliseconds(self, address, *, showing, form=None, status=200):
        """A quick answer counts only if it is the right one."""
        began = time.perf_counter()
        page = self.page(address, form, status)
        taken = time.perf_counter() - began
        assert showing in (self.location or page), (address, showing)
        return taken * 1000
