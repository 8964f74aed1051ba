"""Tests the mq packages, man pages and shell completions."""

import os
import pty
import re
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.mq import MQ, Cluster
from support.processes import ROOT

ROUND_TRIP_ARGUMENTS = ["broker", "--", "sh", "-c",
                        """echo '{"value":"hi"}' | mq produce t -f json && mq consume t -e --filter .value"""]


@pytest.fixture
def external_directory():
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        yield Path(directory)


def run_as_user(arguments, directory, path="/usr/bin:/bin"):
    user_options = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    return subprocess.run(arguments, cwd=directory, env={"PATH": path, "HOME": directory}, check=True, text=True,
                          stdout=subprocess.PIPE, **user_options).stdout


def can_round_trip(bin_directory, directory):
    return run_as_user([bin_directory / "mq", *ROUND_TRIP_ARGUMENTS], directory,
                       f"{bin_directory}:/usr/bin:/bin") == "hi\n"


def list_package_files(package):
    file_listing = subprocess.check_output(["dpkg-query", "--listfiles", package], text=True)
    return {Path(line).resolve() for line in file_listing.splitlines()}


def get_debian_mirror():
    targets = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"], text=True)
    return re.search(r"^[a-z]+ (\S+/debian)/?$", targets, re.MULTILINE)[1]


def assert_mq_runs_in_root(root, bin_directory):
    """Also exercises the libraries that mq loads on first use: simdjson, libjq and OpenSSL."""
    def run_mq(*arguments, **extra_environment):
        # The loader reads /proc/self/exe to expand $ORIGIN. The mount ends with its namespace.
        command = ["unshare", f"--root={root}", "--mount-proc", "--setuid=65534", "--setgid=65534",
                   f"{bin_directory}/mq", *arguments]
        return subprocess.check_output(command, text=True,
                                       env={"PATH": f"{bin_directory}:/usr/bin", **extra_environment})

    assert run_mq(*ROUND_TRIP_ARGUMENTS) == "hi\n"
    assert run_mq("broker", "--set=security.protocol=SASL_PLAINTEXT", "--", "echo", "ready",
                  MQ_ADMIN_PASSWORD="password") == "ready\n"


@pytest.fixture(scope="module")
def packages():
    return subprocess.check_output([ROOT / "dev", "package"], text=True).split()


def test_the_deb_declares_its_libraries_and_runs(packages, external_directory):
    deb_path = next(name for name in packages if name.endswith(".deb"))
    dependencies = subprocess.check_output(["dpkg-deb", "-f", deb_path, "Depends"], text=True)
    assert "libisal2" in dependencies and "libsimdjson" in dependencies
    assert "libjq1" in re.split(r"[,\s]+", dependencies)
    subprocess.run(["dpkg-deb", "-x", deb_path, external_directory / "root"], check=True)
    assert (external_directory / "root/lib/systemd/system/mq.service").exists() and (
        external_directory / "root/etc/mq/broker.yaml"
    ).exists()
    assert list((external_directory / "root/usr/share/man/man1").glob("mq-broker.1*"))
    assert can_round_trip(external_directory / "root/usr/bin", external_directory)


def test_the_tarball_runs_on_its_own_libraries(packages, external_directory):
    subprocess.run(["tar", "-C", external_directory, "-xf", next(name for name in packages if name.endswith(".gz"))],
                   check=True)
    bin_directory = next(external_directory.glob("mq-*/bin"))
    traced_script = f"export LD_DEBUG=files LD_DEBUG_OUTPUT=loads; {ROUND_TRIP_ARGUMENTS[-1]}"
    run_as_user([bin_directory / "mq", *ROUND_TRIP_ARGUMENTS[:-1], traced_script], external_directory,
                f"{bin_directory}:/usr/bin:/bin")
    loaded_libraries = re.findall(r"calling init: (\S+/(\S+))",
                                  "".join(path.read_text() for path in external_directory.glob("loads.*")))
    assert any("simdjson" in name for path, name in loaded_libraries)
    assert any("libjq" in name for path, name in loaded_libraries)
    external_files = {Path(path).resolve()
                      for path, name in loaded_libraries if not path.startswith(str(external_directory))}
    assert external_files <= list_package_files("libc6"), "only glibc may come from outside the tarball"
    assert can_round_trip(bin_directory, external_directory)
    # A toolchain's copy of a library may need a newer system, and is not covered by the Debian copyright file.
    for library in bin_directory.parent.glob("lib/*"):
        assert library.read_bytes() == next(Path("/usr/lib").glob(f"*-linux-gnu/{library.name}")).read_bytes()


