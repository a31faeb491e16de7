"""Reading a page as a person does: its words, and the forms that it offers."""

from html.parser import HTMLParser


class _Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.words, self.forms, self._fields = [], {}, {}
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        named = dict(attributes)
        if tag == "form":
            self._fields = self.forms[named.get("action")] = {}
        elif tag == "input" and named.get("type") == "hidden":
            self._fields.setdefault(named["name"], []).append(named["value"])

    def handle_data(self, data):
        self.words += data.split()


def words(response):
    return " ".join(_Page(response).words)


def forms(response):
    """The hidden fields of each form, by its action."""
    return _Page(response).forms


def send(client, page, path, /, **typed):
    """Fill in and post the form of `page` that leads to `path`."""
    return client.post(path, data=forms(page)[path] | typed)
