"""The page in headless Chromium, in frames of phone and desktop width."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from results.report.builder import awkward

from gapmeans.results.report.page import render

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")

# A headless window cannot be as narrow as a phone, but a frame can.
PROBE = """<!DOCTYPE html><meta charset="utf-8">{frames}<pre id="seen"></pre><script>
const iframes = [...document.querySelectorAll("iframe")];
onload = () => seen.textContent = JSON.stringify(iframes.map(f => {{
  const page = f.contentDocument, all = [...page.querySelectorAll("*")];
  page.querySelectorAll("details").forEach(d => d.open = true);
  return {{
    title: page.title,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    tags: [...new Set(all.map(e => e.localName))],
    attributes: [...new Set(all.flatMap(e => e.getAttributeNames()))],
    links: all.flatMap(e => [...e.attributes])
      .filter(a => /href|src/.test(a.name)).map(a => a.value),
    loaded: f.contentWindow.performance.getEntriesByType("resource").length,
    plotted: [...page.querySelectorAll("svg text")].map(t => t.textContent),
    pictures: [...page.querySelectorAll("svg")].map(s => s.getBoundingClientRect().width),
    text: page.body.innerText,
  }};
}}));
</script>"""


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    # Without its content policy, so that escaping alone has to keep scripts from running.
    page, removed = re.subn("<meta http-equiv[^>]*>", "", render(awkward()))
    assert removed == 1
    frames = "".join(
        f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for width in (360, 1200)
    )
    probe = folder / "probe.html"
    probe.write_text(PROBE.format(frames=frames), encoding="utf-8")
    command = [
        CHROMIUM,
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={folder / 'profile'}",
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        "--dump-dom",
        probe.as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    return json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', dom, re.S)[1]))


def test_a_users_text_stays_text(views):
    view = views[0]
    assert view["title"] != "ran"
    assert not {"script", "img"} & set(view["tags"])
    assert not [name for name in view["attributes"] if name.startswith("on")]
    assert "<script>document.title='ran'</script>" in view["text"]
    assert {"_hidden", "=1+1", "体重 वज़न"} <= set(view["plotted"])
    assert any(text.startswith("$x$") for text in view["plotted"])


def test_nothing_overflows_and_every_picture_shows(views):
    for view in views:
        assert view["overflow"] == 0
        assert len(view["pictures"]) == 8
        assert min(view["pictures"]) > 280


def test_nothing_outside_the_page_is_loaded(views):
    assert views[0]["loaded"] == 0
    assert all(link.startswith("#") for link in views[0]["links"])
