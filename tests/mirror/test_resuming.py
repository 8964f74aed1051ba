"""`mq mirror` after it or a broker was killed, and after either side has changed."""

import shutil
import subprocess

import pytest
from support.mirror import (
    ServedDirectory,
    assert_mirror_fails,
    finish_following,
    follow_source,
    open_transaction,
    produce_numbers,
    read_commits,
    read_committed_records,
    run_mirror,
    wait_for_record_count,
)
from support.mq import Cluster, run_mq
from support.processes import wait_until


def test_follow_survives_kills_and_rejects_producers_until_it_ends(tmp_path):
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination", 3) as destination:
        source.create_topic("t", 3)
        for round_index in range(2):
            with follow_source(source.bootstrap, destination.bootstrap):
                produce_numbers(source, "t", range(1000 * round_index, 1000 * round_index + 1000))
                wait_for_record_count(destination, "t", 1000 * round_index + 1)
        result = destination.run_mq("produce", "t", input="own\n", check=False)
        assert (result.returncode, "mirror.state=copying" in result.stderr) == (1, True), result.stderr

        with follow_source(source.bootstrap, destination.bootstrap) as mirror:
            source.create_topic("later")
            produce_numbers(source, "later", range(5))
            wait_for_record_count(destination, "later", 5)
            destination.kill_nodes(2)
            source.kill_nodes()
            source.start_nodes()
            produce_numbers(source, "t", range(2000, 3000))
            source.run_mq("group", "reset", "g", "--topic", "t", "--to", 100)
            finish_following(mirror)
        assert read_committed_records(destination, "t") == read_committed_records(source, "t")
        assert read_commits(destination, "g") == read_commits(source, "g") != []
        destination.run_mq("produce", "t", input="own\n")
        assert_mirror_fails(source.bootstrap, destination.bootstrap, "records of its own")


def test_a_cut_over_waits_for_the_records_behind_an_open_transaction(tmp_path):
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination") as destination:
        produce_numbers(source, "t", range(3))
        with follow_source(source.bootstrap, destination.bootstrap, stderr=subprocess.PIPE) as mirror:
            wait_for_record_count(destination, "t", 3)
            with open_transaction(source, "t", "writer"):
                produce_numbers(source, "t", range(3, 5))
                mirror.terminate()
                assert any(b"waiting for the end of the transaction" in line for line in mirror.stderr)
            source.create_topic("other")
            produce_numbers(source, "other", [0], "--transactional-id", "writer")  # Aborts the open transaction.
            assert mirror.wait(timeout=120) == 0
        assert [record["offset"] for record in destination.read_records("t")] == [0, 1, 2, 4, 5]


def test_a_killed_backup_resumes(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t")
        produce_numbers(source, "t", range(1000))
        with follow_source(source.bootstrap, tmp_path / "backup"):
            wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob("backup/t-0/*.log")), "a write")
        assert "an unfinished copy" in run_mq("mirror", tmp_path / "backup", tmp_path / "restored").stderr
        produce_numbers(source, "t", range(1000, 2000))
        run_mirror(source.bootstrap, tmp_path / "backup")
        with ServedDirectory(tmp_path / "backup") as backup:
            assert backup.read_records("t") == source.read_records("t")


@pytest.mark.parametrize("flags", [[], ["--transactional-id", "writer"]])
def test_a_source_that_was_restored_from_an_old_copy_is_detected(tmp_path, flags):
    """The source then gets the same keys and values again, with other timestamps."""
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t")
        produce_numbers(source, "t", range(10))
        source.stop_nodes()
        shutil.copytree(source.get_directory(), tmp_path / "old")
        source.start_nodes()
        produce_numbers(source, "t", range(10, 20), *flags)
        wait_for_record_count(source, "t", 20)
        run_mirror(source.bootstrap, tmp_path / "backup")
    with ServedDirectory(tmp_path / "old") as old_source:
        assert_mirror_fails(old_source.bootstrap, tmp_path / "backup", "its log ends at offset 10")
        for _ in range(2):
            produce_numbers(old_source, "t", range(10, 20), *flags)
        assert_mirror_fails(old_source.bootstrap, tmp_path / "backup", "t-0 was truncated in the source")


def test_records_that_were_deleted_in_a_backup_are_reported(tmp_path):
    with Cluster(tmp_path / "source") as source:
        produce_numbers(source, "t", range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
        with ServedDirectory(tmp_path / "backup") as backup:
            backup.run_mq("topic", "trim", "t", "--before", 8)
        result = run_mq("mirror", source.bootstrap, tmp_path / "backup")
        assert "t-0: offsets 0 to 7 were deleted in the destination" in result.stderr


@pytest.mark.long
def test_a_corrupt_backup_is_reported_without_retries(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", configs={"segment.bytes": 1000})
        produce_numbers(source, "t", range(500), "-X", "batch.size=500")
        run_mirror(source.bootstrap, tmp_path / "backup")
        sorted(tmp_path.glob("backup/t-0/*.log"))[1].unlink()
        assert_mirror_fails(source.bootstrap, tmp_path / "backup", "t-0 is offline in the destination", timeout=90)


def test_offsets_that_the_destination_skips_are_not_reported_as_copied(tmp_path):
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination", 3) as destination:
        produce_numbers(source, "t", range(10))
        destination.create_topic("t", replicas=2)
        with follow_source(source.bootstrap, destination.bootstrap) as mirror:
            wait_for_record_count(destination, "t", 10)
            leader, follower = destination.describe_topic("t")[0]["replicas"]
            destination.stop_nodes(follower)
            produce_numbers(source, "t", range(10, 20))
            wait_for_record_count(destination, "t", 20)
            destination.stop_nodes(leader)
            destination.start_nodes(follower)
            destination.elect_unclean_leader("t")
            produce_numbers(source, "t", range(20, 30))
            assert mirror.wait(timeout=120) == 1
