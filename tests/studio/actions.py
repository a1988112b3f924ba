"""Steps that several browser tests take."""

from playwright.sync_api import expect

RECORD_NOTIFICATIONS_SCRIPT = """
window.notifications = new Set();
new MutationObserver(() => {
  for (const element of document.getElementsByClassName('q-notification__message'))
    notifications.add(element.textContent);
}).observe(document, {childList: true, subtree: true});
"""


def wait_for_notification(page, pattern):
    """Wait for a notification that matches a regular expression, even one that has expired."""
    has_match = "pattern => [...notifications].some(text => text.match(pattern))"
    page.wait_for_function(has_match, arg=pattern)


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def open_preset(page, name):
    page.get_by_role("tab", name="Browse").click()
    click_button(page, name)
    wait_for_document(page, name)


def wait_for_document(page, name):
    expect(page.get_by_label("Name", exact=True)).to_have_value(name)
    expect(page.get_by_alt_text("Preview")).to_be_visible()
    wait_for_render(page)


def wait_for_render(page):
    expect(page.get_by_label("Rendering")).to_be_hidden()


def get_rules(page):
    return page.locator(".rule-editor .cm-content")


def replace_rules(page, text):
    get_rules(page).click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def upload_files(page, files):
    payloads = [{"name": n, "mimeType": "text/plain", "buffer": data} for n, data in files.items()]
    page.locator("input[type=file]").first.set_input_files(payloads)


def drag_pointer(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def get_center(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
