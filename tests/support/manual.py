"""Reads commands out of the manual, so that tests run them as they are printed."""
import re

from support.control_plane import REPOSITORY


def commands(page, heading, language="sh"):
    """Returns the text of each block in the section `## heading` of docs/`page`."""
    _, found, rest = (REPOSITORY / "docs" / page).read_text().partition(f"\n## {heading}\n")
    assert found, f"docs/{page} has no section '{heading}'"
    return re.findall(rf"^```{language}\n(.*?)^```$", rest.partition("\n## ")[0],
                      re.MULTILINE | re.DOTALL)
