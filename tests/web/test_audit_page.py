import html
import re
from pathlib import Path

import pytest

import console
from console.audit.record import record
from console.domain.refusals import Refused
from console.domain.states import Action
from console.web.pages.audit.refusals import REFUSALS
from tests.support.sheets import records_of
from tests.support.web import signed_in

RANDOM_KEY = "7d9f0335-8dcc-4054-9bf9-0dbd61d36906"


def entries(response):
    return [int(number) for number in re.findall(r'id="entry-(\d+)"', response.text)]


@pytest.mark.usefixtures("both_engines")
def test_entries_are_in_plain_words_and_can_be_filtered(world):
    first, second = world.hand_over(), world.hand_over()
    with pytest.raises(Refused):
        world.act(Action.RETRY, first, world.person("viewer"))
    world.clock.advance(15 * 3600 - 1)  # the last second of 2 March in São Paulo
    asked = world.act(Action.CANCEL, second, reason="<b>Asked</b> twice")
    world.clock.advance(1)
    world.approve(asked.approval_id)
    client = signed_in(world, world.person("viewer"))

    page = client.get("/audit").text
    assert "Their role does not allow it." in page
    assert "&lt;b&gt;Asked&lt;/b&gt; twice" in page
    assert f'href="/operations/{second.id}"' in page
    assert f'href="/approvals/{asked.approval_id}"' in page
    for query, expected in {
        "": [3, 2, 1],
        "person=Finance1@payops.example": [3],
        "action=cancel": [2],
        "refused=1": [1],
        f"subject={first.id}": [1],
        f"subject={second.external_id}": [3, 2],
        "to=2026-03-02": [2, 1],
        "from=2026-03-03": [3],
        "person=nobody": [],
    }.items():
        assert entries(client.get(f"/audit?{query}")) == expected, query


def test_paging_and_the_export_reach_every_entry_once(world):
    viewer = world.person("viewer")
    with world.store.write() as tx:
        for _ in range(510):
            record(tx, viewer, "check")
    client, url, seen = signed_in(world, viewer), "/audit?action=check", []
    while url:
        response = client.get(url)
        seen += entries(response)
        link = re.search(r'rel="next" href="([^"]+)"', response.text)
        url = link and html.unescape(link[1])
    exported = records_of(client.get("/export/audit.csv?action=check"))
    assert seen == [int(row["Entry"]) for row in exported] == list(range(510, 0, -1))


def test_a_random_pix_key_in_a_reason_is_masked(world):
    operation = world.hand_over()
    with world.store.write() as tx:
        tx.get_one(type(operation), operation.id).destination = RANDOM_KEY
    world.act(Action.CANCEL, operation, reason=f"Not {RANDOM_KEY}")
    client = signed_in(world, world.person("viewer"))
    for url in ("/audit", "/export/audit.csv", "/reports/period", "/export/period.csv"):
        assert "Not 7d9f****6906" in client.get(url).text, url


@pytest.mark.parametrize(
    "query", ["before=x", f"before={'9' * 30}", "from=0001-01-01", "refused=no", "person=%0A%01x"]
)
def test_a_bad_filter_is_refused(world, query):
    assert signed_in(world, world.person("viewer")).get(f"/audit?{query}").status_code == 422


def test_every_refusal_that_a_person_can_meet_has_words():
    only_for_the_platform = ("intake.py", "feed.py")
    codes = {
        code
        for file in Path(console.__file__).parent.rglob("*.py")
        if file.name not in only_for_the_platform
        for code in re.findall(r'\brefusal\(\s*"(\w+)"', file.read_text())
    }
    assert "stale" in codes
    assert codes - REFUSALS.keys() == set()
