"""`costate report`, opened in Chromium. `make test-report` runs these."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from support import BUILD, QUICK, Server, installed, run

import costate

pytestmark = pytest.mark.browser

MARKUP = '</script><!--<img src=x onerror="window.attacked=1">{b|{c}}&amp;'
# The coloured pixels of a canvas. Bare axes have only greys.
COLOURED = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let coloured = 0;
    for (let at = 0; at < data.length; at += 4)
        coloured += data[at + 3] > 0 && Math.abs(data[at] - data[at + 2]) > 50;
    return coloured;
}"""

Opener = Callable[..., Page]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def report(browser: Browser, server: Server, tmp_path: Path) -> Iterator[Opener]:
    """Writes a report and opens it. The test fails if the page logs an error or makes a request."""
    file, page, faults = tmp_path / "report.html", browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))

    def open_report(policy: str, *options: str) -> Page:
        command = [BUILD / "costate", "report", policy, "--output", file, "--paths", "2000"]
        run(*command, "--server", server.address, *options)
        assert file.stat().st_size < 4_100_000
        page.goto(file.as_uri())
        expect(page.locator("canvas")).to_have_count(page.locator(".chart").count())
        return page

    yield open_report
    page.close()
    assert faults == []


def data(page: Page) -> dict:
    return json.loads(page.locator("#data").text_content())


def map_picture(page: Page, frame: int) -> str:
    page.get_by_label("date").fill(str(frame))
    return page.locator("#map canvas").evaluate("canvas => canvas.toDataURL()")


def point_at(page: Page, chart: str, across: float) -> None:
    canvas = page.locator(f"{chart} canvas").first
    box = canvas.bounding_box()
    canvas.hover(position={"x": across * box["width"], "y": box["height"] / 2})


def test_every_chart_is_drawn_and_the_slider_moves_the_map(
    report: Opener, client: costate.Client
) -> None:
    # A briefer training may not trade, and a sure total has no histogram.
    gas = client.train("gas_storage", {"horizon": 12}, name="trader", passes=1).id
    page = report(gas)
    for part in ["distribution", "map", "fans", "comparison", "training"]:
        canvases = page.locator(f"#{part} canvas").all()
        assert canvases and all(canvas.evaluate(COLOURED) > 20 for canvas in canvases), part
    assert data(page)["estimate"]["mean"] == client.evaluate(gas, paths=2000).mean
    assert map_picture(page, 0) != map_picture(page, 3)
    expect(page.locator("#map output")).to_have_text("date 3")


def test_the_map_holds_the_decisions_of_act(
    report: Opener, client: costate.Client, lq: str
) -> None:
    drawn = data(report(lq, "--map", "x[1],x[0]"))["map"]
    (across, up), frame, (column, row) = drawn["axes"], drawn["frames"][1], (7, 30)
    state = [up["first"] + row * up["step"], across["first"] + column * across["step"]]
    cell = [action[row * across["count"] + column] for action in frame["actions"]]
    assert cell == pytest.approx(client.act(lq, 1, state).action, rel=1e-4)


def test_markup_stays_text_and_infeasible_states_are_shown(report: Opener, server: Server) -> None:
    plugin = installed(BUILD / "examples/libhostile.so")
    solve = [BUILD / "costate", "solve", plugin, "--name", "hostile", "--paths", "100"]
    solve += ["--algorithm", "hybrid-now", "--passes", "1"]
    run(*solve, "--set", f"remark={MARKUP}", "--server", server.address)
    page = report("hostile")
    for text in [f"level{MARKUP}", f"open{MARKUP}", f"alarm{MARKUP}", f"flow{MARKUP}"]:
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("#map")).to_contain_text(f"no action meets `{MARKUP}")
    expect(page.locator("#comparison")).to_contain_text(f"does better than the rule “{MARKUP}”")

    for frame, across, decision in [(0, 0.3, "open"), (1, 0.3, "shut"), (0, 0.7, "shut")]:
        map_picture(page, frame)
        point_at(page, "#map", across)
        expect(page.locator("#map .chart dd").last).to_have_text(decision + MARKUP)
    point_at(page, "#map", 0.94)
    expect(page.locator("#map .chart dd").last).to_have_text("no feasible action")
    for chart in ["#fans figure:nth-child(1)", "#fans figure:nth-child(2)"]:
        point_at(page, chart, 0.5)
        expect(page.locator(f"{chart} .chart dl")).to_be_visible()
    assert page.locator("img").count() == 0
    assert page.evaluate("window.attacked") is None


def test_one_history_is_shown_with_open_intervals(
    report: Opener, client: costate.Client, gas: str
) -> None:
    prices = ",".join(["4"] * (client.policy(gas).model.horizon + 1))
    page = report(gas, "--replay", f"price={prices}")
    expect(page.locator(".tile small").first).to_contain_text("no interval")
    expect(page.locator(".tiles")).to_contain_text("or less")
    expect(page.locator("main")).not_to_contain_text("n/a")


def test_a_model_with_no_state_shows_its_decision(report: Opener, client: costate.Client) -> None:
    policy = client.train("bakery", **QUICK).id
    [order] = client.act(policy, 0, []).action
    expect(report(policy).locator("#map dd")).to_have_text(f"{order:.0f}")


def test_a_context_is_held_or_mapped(report: Opener, battery: str) -> None:
    assert [axis["name"] for axis in data(report(battery))["map"]["axes"]] == ["charge"]
    page = report(battery, "--map", "prices[12],charge")
    expect(page.locator("#map .x")).to_have_text("prices[12]")


@pytest.mark.parametrize(
    ("model", "parameters"),
    [("hjb", {"dim": 1000, "horizon": 2}), ("lq", {"dim": 2, "horizon": 8760})],
)
def test_a_large_model_gives_a_small_file(
    report: Opener, client: costate.Client, model: str, parameters: dict
) -> None:
    policy = client.train(model, parameters, **QUICK | {"max_steps": 1, "widths": [4]}).id
    page = report(policy)
    assert data(page)["map"]["frames"][-1]["date"] == parameters["horizon"] - 1
    assert page.locator("#fans canvas").count() <= 12


def test_an_unknown_name_is_refused_and_no_file_is_lost(
    server: Server, gas: str, tmp_path: Path
) -> None:
    file = tmp_path / "earlier.html"
    file.write_text("earlier")
    command = [BUILD / "costate", "report", gas, "--output", file, "--server", server.address]
    for option in ["--map", "--show"]:
        result = subprocess.run([*command, option, "stok"], capture_output=True, text=True)
        assert result.returncode != 0
        assert "`stok`" in result.stderr and "stock" in result.stderr
    assert file.read_text() == "earlier"
