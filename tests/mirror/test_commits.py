"""The group offsets that `mq mirror` copies, and those that it leaves to the destination."""

import contextlib
import subprocess

import pytest
from support.mirror import ServedDirectory, finish_following, follow_source, produce_numbers, read_commits, run_mirror
from support.mq import MQ, Cluster, run_mq
from support.processes import wait_until


@pytest.fixture
def source(tmp_path):
    """Its group "g" is at offset 4 of the ten records in topic "t"."""
    with Cluster(tmp_path / "source") as cluster:
        produce_numbers(cluster, "t", range(10))
        reset_group(cluster, 4)
        yield cluster


@pytest.fixture
def destination(tmp_path):
    with Cluster(tmp_path / "destination") as cluster:
        yield cluster


def reset_group(cluster, offset, group="g"):
    cluster.run_mq("group", "reset", group, "--topic", "t", "--to", offset)


def wait_for_commit(cluster, offset):
    wait_until(lambda: f"t,0,{offset}" in read_commits(cluster, "g"), f"a commit of offset {offset}")


@contextlib.contextmanager
def run_member_on_other_topic(cluster):
    cluster.run_mq("produce", "other", input="x\n")
    command = [MQ, "consume", "other", "-g", "g", "-b", cluster.bootstrap]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as member:
        try:
            assert member.stdout.readline() == b"x\n"
            yield
        finally:
            member.terminate()


def test_a_group_that_has_moved_keeps_its_progress(source, destination):
    run_mirror(source.bootstrap, destination.bootstrap)
    assert destination.run_mq("consume", "t", "-g", "g", "-n", 2).stdout == "4\n5\n"
    for _ in range(2):
        assert "group 'g' is ahead of the source" in run_mq("mirror", source.bootstrap, destination.bootstrap).stderr
        assert read_commits(destination, "g") == ["t,0,6"]
        destination.kill_nodes()
        destination.start_nodes()


def test_advancing_a_group_that_has_had_members_is_reported(source, destination):
    run_mirror(source.bootstrap, destination.bootstrap)
    destination.run_mq("consume", "t", "-g", "g", "-n", 1)
    reset_group(source, 8)
    assert "advancing group 'g'" in run_mq("mirror", source.bootstrap, destination.bootstrap).stderr
    assert read_commits(destination, "g") == ["t,0,8"]


def test_a_rewind_between_two_runs_is_copied(source, destination):
    run_mirror(source.bootstrap, destination.bootstrap)
    reset_group(source, 2)
    assert "rewinding group 'g'" in run_mq("mirror", source.bootstrap, destination.bootstrap).stderr
    assert read_commits(destination, "g") == ["t,0,2"]


def test_a_backup_loses_only_the_deleted_offsets_of_a_group_that_the_source_has(source, tmp_path):
    for topic in ("u", "unselected"):
        produce_numbers(source, topic, range(3))
        source.run_mq("group", "reset", "g", "--topic", topic, "--to", 1)
    reset_group(source, 5, "deleted")
    run_mirror(source.bootstrap, tmp_path / "backup")
    source.run_mq("group", "delete", "deleted")
    for topic in ("t", "unselected"):
        source.run_mq("group", "delete-offsets", "g", "--topic", topic)
    run_mirror(source.bootstrap, tmp_path / "backup", "--topic", "t")
    with ServedDirectory(tmp_path / "backup") as backup:
        assert read_commits(backup, "g") == ["u,0,1", "unselected,0,1"]
        assert read_commits(backup, "deleted") == ["t,0,5"]


def test_following_lowers_only_a_commit_that_it_has_written(source, destination):
    with follow_source(source.bootstrap, destination.bootstrap) as mirror:
        wait_for_commit(destination, 4)
        reset_group(source, 2)
        wait_for_commit(destination, 2)
        reset_group(destination, 9)
        reset_group(source, 6)
        finish_following(mirror)
    assert read_commits(destination, "g") == ["t,0,9"]


def test_following_restores_a_commit_that_the_destination_has_lost(source, destination):
    with follow_source(source.bootstrap, destination.bootstrap) as mirror:
        wait_for_commit(destination, 4)
        destination.run_mq("group", "delete", "g")
        finish_following(mirror)
    assert read_commits(destination, "g") == ["t,0,4"]


def test_a_group_gets_its_commits_once_its_members_in_the_destination_have_left(source, destination):
    with contextlib.ExitStack() as stack:
        with run_member_on_other_topic(destination):
            mirror = stack.enter_context(follow_source(source.bootstrap, destination.bootstrap, subprocess.PIPE))
            assert any(b"group 'g' has members" in line for line in mirror.stderr)
        wait_for_commit(destination, 4)
        finish_following(mirror)


def test_a_commit_that_cannot_be_copied_fails_the_run_after_the_cut_over(source, destination):
    with run_member_on_other_topic(destination):
        result = run_mq("mirror", source.bootstrap, destination.bootstrap, check=False)
        assert (result.returncode, "no offset for t-0" in result.stderr) == (1, True), result.stderr
    destination.run_mq("produce", "t", input="own\n")
