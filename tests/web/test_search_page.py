import pytest

from tests.support.pages import listed, text_of
from tests.support.web import signed_in
from tests.support.world import CPF


@pytest.fixture
def client(world):
    return signed_in(world, world.person("viewer"))


def test_one_match_goes_straight_to_its_attempt_by_get_or_post(world, client):
    paid = world.paid()
    for response in (
        client.get(f"/search?q={paid.trace_id}"),
        client.submit("/search", q=paid.trace_id),
    ):
        assert response.status_code == 303
        assert response.location == f"/operations/{paid.id}?attempt=1#attempt-1"


def test_a_document_is_in_no_address_and_on_no_page(world, client):
    first = world.paid()
    assert listed(client.submit("/search", q=CPF)) == [first.id]
    second = world.paid()
    response = client.submit("/search", q=CPF)
    assert set(listed(response)) == {first.id, second.id}
    assert CPF not in response.text


def test_many_ids_give_one_table_and_those_not_found(world, client):
    first, second = world.paid(), world.refused()
    response = client.submit("/search", q=f"{first.trace_id}\r\n{'ab12' * 8}\r\n{second.trace_id}")
    assert listed(response) == [first.id, second.id]
    assert f"1 id was not found {'ab12' * 8}" in text_of(response)


def test_a_match_by_chance_is_listed_as_what_it_is_beside_the_id_that_missed(world, client):
    strangers = world.paid(customer="1234")
    response = client.submit("/search", q=f"trace_id={'ab12' * 8} duration_ms=1234")
    assert (response.status_code, listed(response)) == (200, [strangers.id])
    assert f"1 id was not found {'ab12' * 8} No id matched exactly" in text_of(response)
    assert "Customer reference: 1234" in text_of(response)


def test_a_document_that_missed_is_masked(world, client):
    world.paid()
    response = client.submit("/search", q=f"CPF\n{CPF}\n11144477735")
    assert "1 id was not found ***.444.777-**" in text_of(response)
    assert "11144477735" not in response.text


def test_no_hit_says_what_was_searched_masked_and_as_text(client):
    response = client.submit("/search", q=f"<b>saque</b> {CPF}")
    assert "<b>saque</b> ***.456.789-**" in text_of(response)
    assert CPF not in response.text


def test_too_much_text_is_refused_with_the_limit(client):
    response = client.submit("/search", q="a" * 70_000)
    assert response.status_code == 422
    assert "at most 65536 characters" in text_of(response)
