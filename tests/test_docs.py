"""The manual's examples run as printed, and its links lead somewhere.

Blocks marked `python` and `sh` are examples. Those marked `shell` install or benchmark.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


EXAMPLES = [(page, kind) for page in PAGES for kind in ("sh", "python") if blocks(page, kind)]


@pytest.mark.parametrize(("page", "kind"), EXAMPLES, ids=lambda value: Path(value).name)
def test_examples_run(page, kind, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = tmp_path / "script"
    script.write_text("\n".join(blocks(page, kind)), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    runner = ["bash", "-e"] if kind == "sh" else [sys.executable]
    settings = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    run = subprocess.run(
        [*runner, script], cwd=tmp_path, env=settings, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_blocks_are_marked(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"^```(\w*)\n.*?^```", text, re.S | re.M)) <= {
        "sh",
        "python",
        "shell",
        "text",
    }
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
