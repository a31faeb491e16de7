import pyotp
from playwright.sync_api import expect

from tests.support.access import with_password
from tests.support.site import sign_in
from tests.support.web import PASSWORD


def test_a_sign_in_that_expires_during_a_poll_takes_the_whole_page_there_and_back(world, site):
    agent = world.person("support")
    page = site.window(agent)
    page.goto("/?tab=all")
    world.clock.advance(31 * 60)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible(timeout=20_000)
    expect(page.get_by_role("search")).to_have_count(0)
    sign_in(page, agent.name, PASSWORD)
    expect(page).to_have_url(f"{site.url}/?tab=all")


def test_a_person_turns_on_two_step_and_signs_in_with_a_code(world, site):
    agent = with_password(world, "support")
    page = site.window(agent)
    page.goto("/account")
    page.get_by_role("link", name="Set up").click()
    expect(page.locator("svg.qr")).to_be_visible()
    page.get_by_text("Cannot scan it?").click()
    app = pyotp.TOTP(page.locator(".secret p").inner_text())
    page.fill("[name=code]", app.at(world.clock.now))
    page.fill("[name=current]", PASSWORD)
    page.get_by_role("button", name="Turn on").click()
    page.get_by_role("link", name="I have saved them").click()
    expect(page.get_by_text("10 codes are left.")).to_be_visible()

    page.locator("summary.avatar").click()
    page.get_by_role("button", name="Sign out").click()
    world.clock.advance(30)
    sign_in(page, agent.name, PASSWORD)
    page.fill("[name=code]", app.at(world.clock.now))
    page.press("[name=code]", "Enter")
    expect(page).to_have_url(f"{site.url}/")
