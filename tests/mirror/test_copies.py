"""What `mq mirror` copies, for each kind of source and destination."""

import hashlib
import os
import time

from support.mirror import (
    MAX_MEMORY_BYTES,
    ServedDirectory,
    create_sample_data,
    finish_following,
    follow_source,
    measure_mirror,
    open_transaction,
    produce_numbers,
    read_commits,
    read_committed_records,
    read_configs,
    run_mirror,
    take_snapshot,
    wait_for_record_count,
)
from support.mq import MQ, Cluster, run_mq
from support.processes import wait_until
from support.schema_registry import RegistryCluster, make_record_schema
from support.terminal import Terminal


def hash_files(directory):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in directory.rglob("*") if path.is_file()}


def test_three_brokers_are_backed_up_destroyed_and_restored(tmp_path):
    with Cluster(tmp_path / "original", 3, {"log.retention.hours": 720}) as original:
        create_sample_data(original)
        expected = take_snapshot(original)
        assert run_mirror(original.bootstrap, tmp_path / "backup") == {
            "compressed": 200, "empty": 0, "transactional": 20, "trimmed": 58}
    with ServedDirectory(tmp_path / "backup") as backup:
        assert take_snapshot(backup) == expected
    with Cluster(tmp_path / "restored", 3) as restored:
        run_mirror(tmp_path / "backup", restored.bootstrap)
        assert take_snapshot(restored) == expected
        assert restored.read_records("transactional", "--isolation", "read_uncommitted") == expected[0]["transactional"]
        assert read_configs(restored, "trimmed")["retention.ms"] == str(720 * 3_600_000)
        assert len(restored.describe_topic("trimmed")[0]["isr"]) == 3
        produce_numbers(restored, "trimmed", [100])
        assert restored.read_records("trimmed")[-1]["offset"] == 100

    # The brokers were killed, so their checkpoints lag.
    files = hash_files(tmp_path / "original")
    run_mirror(",".join(str(original.get_directory(node)) for node in original.ids), tmp_path / "import")
    assert hash_files(tmp_path / "original") == files
    assert "no directory is broker 3's" in run_mq(
        "mirror", "--dry-run", f"{original.get_directory(1)},{original.get_directory(2)}", tmp_path / "partial").stderr
    with ServedDirectory(tmp_path / "import") as imported:
        assert take_snapshot(imported) == expected
        assert read_configs(imported, "trimmed")["retention.ms"] == str(720 * 3_600_000)


