"""The Evolve screen in a browser."""

from playwright.sync_api import expect

from tests.studio.actions import wait_for_notification


def draw_tree(page):
    page.get_by_role("button", name="Draw").click()
    for index, (start, end) in enumerate([((220, 400), (220, 60)), ((220, 250), (90, 120))], 1):
        for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
            page.locator(".sketch").hover(position={"x": x, "y": y})
            press()
        expect(page.locator(".sketch polyline")).to_have_count(index)
    for key in ("ArrowUp", "Space", "PageUp", "ArrowRight", "Space", "ArrowUp"):
        page.get_by_label("Drawing", exact=True).press(key)
    expect(page.locator(".sketch circle")).to_have_attribute("cy", "370")
    keyboard_stroke = page.locator(".sketch polyline").nth(2)
    expect(keyboard_stroke).to_have_attribute("points", "220,390 220,390 230,380 240,380")
    page.get_by_role("button", name="Use this drawing").click()


def test_draw_evolve_reload_stop_and_edit(page):
    page.get_by_role("tab", name="Evolve").click()
    expect(page.get_by_text("Target: fern.png")).to_be_visible()
    bad_file = {"name": "notes.png", "mimeType": "image/png", "buffer": b"not a picture"}
    page.locator(".screen:visible input[type=file]").set_input_files(bad_file)
    wait_for_notification(page, "notes.png")

    draw_tree(page)
    expect(page.get_by_text("Target: drawing.png")).to_be_visible()
    page.get_by_role("button", name="10 min").click()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("Best so far")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("Stopped after generation")).to_be_visible()

    simplest = page.locator(".front .tile").last
    simplest.click()
    expect(simplest).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Open in the editor").click()
    expect(page.locator(".cm-content")).to_contain_text("kind: ifs")
