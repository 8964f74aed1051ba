"""Runs the test suites of docs/application-tests.md with the commands that the page gives."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.mq import MQ
from support.processes import ROOT

PAGE = (ROOT / "docs/application-tests.md").read_text()
CLIENT_MARKS = [pytest.mark.peers, pytest.mark.clients]


def test_the_page_shows_its_files_unchanged():
    listings = re.findall(r"\]\((examples/\S+)\):\n\n```\w+\n(.*?)```", PAGE, re.DOTALL)
    assert len(listings) == 5
    for path, listing in listings:
        assert listing == (ROOT / "docs" / path).read_text(), path


@pytest.mark.parametrize("directory, runner, success_pattern", [
    ("pytest", "pytest", r"2 passed"),
    pytest.param("go", "go test", r"(?s)--- PASS.*--- PASS", marks=CLIENT_MARKS),
    pytest.param("junit", "mvn", r"Tests run: 2, Failures: 0, Errors: 0", marks=CLIENT_MARKS),
])
def test_the_example_passes(tmp_path, directory, runner, success_pattern):
    command, = re.findall(rf"(?m)^mq broker .*\.\./topics\.yaml -- {runner}.*$", PAGE)
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    search_path = f"{Path(MQ).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = subprocess.run(command.split(), cwd=tmp_path / directory, env={**os.environ, "PATH": search_path},
                            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0 and re.search(success_pattern, result.stdout), result.stdout + result.stderr
