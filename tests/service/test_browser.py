"""The pages in real headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.server import noise

CHROMIUM = shutil.which("chromium")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
MARKUP = "<b>x</b>"
# Only a row above 4 that is also 여성 is "high".
TABLE = f"{MARKUP},성별,y\n" + "".join(
    f"{n % 10},{['남성', '여성'][n // 10 % 2]},{['<b>low', 'high'][n % 10 > 4 and n // 10 % 2]}\n"
    for n in range(200)
)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="put `chromium` on PATH to run this test")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@pytest.fixture
def complaints():
    return []


@pytest.fixture
def page(browser, api, complaints):
    """Fails the test if the console is left with an error, or anything is asked of another host."""
    site, asked = str(api.base_url), []
    with browser.new_context(base_url=site) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("console", lambda line: line.type in ("error", "warning") and complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda request: asked.append(request.url))
        yield page
    assert complaints == []
    assert asked
    assert [url for url in asked if not url.startswith((f"{site}/", f"blob:{site}/", "data:"))] == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def load_parts(page):
    for part in page.locator(".part").all():
        part.scroll_into_view_if_needed()
        expect(part.locator(".content")).to_have_attribute("aria-busy", "false")
    expect(page.locator(".problem")).to_have_count(0)


def refused(page, complaints, label, message):
    """The message stands beside the field, which has the focus."""
    field = page.get_by_label(label, exact=True).locator("visible=true")
    expect(field.locator("..").get_by_role("alert")).to_contain_text(message)
    expect(field).to_be_focused()
    assert "422" in complaints.pop()  # Chromium logs every refused request


def test_from_a_dropped_file_to_an_explained_prediction(page, complaints):
    page.goto("/")
    dropped = page.evaluate_handle(
        """text => {
            const data = new DataTransfer();
            data.items.add(new File([text], "dropped.csv"));
            return data;
        }""",
        TABLE,
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    page.get_by_label("Predict y").click()

    depth = page.get_by_role("textbox", name="max_depth", exact=True)
    page.get_by_label("Model name").fill("kept")
    depth.fill("0")
    press(page, "Train")
    refused(page, complaints, "max_depth", "not 0")
    depth.fill("2")
    press(page, "Train")
    expect(page.get_by_role("heading", level=1)).to_contain_text("kept:1")
    expect(page.locator("#scores .tiles dd").first).to_contain_text("1.000")
    load_parts(page)
    expect(page.get_by_role("tree")).to_contain_text(f"{MARKUP} ≤ 4.5")

    page.get_by_label(MARKUP, exact=True).fill("tall")
    press(page, "Predict")
    refused(page, complaints, MARKUP, "tall")
    page.get_by_label(MARKUP, exact=True).fill("7")
    page.get_by_label("성별", exact=True).select_option(label="여성")
    press(page, "Predict")
    expect(page.locator(".verdict")).to_have_text("high")
    assert sorted(page.locator(".path li").all_inner_texts()) == [f"{MARKUP} > 4.5", "성별 = 여성"]
    expect(page.locator(".node.lit")).to_have_count(3)
    expect(page.locator(".node.lit").last).to_contain_text("high")
    expect(page.get_by_role("table", name="Contributions")).to_contain_text(MARKUP)
    expect(page.locator("b")).to_have_count(0)

    page.get_by_label("Fill from row").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text("<b>low")
    with page.expect_download() as download:
        page.get_by_role("link", name="SQL").click()
    assert download.value.suggested_filename == "kept_v1.sql"
    assert "CASE" in download.value.path().read_text(encoding="utf-8")


def test_a_forests_trees_are_explored_by_keyboard_on_a_phone(page, api, iris):
    model = api.train(iris, "species", algorithm="random_forest", params={"n_estimators": 3})
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"/models/{model['id']}")
    load_parts(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 375

    page.locator("#node-0").focus()
    for key in ("ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#node-2")).to_be_focused()
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("treeitem")).to_have_count(1)
    width = page.get_by_role("tree").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.get_by_role("tree").bounding_box()["width"] == pytest.approx(1.25 * width, abs=1)

    press(page, "Predict")
    expect(page.locator(".node.lit").nth(1)).to_be_visible()  # unfolded again
    page.get_by_role("spinbutton", name="Tree", exact=True).fill("2")
    page.keyboard.press("Tab")
    expect(page.get_by_role("tree")).to_contain_text("Tree 2 of 3")
    expect(page.locator("#answer")).to_contain_text("through tree 2")


def test_a_refused_upload_keeps_its_file_for_another_try(page, complaints):
    page.goto("/")
    file = {"name": "short.csv", "mimeType": "text/csv", "buffer": b"a,b,c\n1,2,3\n4,5\n7,8,9\n"}
    page.set_input_files("[type=file]", file)
    refused(page, complaints, "Fill short rows", "fill_short_rows")
    page.get_by_label("Fill short rows").select_option("true")
    press(page, "Upload")
    expect(page.locator(".heading")).to_contain_text("3 rows")


def test_a_long_training_is_watched_and_cancelled(page, api):
    body = {"target": "y", "algorithm": "random_forest", "params": {"n_estimators": 10_000}}
    model = api.post("/v1/models?wait=0", json=body | {"dataset_id": api.upload(noise(5000))["id"]}).json()
    try:
        page.goto(f"/models/{model['id']}")
        expect(page.get_by_role("status")).to_contain_text("% done")
    finally:
        api.post(f"/v1/models/{model['id']}/cancel")
    expect(page.get_by_role("main")).to_contain_text("It was cancelled")
