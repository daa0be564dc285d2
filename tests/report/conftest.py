import shutil

import pytest


@pytest.fixture(scope="module")
def show():
    """Opens a page in Chromium, without a network. It skips where there is no Chromium."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    faults = []
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )

        def show(path, **device):
            page = browser.new_context(offline=True, **device).new_page()
            for event in ("pageerror", "dialog"):
                page.on(event, lambda fault: faults.append(fault))
            page.on(
                "request",
                lambda request: request.url == path.as_uri() or faults.append(request.url),
            )
            page.goto(path.as_uri())
            page.wait_for_selector("body.drawn")
            assert not faults
            assert not page.locator(".plotly-graph-div:not(:has(.trace))").count()
            assert not page.locator("body img, body a").count()
            assert path.stat().st_size < 10e6
            return page

        yield show
    assert not faults
