from playwright.sync_api import expect
from sqlalchemy import select

from console.operations import pauses
from console.store.tables.control import Hold


def test_a_person_pauses_sends_and_the_banner_goes_by_itself_once_another_resumes(world, site):
    page = site.window(world.person("support"))
    page.goto("/incidents")
    page.get_by_text("Pause sends").click()
    page.get_by_label("What to pause").select_option("withdrawal")
    page.get_by_label("Reason").fill("Bank maintenance")
    page.get_by_role("button", name="Pause", exact=True).click()
    banners = page.locator("#banners")
    expect(banners).to_contain_text("Withdrawals to main are paused.")

    (hold,) = world.rows(select(Hold))
    pauses.resume(world.runtime, world.person("finance1"), hold.id, reason="It is over.")
    page.wait_for_load_state()
    page.evaluate("htmx.trigger('#incidents', 'refresh')")

    expect(banners).not_to_contain_text("paused")
    expect(page.locator(".banner")).to_have_count(1)  # no worker, and only at the top
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)


def test_pasted_trace_ids_become_one_table_and_the_rest_are_named(world, site):
    known = [world.attempts(world.unknown())[0].trace_id for _ in range(2)]
    page = site.window(world.person("support"))
    page.goto("/incidents")
    page.get_by_label("Look up many trace_ids").fill("\n".join([*known, "f0" * 16]))
    page.get_by_role("button", name="Find them").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.locator("#missing")).to_have_text("f0" * 16)
