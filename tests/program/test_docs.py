"""The manual's links, examples and tables agree with the repository and the binary."""
import json
import re
import shlex
import textwrap
import tomllib

import pytest
import yaml

from support import manual, parts
from support.control_plane import PACKAGING, REPOSITORY
from support.cristat import run_to_end
from support.process import run

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PARSERS = {"yaml": lambda text: list(yaml.safe_load_all(text)), "toml": tomllib.loads,
           "json": json.loads, "sh": lambda text: run("bash", "-n", stdin=text)}
RECORDING = REPOSITORY / "tests/recordings/v1/folder"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    """Returns the language and the text of each fenced block."""
    return [(language, textwrap.dedent(text))
            for _, language, text in FENCED.findall(page.read_text())]


def examples(language):
    return [text for page in PAGES for found, text in blocks(page) if found == language]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """Returns the anchors that GitHub makes of the page's headings."""
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)}


def links(page):
    """Returns the file and the anchor of each relative link."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose(page))
               if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, _, anchor in targets]


def resolves(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_every_link_resolves(page):
    assert not [f"{target.name}#{anchor}" for target, anchor in links(page)
                if not resolves(target, anchor)]


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_every_page_and_section_that_any_file_names_exists():
    mentions = run("git", "-C", REPOSITORY, "grep", "-IoE",
                   r"docs/[A-Za-z0-9_-]+\.md(#[a-z0-9-]+)?").splitlines()
    assert mentions
    for mention in mentions:
        path, _, anchor = mention.rpartition(":")[2].partition("#")
        assert resolves(REPOSITORY / path, anchor), mention


def test_every_file_that_the_manual_names_exists():
    named = {path for page in PAGES if page.name != "development.md"  # It names files to create.
             for path in re.findall(r"(?<![\w/])(?:agent|packaging|proto|tests|model)/[\w./-]*\w",
                                    page.read_text())}
    assert named
    assert not [path for path in named
                if not (REPOSITORY / path).exists() and not (REPOSITORY / "agent" / path).exists()]


def test_the_first_diagram_has_the_folders_of_agent():
    _, diagram = blocks(DOCS / "architecture.md")[0]
    assert set(re.findall(r"(\w+)/", diagram)) == {
        folder.name for folder in (REPOSITORY / "agent").iterdir() if folder.is_dir()}


def test_the_generated_tables_are_current():
    run(PACKAGING / "make_docs.py", "--check")


@pytest.mark.parametrize("command", ["serve", "apiserver", "top", "history", "events", "recommend",
                                     "why", "check"])
def test_every_flag_is_in_the_reference(command):
    flags = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", run_to_end(command, "--help").stdout,
                           re.MULTILINE)) - {"--help"}
    assert len(flags) > 5
    assert flags <= set(re.findall(r"`(--[\w-]+)", prose(DOCS / "reference.md")))


def test_every_figure_is_in_the_reference():
    csv = run_to_end("history", "--output=csv", f"--record-dir={RECORDING}").stdout
    figures = set(csv.partition("\n")[0].split(","))
    assert "cpuCores" in figures
    assert figures <= set(re.findall(r"`(\w+)`", prose(DOCS / "reference.md")))


def test_the_history_guide_shows_what_its_commands_print():
    found = blocks(DOCS / "history.md")
    pairs = [(command, shown) for (_, command), (language, shown) in zip(found, found[1:])
             if language == "text"]
    assert pairs
    for command, shown in pairs:
        arguments = shlex.split(command.removeprefix("kubectl cristat"))
        printed = run_to_end(*arguments, f"--record-dir={RECORDING}", env={"TZ": "UTC"}).stdout
        assert set(shown.splitlines()) <= set(printed.splitlines()), printed


@each_page
def test_every_example_parses(page):
    for language, text in blocks(page):
        if language in PARSERS:
            PARSERS[language](text)


def test_the_chart_accepts_every_example_of_its_values():
    helm = parts.program("helm", "conda-forge")
    known = yaml.safe_load((PACKAGING / "chart/values.yaml").read_text()).keys()
    values = [text for text in examples("yaml")
              if isinstance(document := yaml.safe_load(text), dict) and document.keys() & known]
    assert values
    for text in values:
        run(helm, "template", PACKAGING / "chart", "--values=-", stdin=text)


def test_every_query_parses_and_names_real_series(tmp_path):
    queries = examples("promql")
    rules = tmp_path / "rules.yaml"
    rules.write_text(json.dumps({"groups": [{"name": "manual", "rules": [
        {"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]}]}))
    run(parts.program("promtool", "prometheus"), "check", "rules", rules)

    known = run_to_end("metrics").stdout + (PACKAGING / "prometheus/rules.yaml").read_text()
    named = set(re.findall(r"\b(?:container|cristat)[_:][\w:]+", " ".join(queries)))
    assert named and named <= set(re.findall(r"[\w:]+", known))


def test_the_readme_installs_with_the_commands_that_the_quickstart_test_runs():
    install, = [text for _, text in blocks(PAGES[0]) if "helm install" in text]
    tested = (manual.commands("install.md", "Install the Helm chart")[:2]
              + manual.commands("install.md", "Install the kubectl plugin"))
    assert ({line.partition("  #")[0].strip() for line in install.splitlines()}
            <= set("".join(tested).splitlines()))
