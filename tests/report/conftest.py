import pytest

import splitwood as sw


@pytest.fixture
def visit(browser, tmp_path):
    """Return a function that opens a model's report, which must log nothing and load nothing."""
    page, faults, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def load(model, *table, width=1280, **options):
        path.write_text(sw.export_html(model, *table, **options), "utf-8")
        page.set_viewport_size({"width": width, "height": 844})
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert faults == []
