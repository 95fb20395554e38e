"""The manual's links, examples and flag tables agree with the repository and the binary."""
import json
import re
import textwrap
import tomllib

import pytest
import yaml

from support import parts
from support.control_plane import PACKAGING, REPOSITORY
from support.cristat import run_to_end
from support.process import run

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PARSERS = {"yaml": lambda text: list(yaml.safe_load_all(text)), "toml": tomllib.loads,
           "json": json.loads, "sh": lambda text: run("bash", "-n", stdin=text)}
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


@each_page
def test_every_link_resolves(page):
    assert not [f"{target.name}#{anchor}" for target, anchor in links(page)
                if not target.exists() or (anchor and anchor not in anchors(target))]


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_every_page_that_any_file_names_exists():
    mentions = run("git", "-C", REPOSITORY, "grep", "-IoE", r"docs/[A-Za-z0-9_-]+\.md").splitlines()
    assert mentions
    assert not [line for line in mentions if not (REPOSITORY / line.rpartition(":")[2]).exists()]


@pytest.mark.parametrize("command, page", [("serve", "configuration.md"), ("top", "commands.md"),
                                           ("check", "commands.md"), ("history", "commands.md"),
                                           ("events", "commands.md"), ("recommend", "commands.md"),
                                           ("apiserver", "apiserver.md")])
def test_every_flag_is_in_the_reference(command, page):
    flags = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", run_to_end(command, "--help").stdout,
                           re.MULTILINE)) - {"--help"}
    assert len(flags) > 5
    assert flags <= set(re.findall(r"`(--[\w-]+)", prose(DOCS / page)))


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


def test_the_lean_filter_is_that_of_the_lean_values():
    example, = [yaml.safe_load(text) for language, text in blocks(DOCS / "scale.md")
                if language == "yaml" and "metric_relabel_configs" in text]
    lean = yaml.safe_load((PACKAGING / "chart/values-lean.yaml").read_text())
    assert example["metric_relabel_configs"][0]["regex"] == "|".join(
        lean["podMonitor"]["keepMetrics"])


def test_the_readme_installs_with_the_commands_that_the_quickstart_test_runs():
    def commands(text):
        return {line.partition("  #")[0].strip() for line in text.splitlines()}

    first = next(text for language, text in blocks(PAGES[0]) if language == "sh")
    assert commands(first) <= commands((DOCS / "quickstart.md").read_text())
