"""Checks that each header and source file compiles on its own, which a unity build does not show.

Usage: check_includes.py BUILD_DIRECTORY JOB_COUNT CLANG [FLAG...]

To save time, each file is compiled with a precompiled header that the file already includes.
"""

import collections
import functools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE_DIRECTORIES = [ROOT / name for name in ("lib", "cmd", "tests")]
# Precompiling a header takes about as long as it saves for this many files.
MIN_FILES_PER_PRECOMPILED_HEADER = 3


@functools.cache
def list_direct_includes(path):
    names = re.findall(r'(?m)^#include "(.+?)"', path.read_text())
    return [directory / name for name in names for directory in INCLUDE_DIRECTORIES if (directory / name).exists()]


@functools.cache
def list_transitive_includes(path):
    return {path}.union(*map(list_transitive_includes, list_direct_includes(path)))


def get_rank(header):
    return len(list_transitive_includes(header)), header


def find_largest_include(path, headers):
    return max(list_transitive_includes(path) & headers - {path}, key=get_rank, default=None)


def is_checked_with_source(path, precompiled_headers):
    """Returns whether compiling the source file of the header `path` also checks `path`, because the source file
    includes no unrelated header before it."""
    source_path = path.with_suffix(".cpp")
    return (path.suffix == ".h" and source_path.exists() and list_direct_includes(source_path)[:1] == [path]
            and find_largest_include(source_path, precompiled_headers) in {None, *list_transitive_includes(path)})


def select_precompiled_headers(paths):
    headers = {header for path in paths for header in list_transitive_includes(path) - {path}}
    while True:
        usage_counts = collections.Counter(find_largest_include(path, headers) for path in paths)
        rarely_used_headers = [header for header in headers if usage_counts[header] < MIN_FILES_PER_PRECOMPILED_HEADER]
        if not rarely_used_headers:
            return headers
        headers.remove(max(rarely_used_headers, key=get_rank))


def read_preprocessor_flags(build_directory):
    """Returns the macro definitions and system include directories of all targets."""
    flags = set()
    for entry in json.loads((build_directory / "compile_commands.json").read_text()):
        arguments = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags.update(argument for argument in arguments if argument.startswith(("-D", "-isystem", "-std=")))
    return [*sorted(flags), *(f"-I{directory}" for directory in INCLUDE_DIRECTORIES)]


def main():
    build_directory, job_count, *compiler = sys.argv[1:]
    command = [*compiler, "-w", *read_preprocessor_flags(Path(build_directory))]
    paths = [path for directory in INCLUDE_DIRECTORIES for path in sorted(directory.rglob("*"))
             if path.suffix in (".h", ".cpp")]
    headers = select_precompiled_headers([path for path in paths if not is_checked_with_source(path, set())])
    paths = [path for path in paths if path in headers or not is_checked_with_source(path, headers)]

    with tempfile.TemporaryDirectory() as output_directory, ThreadPoolExecutor(int(job_count)) as executor:
        output_paths = {header: f"{output_directory}/{index}.pch" for index, header in enumerate(headers)}
        futures = {}

        def compile_file(path):
            flags = (["-fpch-instantiate-templates", "-o", output_paths[path], "-xc++-header"] if path in headers
                     else ["-fsyntax-only", "-xc++"])
            header = find_largest_include(path, headers)
            if header and futures[header].result():
                flags += ["-include-pch", output_paths[header]]
            # `#pragma once` has no effect in the main file, so `path` is included from a wrapper file.
            wrapper_path = Path(output_directory, str(path.relative_to(ROOT)).replace("/", "."))
            wrapper_path.write_text(f'#include "{path}"\n')
            return subprocess.run([*command, *flags, wrapper_path]).returncode == 0

        # In this order, a precompiled header is started before the files that wait for it.
        for path in sorted(paths, key=get_rank):
            futures[path] = executor.submit(compile_file, path)
        failed_paths = [path for path in paths if not futures[path].result()]
    for path in failed_paths:
        print(f"{path.relative_to(ROOT)} does not compile on its own", file=sys.stderr)
    return 1 if failed_paths else 0


if __name__ == "__main__":
    sys.exit(main())
