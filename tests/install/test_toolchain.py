"""Tests that ./dev reports a missing or outdated toolchain before it installs or builds anything."""

import os
import subprocess

import pytest

from support.processes import ROOT


@pytest.mark.parametrize("program, script, command, expected_message", [
    ("g++", "echo 12.2.0", "build", "GCC 16 or later is required, but 'g++ -dumpfullversion' reports 12.2.0"),
    ("g++", "exit 127", "build", "GCC 16 or later is required, but 'g++ -dumpfullversion' failed"),
    ("cmake", "echo cmake version 3.25.1", "build", "CMake 4.4 or later is required"),
    ("javac", "echo javac 17.0.2", "lint", "JDK 25 or later is required")])
def test_a_missing_or_outdated_toolchain_is_reported(tmp_path, program, script, command, expected_message):
    (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / program).chmod(0o755)
    result = subprocess.run([ROOT / "dev", command], capture_output=True, text=True, timeout=60,
                            env={**os.environ, "CXX": "", "PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.returncode == 1 and expected_message in result.stderr