@pytest.mark.long
@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap and chroot need root")
def test_the_packages_run_on_a_minimal_debian_12(packages, tmp_path):
    """The build machine's loader may find GCC 16's runtime libraries; this root has only Debian's."""
    root = tmp_path / "root"
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root, get_debian_mirror()], check=True)
    deb_path, tarball = (next(name for name in packages if name.endswith(suffix)) for suffix in (".deb", ".tar.gz"))

    # The tarball is tested first, while the libraries that the .deb depends on are not installed.
    subprocess.run(["tar", "-C", root / "opt", "-xf", tarball], check=True)
    assert not list(root.glob("usr/lib/*/libisal*"))
    assert_mq_runs_in_root(root, "/" / next(root.glob("opt/mq-*/bin")).relative_to(root))

    # apt runs outside the root, so that it uses this machine's proxy and certificate configuration.
    archive_directory = root / "packages"
    (archive_directory / "partial").mkdir(parents=True)
    subprocess.run(["apt-get", "install", "--yes", "--download-only", "--no-install-recommends",
                    f"-oDir::State::status={root}/var/lib/dpkg/status", f"-oDir::Cache={archive_directory}",
                    f"-oDir::Cache::archives={archive_directory}", deb_path], check=True)
    shutil.copy(deb_path, archive_directory)
    subprocess.run(["chroot", root, "/bin/sh", "-c", "dpkg --install /packages/*.deb"], check=True,
                   env={"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"})
    assert_mq_runs_in_root(root, "/usr/bin")


@pytest.mark.long
def test_a_build_from_a_clone_runs(external_directory):
    subprocess.run(["git", "clone", "-q", f"file://{ROOT}", external_directory / "mq"], check=True)
    subprocess.run([external_directory / "mq/dev", "build"], check=True)
    assert can_round_trip(external_directory / "mq/build/release", external_directory)


def test_the_manuals_are_current(tmp_path):
    subprocess.run([ROOT / "dev", "manuals", MQ, tmp_path], check=True)
    for generated_path in tmp_path.glob("*/*"):
        assert generated_path.read_text() == (ROOT / generated_path.relative_to(tmp_path)).read_text(), "run ./dev man"


@pytest.mark.parametrize("source", sorted((ROOT / "man").glob("*.scd")), ids=lambda path: path.name)
def test_a_man_page_lints_clean(source):
    page = subprocess.check_output(["scdoc"], input=source.read_bytes())
    lint_output = subprocess.run(["mandoc", "-Tlint", "-Wwarning"], input=page, capture_output=True).stdout.decode()
    # scdoc itself writes paragraph breaks that mandoc reports as redundant.
    assert [line for line in lint_output.splitlines() if "skipping paragraph macro" not in line] == []


SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {ROOT}/completions/mq.bash"),
    "zsh": (["zsh", "-f", "-i"], f"fpath=({ROOT}/completions $fpath); autoload -U compinit; compinit -u -D"),
    "fish": (["fish", "--no-config", "-i"], f"source {ROOT}/completions/mq.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_and_live_names(tmp_path, shell):
    arguments, load_command = SHELLS[shell]
    with Cluster(tmp_path) as broker:
        broker.run_mq("produce", "invoices", input="x\n")
        broker.run_mq("consume", "invoices", "-g", "billing", "-n", 1)
        master_fd, slave_fd = pty.openpty()
        environment = {"PATH": f"{Path(MQ).parent}:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "dumb"}
        with subprocess.Popen(["setsid", "-cw", *arguments], stdin=slave_fd, stdout=slave_fd, stderr=slave_fd,
                              cwd=tmp_path,
                              env=environment) as shell_process:
            def send_keys_until(keystrokes, expected_output):
                os.write(master_fd, keystrokes.encode())
                output = b""
                while expected_output.encode() not in output:
                    assert select.select([master_fd], [], [], 20)[0], output
                    output += os.read(master_fd, 65536)

            try:
                send_keys_until(f"{load_command}; echo loaded | tr a-z A-Z\n", "LOADED")
                # The shell executes the completed command line.
                send_keys_until(f"mq topi\tdescr\t-b {broker.bootstrap} invo\t--js\t\n", '"topic":"invoices"')
                send_keys_until(f"mq gro\tdescr\t-b {broker.bootstrap} bill\t--js\t\n", '"committed":1')
            finally:
                os.close(master_fd)
                os.close(slave_fd)
                shell_process.wait(20)