def test_a_repeated_backup_adds_records_partitions_configs_and_commits(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", configs={"retention.bytes": 1 << 30})
        produce_numbers(source, "t", range(10))
        source.run_mq("group", "reset", "g", "--topic", "t", "--to", 8)
        assert run_mirror(source.bootstrap, tmp_path / "backup") == {"t": 10}
        assert run_mirror(source.bootstrap, tmp_path / "backup") == {"t": 0}
        source.run_mq("topic", "trim", "t", "--before", 3)
        source.run_mq("group", "reset", "g", "--to", 5)
        source.run_mq("topic", "alter", "t", "--partitions", 2, "--delete-config", "retention.bytes")
        produce_numbers(source, "t", range(10, 30))
        assert run_mirror(source.bootstrap, tmp_path / "backup") == {"t": 20}
        with ServedDirectory(tmp_path / "backup") as backup:
            assert read_committed_records(backup, "t") == read_committed_records(source, "t")
            assert read_commits(backup, "g") == ["t,0,5"]
            assert read_configs(backup, "t")["retention.bytes"] == "-1"


def test_repeated_backups_remove_the_segments_that_the_source_has_deleted(tmp_path):
    def has_removed_first_segment():
        run_mirror(source.bootstrap, tmp_path / "backup")
        return not (tmp_path / "backup/t-0/00000000000000000000.log").exists()

    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", configs={"segment.bytes": 1000})
        produce_numbers(source, "t", range(500), "-X", "batch.size=500")
        assert not has_removed_first_segment()
        source.run_mq("topic", "trim", "t", "--before", 400)
        wait_until(has_removed_first_segment, "the removal of the first segment")


def test_an_old_backup_keeps_its_records(tmp_path):
    with Cluster(tmp_path / "source") as source:
        for topic in ("control", "kept"):
            source.create_topic(topic, configs={"retention.ms": 3600000})
            produce_numbers(source, topic, range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
    for path in (tmp_path / "backup").glob("*-0/*.log"):
        os.utime(path, (time.time() - 7200,) * 2)
    with ServedDirectory(tmp_path / "backup", "--set", "log.retention.check.interval.ms=20") as backup:
        backup.run_mq("topic", "alter", "control", "--delete-config", "mirror.state")
        wait_until(lambda: not backup.read_records("control"), "the records of an ordinary topic to expire")
        assert len(backup.read_records("kept")) == 10


def test_a_later_run_does_not_expire_a_topic_that_only_the_backup_has(tmp_path):
    with Cluster(tmp_path / "source", configs={"log.retention.check.interval.ms": 3_600_000}) as source:
        source.create_topic("deleted", configs={"retention.ms": 1})
        produce_numbers(source, "deleted", range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
        source.run_mq("topic", "delete", "deleted")
        source.create_topic("later", 20)
        run_mirror(source.bootstrap, tmp_path / "backup")
    assert run_mirror(tmp_path / "backup", tmp_path / "restored") == {"deleted": 10, "later": 0}


def test_following_compacts_a_backup_and_expires_nothing(tmp_path):
    def count_records(topic):
        return run_mq("dump-log", tmp_path / f"backup/{topic}-0", "-f", "%o\n", check=False).stdout.count("\n")

    with Cluster(tmp_path / "source", configs={"log.retention.check.interval.ms": 3_600_000,
                                               "log.cleaner.backoff.ms": 3_600_000}) as source:
        for topic in ("copied", "deleted"):
            source.create_topic(topic, configs={"retention.ms": 1, "retention.bytes": 1})
        source.create_topic("compacted", configs={"cleanup.policy": "compact", "max.compaction.lag.ms": 1})
        for topic in ("compacted", "copied", "deleted"):
            produce_numbers(source, topic, range(10))
        assert run_mirror(source.bootstrap, tmp_path / "backup") == {"compacted": 10, "copied": 10, "deleted": 10}
        source.run_mq("topic", "delete", "deleted")
        with follow_source(source.bootstrap, tmp_path / "backup") as mirror:
            wait_until(lambda: count_records("compacted") == 7, "a round of compaction and retention")
            finish_following(mirror)
    assert (count_records("copied"), count_records("deleted")) == (10, 10)


def test_following_continues_when_a_topic_is_deleted_in_the_source(tmp_path):
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination") as destination:
        for topic in ("deleted", "kept"):
            produce_numbers(source, topic, range(10))
        with follow_source(source.bootstrap, destination.bootstrap) as mirror:
            wait_for_record_count(destination, "deleted", 10)
            source.run_mq("topic", "delete", "deleted")
            produce_numbers(source, "kept", range(10, 20))
            # The timeout is below that of the retries for the deleted topic, 30 s.
            wait_until(lambda: len(destination.read_records("kept")) == 20, "the new records", timeout=20)
            finish_following(mirror)
        assert len(destination.read_records("deleted")) == 10


def test_an_open_transaction_ends_a_clusters_copy_and_is_a_gap_in_a_stopped_directory(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t")
        produce_numbers(source, "t", range(3))
        with open_transaction(source, "t", "writer"):
            produce_numbers(source, "t", range(3, 5))
            assert run_mirror(source.bootstrap, tmp_path / "backup") == {"t": 3}
    assert run_mirror(source.get_directory(), tmp_path / "backup") == {"t": 2}
    with ServedDirectory(tmp_path / "backup") as backup:
        assert [record["offset"] for record in backup.read_records("t")] == [0, 1, 2, 4, 5]


def test_schemas_keep_their_ids_with_the_registry_off_and_on(tmp_path):
    with RegistryCluster(tmp_path / "source") as source:
        ids = [source.get_client().register_schema(name, make_record_schema(name)) for name in ("a", "b")]
        run_mirror(source.bootstrap, tmp_path / "backup")
    with RegistryCluster(tmp_path / "restored") as restored:
        run_mirror(tmp_path / "backup", restored.bootstrap)
        client = restored.get_client()
        assert [client.call_api("GET", f"/subjects/{name}/versions/1")["id"] for name in ("a", "b")] == ids
        assert client.register_schema("c", make_record_schema("c")) > max(ids)


def test_memory_is_independent_of_the_size_of_the_source(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", 8)
        source.run_mq("produce", "t", input=(b"x" * 9999 + b"\n") * 20_000)
        assert measure_mirror(source.bootstrap, tmp_path / "backup")[1] < MAX_MEMORY_BYTES
    assert measure_mirror(source.get_directory(), tmp_path / "import")[1] < MAX_MEMORY_BYTES
    assert sum(path.stat().st_size for path in tmp_path.glob("import/t-*/*.log")) > 2 * MAX_MEMORY_BYTES - 20_000


def test_a_terminal_shows_the_lag_and_ctrl_c_completes_a_backup(tmp_path):
    with Cluster(tmp_path / "source") as source:
        produce_numbers(source, "t", range(5))
        with Terminal([MQ, "mirror", "--follow", source.bootstrap, tmp_path / "backup"], 24, 80) as terminal:
            wait_until(lambda: "lag 0, copied 5 records" in terminal.read_output(), "the status line")
            produce_numbers(source, "t", range(5, 9))
            terminal.type_keys("\x03")
            assert terminal.wait_for_exit() == 0
        with ServedDirectory(tmp_path / "backup") as backup:
            assert backup.read_records("t") == source.read_records("t")
            assert read_configs(backup, "t")["mirror.state"] == "backup"
