"""The editor's picture and its step bar in a browser."""

from playwright.sync_api import expect

from tests.studio.actions import (
    click_button,
    get_rules,
    open_preset,
    replace_rules,
    wait_for_render,
)


def test_zoom_works_after_a_context_menu(page):
    open_preset(page, "sierpinski")
    picture = page.get_by_label("Picture", exact=True)
    picture.hover()
    page.mouse.down(button="right")  # a context menu swallows the release
    get_rules(page).focus()
    page.keyboard.press("Control+End")
    page.keyboard.insert_text("palette: red\n")
    expect(page.get_by_role("textbox", name="palette")).to_have_value("red")
    wait_for_render(page)
    picture.press("+")
    expect(get_rules(page)).to_contain_text("view:")


def test_state_of_an_ifs_is_titled_as_a_point(page):
    open_preset(page, "sierpinski")
    click_button(page, "Step")
    expect(page.get_by_text("One point of the chaos game")).to_be_visible()
    replace_rules(page, "axiom: F\nsteps: 2\nF -> F+F\n")
    expect(page.get_by_text("One point of the chaos game")).to_have_count(0)
