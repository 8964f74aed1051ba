"""Runs the console transcripts of the README and the docs."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from support.mq import MQ
from support.processes import ROOT


# A `console` block is a transcript: its commands have to succeed, and print the lines shown, in that order. The blocks
# of a page run in one shell, in a network namespace of their own, since they use the default ports.
@pytest.mark.parametrize("page", ["README.md", "docs/recipes.md", "docs/mirroring.md",
                                  "docs/records.md", "docs/concepts.md",
                                  "docs/application-tests.md", "docs/kafka-tools.md", "docs/administration.md",
                                  "docs/schemas.md", "docs/quotas.md"])
def test_console_transcripts_match(tmp_path, page):
    lines = "".join(re.findall(r"```console\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)).splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    assert commands
    script = "\n".join(["trap 'mq broker --stop 2>/dev/null || true' EXIT", "ip link set lo up", *commands])
    completed_process = subprocess.run(["unshare", "--map-root-user", "--net", "bash", "-ec", script], cwd=tmp_path,
                                       text=True,
                                       env={"PATH": f"{Path(MQ).parent}:{os.environ['PATH']}:/usr/sbin",
                                            "HOME": str(tmp_path)},
                                       stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert completed_process.returncode == 0, completed_process.stdout + completed_process.stderr
    output_lines = iter(completed_process.stdout.splitlines())
    for expected_line in lines:
        assert expected_line.startswith(
            "$ ") or expected_line in output_lines, f"{expected_line!r} is not in:\n{completed_process.stdout}"


def test_link_targets_exist():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
