"""Reading a page as a person would, and the statements that it cost."""

import html
import re
from contextlib import contextmanager

from sqlalchemy import event


def text_of(response, element_id=None):
    """The visible text, of the page or of the section with that id."""
    markup = response.text
    if element_id:
        markup = re.search(rf'id="{element_id}"[^>]*>(.*?)</section>', markup, re.S)[1]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def listed(response):
    """The ids of the operations in a table, in order."""
    return re.findall(r'name="ids" value="([^"]+)"', response.text)


def primary_actions(response):
    return re.findall(r'class="button primary"[^>]*>([^<]+)<', response.text)


@contextmanager
def statements(world):
    """Each SELECT made inside the block, with its parameters."""
    made = []

    def note(_connection, _cursor, statement, parameters, *_rest):
        if statement.lstrip().startswith("SELECT"):
            made.append((statement, parameters))

    event.listen(world.store.engine, "before_cursor_execute", note)
    try:
        yield made
    finally:
        event.remove(world.store.engine, "before_cursor_execute", note)


def plan_of(world, statement):
    """SQLite's plan, as one text."""
    text, parameters = statement
    with world.store.engine.connect() as connection:
        steps = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {text}", parameters)
        return "; ".join(step.detail for step in steps)
