from playwright.sync_api import expect

from console.access import tokens


def test_a_submit_token_is_asked_for_approved_and_shown_once(world, site):
    finance, admin = site.window(world.person("finance1")), site.window(world.person("admin"))
    admin.goto("/admin/tokens")
    admin.get_by_role("link", name="Create a token").click()
    admin.fill("[name=name]", "platform")
    admin.check("[value=submit]")
    admin.fill("[name=reason]", "The platform goes live.")
    admin.get_by_role("button", name="Create this token").click()

    finance.goto(admin.get_by_role("link", name="Create the API token").get_attribute("href"))
    expect(finance.get_by_text("which can submit payments").first).to_be_visible()
    with finance.expect_navigation():
        finance.locator("form[action$='/approve'] button").first.click()

    admin.reload()
    admin.get_by_role("button", name="Show the secret").click()
    secret = admin.locator(".secret p").inner_text()
    assert tokens.authenticate(world.runtime, secret).scopes == {"submit"}
    admin.get_by_role("link", name="Done").click()
    expect(admin.get_by_text("Active")).to_be_visible()
    expect(admin.get_by_role("button", name="Show the secret")).to_have_count(0)
