"""`mq mirror` on a file system that is full or read-only. Each test mounts it in a namespace of its own."""

import subprocess

import pytest
from support.mirror import ServedDirectory, produce_numbers, read_committed_records, run_mirror
from support.mq import MQ, Cluster


def run_in_mount_namespace(directory, script, *arguments):
    """Runs the shell `script` in `directory`, with the mq binary as $0."""
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("making namespaces needs root, or user namespaces")
    subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", script, MQ, *arguments], cwd=directory,
                   check=True, timeout=120)


# The smallest disk has no space for the metadata log, and the largest is filled by records.
@pytest.mark.parametrize("disk_size", ["64k", "6m"])
@pytest.mark.parametrize("flags", [[], ["--follow"]], ids=["once", "follow"])
def test_a_backup_fails_on_a_full_disk_and_completes_after_space_is_added(tmp_path, disk_size, flags):
    # The timeout is below the client's request timeout, for which the writes must not be retried.
    script = """
        source=$1 disk_size=$2
        shift 2
        mkdir disk
        mount -t tmpfs -o "size=$disk_size" disk disk
        timeout -s KILL 20 "$0" mirror "$source" disk/backup "$@" 2>stderr || echo $? >status
        mount -o remount,size=200m disk
        "$0" mirror "$source" disk/backup
        cp -r disk/backup backup
    """
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", 3)
        source.run_mq("produce", "t", "-K", ":", input="".join(f"{n}:{'x' * 10_000}\n" for n in range(1200)))
        run_in_mount_namespace(tmp_path, script, source.bootstrap, disk_size, *flags)
        expected_records = read_committed_records(source, "t")
    assert (tmp_path / "status").read_text() == "1\n"
    last_line = (tmp_path / "stderr").read_text().splitlines()[-1]
    assert "No space left on device" in last_line and "disk/backup" in last_line
    with ServedDirectory(tmp_path / "backup") as backup:
        assert read_committed_records(backup, "t") == expected_records


def test_a_crashed_broker_is_restored_from_a_read_only_file_system(tmp_path):
    with Cluster(tmp_path / "source") as source:
        produce_numbers(source, "t", range(10))
    script = 'mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"; "$0" mirror "$1" restored'
    run_in_mount_namespace(tmp_path, script, source.get_directory())
    assert run_mirror(tmp_path / "restored", tmp_path / "copy") == {"t": 10}
