"""The manual's links lead somewhere, its commands exist, and its Python runs."""

import re
from pathlib import Path

import pytest

from glocal_edge.config import Config, read_config
from tests.gateways import global_model, saved, wearer
from tests.test_command_lines import unknown_flags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_commands(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    assert [flag for line in lines for flag in unknown_flags(line)] == []


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path / "walk.csv", wearer(3, 2))
    (tmp_path / "model.onnx").write_bytes(global_model(1, 2)[1])
    for seed in range(2):
        (tmp_path / "study").mkdir(exist_ok=True)
        saved(tmp_path / f"study/P{seed}_1.csv", wearer(seed, 3))
    names = {}
    for code in blocks(ROOT / "docs/python.md", "python"):
        exec(code, names)
    assert names["decisions"].cue.any()
    assert names["outcome"].percent_frozen > 0
    assert (tmp_path / "trained.onnx").exists()


def test_the_estimators_page_runs():
    names = {}
    for code in blocks(ROOT / "docs/estimators.md", "python"):
        exec(code, names)
    assert names["model"].score(names["X"], names["y"]) > 0.8


def test_the_gateways_page_gives_every_key(tmp_path):
    page = ROOT / "docs/gateway.md"
    (tmp_path / "gateway.toml").write_text(blocks(page, "toml")[0])
    config = read_config(tmp_path / "gateway.toml")
    tables = {name: getattr(config, name).__struct_fields__ for name in ("input", "cue", "sync")}
    keys = [f"{table}.{key}" for table, own in tables.items() for key in own]
    keys += [key for key in Config.__struct_fields__ if key not in tables]
    assert [key for key in keys if f"`{key}`" not in page.read_text(encoding="utf-8")] == []
