from playwright.sync_api import expect


def test_the_top_box_keeps_the_lines_of_a_paste(world, site):
    paid = world.paid()
    page = site.window(world.person("viewer"))
    for absent in ("wdr_123456789", "98765432", "SAQ-77812"):
        page.focus("#search")
        page.keyboard.insert_text(f"{paid.external_id}\n{absent}")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.locator("#missing")).to_have_text(absent.lower())
