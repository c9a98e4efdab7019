"""The manual's links lead somewhere, and its experiments are accepted as printed."""

import os
import re
import subprocess
import sys

import pytest

from rtcbench import schema, userfile
from rtcbench.experiment.expand import expand
from rtcbench.experiment.load import load_experiment
from rtcbench.targets.base import Facts
from support.cli import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
INDEX = CHECKOUT / "docs/index.md"
EXPERIMENTS = [
    pytest.param(text, id=page.name)
    for page in PAGES
    for text in re.findall(r"(?s)```yaml\n(name: .*?)```", page.read_text())
    if "\nscenarios:" in text and "program:" not in text  # the page has no executable to offer
]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path if path else page), anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_file_and_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page_through_the_index():
    assert set(PAGES[1:]) <= {target for page in (PAGES[0], INDEX) for target, _ in links(page)}


def test_the_reference_is_as_the_source_says(tmp_path):
    subprocess.run([sys.executable, CHECKOUT / "scripts/reference.py", tmp_path], check=True)
    assert (tmp_path / "keys.md").exists()
    for page in tmp_path.iterdir():
        assert (CHECKOUT / "docs" / page.name).read_text() == page.read_text(), "run `make docs`"
    assert " |  |\n" not in (tmp_path / "catalogue.md").read_text(), "something lacks its description"


def test_the_site_builds_with_its_search(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=CHECKOUT, check=True)
    assert "rtprio" in (tmp_path / "search/search_index.json").read_text()


@pytest.mark.parametrize(
    ("pattern", "model"),
    [
        ("conf/limits/*.yaml", "limits"),
        ("examples/*/limits.yaml", "limits"),
        ("conf/profiles/*.yaml", "profiles"),
        ("conf/targets/*.yaml", "target"),
        ("conf/tasksets/*.yaml", "tasks"),
        ("conf/experiments/*.yaml", "experiment"),
        ("examples/*/experiment.yaml", "experiment"),
    ],
)
def test_every_example_file_is_valid(pattern, model):
    assert [userfile.load(schema.KINDS[model], path) for path in CHECKOUT.glob(pattern)]


@pytest.mark.boot
@pytest.mark.long
def test_the_tutorial_works_as_it_is_written(tmp_path):
    subprocess.run(["git", "clone", "--quiet", CHECKOUT, tmp_path], check=True)
    commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", (tmp_path / "docs/tutorial.md").read_text()))
    apart = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MAKE"))}
    done = subprocess.run(
        ["bash", "-ec", commands], cwd=tmp_path, env=apart, stdout=subprocess.PIPE, text=True
    )
    print(done.stdout)
    assert done.returncode == 0
    assert re.search(r"(?s)PASSED.*FAILED.*the gate exited with 1.*fsw: restarts as", done.stdout)
    assert re.search(r"running with 30% of CPU 1, as payload, .*\nfsw with 1000 steps\n$", done.stdout)


@pytest.mark.parametrize("text", EXPERIMENTS)
def test_an_experiment_is_accepted_for_a_board(text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)
    expansion = expand(load_experiment(str(tmp_path / "example.yaml")), Facts("ssh"))
    assert expansion.scenarios
    assert not expansion.pruned
