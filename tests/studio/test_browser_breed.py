"""The Breed screen in a browser."""

from playwright.sync_api import expect

from tests.studio.actions import click_button, open_preset, replace_rules, wait_for_notification


def wait_for_grid(page, title):
    expect(page.get_by_text(title, exact=True)).to_be_visible()
    expect(page.locator(".variant:not(.pending) img[src]")).to_have_count(12)


def read_script(page):
    page.get_by_role("button", name="Python for this generation").click()
    script = page.get_by_label("Python", exact=True).text_content()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    return script


def test_invalid_text_from_the_editor_is_reported_beside_a_grid(page):
    open_preset(page, "plant")
    replace_rules(page, "axiom: F\nsteps: many")
    expect(page.locator(".error-line")).to_have_text("steps: many")
    click_button(page, "Breed")
    wait_for_notification(page, "line 2")
    wait_for_grid(page, "fern, generation 1")


def test_breed_go_back_restart_and_edit(page, server):
    page.get_by_role("tab", name="Breed").click()
    wait_for_grid(page, "fern, generation 1")
    first_script = read_script(page)
    page.get_by_role("button", name="Variant 2", exact=True).click()
    for key in ("ArrowDown", "Space"):
        page.keyboard.press(key)
    sixth = page.get_by_role("button", name="Variant 6", exact=True)
    expect(sixth).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("b")
    wait_for_grid(page, "fern, generation 2")
    second_script = read_script(page)
    assert ".crossover(" in second_script

    page.get_by_role("button", name="Back").click()
    wait_for_grid(page, "fern, generation 1")
    with page.expect_event("load"):
        server.restart()
    wait_for_grid(page, "fern, generation 1")
    expect(page.get_by_role("button", name="Breed 2 favourites")).to_be_visible()
    assert read_script(page) == first_script
    page.get_by_role("button", name="fern, generation 2").click()
    wait_for_grid(page, "fern, generation 2")
    assert read_script(page) == second_script

    page.get_by_role("button", name="Edit Variant 3").click()
    expect(page.get_by_role("tab", name="Edit")).to_have_attribute("aria-selected", "true")
