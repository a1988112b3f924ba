"""The Learn screen in a browser."""

import json
import os

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"


def test_maze_policy_and_match_set(page, server):
    page.get_by_role("tab", name="Learn").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".policy img")).to_be_visible()
    expect(page.get_by_text("Finished after 1,000 trials")).to_be_visible()
    expect(page.get_by_text("steps to food (optimum 4.61)")).to_be_visible()

    other_page = page.context.new_page()
    other_page.goto(server.url)
    other_page.get_by_role("tab", name="Learn").click()
    other_page.get_by_label("Trials").fill("1000000")
    other_page.get_by_role("button", name="Start").click()
    other_page.get_by_role("button", name="Stop").click()
    expect(other_page.get_by_text("Stopped")).to_be_visible()
    other_page.close()

    page.reload()
    expect(page.get_by_text("Finished after 1,000 trials")).to_be_visible()
    expect(page.locator(".policy rect")).to_be_visible()
    side = page.locator(".policy").bounding_box()["width"] / 9
    page.locator(".policy").click(position={"x": 7.5 * side, "y": 2.5 * side})  # below the food
    expect(page.locator('.policy rect[x="448"][y="128"]')).to_be_visible()
    expect(page.get_by_text("rules match. The answer is")).to_be_visible()
    expect(page.get_by_text("Input 1110101000001000: the neighbours")).to_be_visible()


def test_supervised_learner_is_not_offered_for_a_maze(page):
    def select_option(label, name):
        page.get_by_role("combobox", name=label).click()
        page.get_by_role("option", name=name).click()
        expect(page.get_by_role("option")).to_have_count(0)

    page.get_by_role("tab", name="Learn").click()
    select_option("Task", "Parity")
    select_option("Learner", "UCS")
    learner = page.get_by_role("combobox", name="Learner")
    expect(learner).to_have_value("UCS: supervised")
    select_option("Task", "Woods 2")
    expect(learner).to_have_value("XCS: accuracy of payoff")
    learner.click()
    expect(page.get_by_role("option")).to_have_count(2)


def test_a_new_run_drops_the_oldest_of_50(page, server):
    titles = {f"{index:016x}": f"run {index}" for index in range(50)}
    state = {"learn": {"run_titles": titles, "task": "woods1", "trials": 1}}
    (path := server.directory / "tabs" / "full.json").write_text(json.dumps(state))
    os.utime(path, (2**32, 2**32))  # a new tab copies the latest state
    page = page.context.new_page()
    page.goto(server.url)
    page.get_by_role("tab", name="Learn").click()
    path.unlink()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("Finished after 1 trial", exact=True)).to_be_visible()
    page.get_by_role("combobox", name="Runs").click()
    expect(page.get_by_role("option").first).to_contain_text("XCS on Woods 1")
    page.keyboard.press("End")
    expect(page.get_by_role("option").last).to_have_text("run 1")


def test_table_shows_users_text_as_text(page):
    page.get_by_role("tab", name="Learn").click()
    page.get_by_role("button", name="A table").click()
    rows = "".join(f"{x % 30};{'<b>high</b>' if x % 30 > 14 else 'low'}\n" for x in range(45))
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": f"{MARKUP};level\n{rows}".encode()}
    page.locator(".screen:visible input[type=file]").set_input_files(file)
    expect(page.get_by_text("a.csv: 2 columns")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text("fitted to all 45 rows")).to_be_visible()
    expect(page.get_by_label("Rules", exact=True)).to_contain_text(MARKUP)
    for value, answer in (("2", "low"), ("28", "<b>high</b>")):
        page.get_by_role("spinbutton", name=MARKUP).fill(value)
        expect(page.get_by_text(f"The answer is {answer}")).to_be_visible()
    expect(page.locator("img[src=x], .screen b")).to_have_count(0)
