"""The topic configs that `mq mirror` sets, so that the destination keeps the records that the source keeps."""

import shutil

from support.mirror import (
    ServedDirectory,
    finish_following,
    follow_source,
    produce_numbers,
    read_configs,
    run_mirror,
    wait_for_record_count,
)
from support.mq import Cluster, run_mq
from support.processes import wait_until

DEFAULT_CONFIGS = {"cleanup.policy": "delete", "retention.ms": "604800000", "retention.bytes": "-1"}


def test_the_broker_defaults_of_the_destination_do_not_apply(tmp_path):
    configs = {"log.cleanup.policy": "compact", "log.retention.ms": 1000, "log.retention.bytes": 1}
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination", configs=configs) as destination:
        produce_numbers(source, "t", range(10))
        produce_numbers(source, "restored", range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
        run_mirror(tmp_path / "backup", destination.bootstrap, "--topic", "restored")
        for _ in range(2):
            run_mirror(source.bootstrap, destination.bootstrap, "--topic", "t")
            assert DEFAULT_CONFIGS.items() <= read_configs(destination, "t").items()
        assert DEFAULT_CONFIGS.items() <= read_configs(destination, "restored").items()


def test_following_reverts_the_configs_that_it_has_copied(tmp_path):
    configs = {"cleanup.policy": "compact", "retention.ms": 60000, "segment.ms": 60000}
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination") as destination:
        source.create_topic("t", configs=configs)
        destination.create_topic("t", configs={"index.interval.bytes": 100})
        produce_numbers(source, "t", range(10))
        with follow_source(source.bootstrap, destination.bootstrap) as mirror:
            wait_for_record_count(destination, "t", 10)
            source.run_mq("topic", "alter", "t", *(f"--delete-config={name}" for name in configs))
            finish_following(mirror)
        expected = DEFAULT_CONFIGS | {"segment.ms": "604800000", "index.interval.bytes": "100"}
        assert expected.items() <= read_configs(destination, "t").items()


def test_a_topic_keeps_its_own_retention_with_a_diagnostic(tmp_path):
    with Cluster(tmp_path / "source") as source, Cluster(tmp_path / "destination") as destination:
        produce_numbers(source, "t", range(10))
        destination.create_topic("t", configs={"retention.ms": -1})
        result = run_mq("mirror", source.bootstrap, destination.bootstrap)
        assert "keeps retention.ms=-1 in the destination, although the source has 604800000" in result.stderr
        assert read_configs(destination, "t")["retention.ms"] == "-1"


def test_the_directory_of_a_broker_does_not_become_a_backup(tmp_path):
    with ServedDirectory(tmp_path / "production", "--set=offsets.retention.minutes=2147483647") as production:
        production.create_topic("t", configs={"retention.ms": -1})
    with Cluster(tmp_path / "source") as source:
        produce_numbers(source, "t", range(10))
        assert [run_mirror(source.bootstrap, tmp_path / "production") for _ in range(2)] == [{"t": 10}, {"t": 0}]
    with ServedDirectory(tmp_path / "production") as production:
        assert {"retention.ms": "-1", "mirror.state": "none"}.items() <= read_configs(production, "t").items()


def test_a_source_with_unknown_configs_changes_no_cleanup_policy(tmp_path):
    with Cluster(tmp_path / "source") as source:
        source.create_topic("t", configs={"cleanup.policy": "compact"})
        produce_numbers(source, "t", range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
    shutil.copytree(source.get_directory() / "t-0", tmp_path / "partitions/t-0")
    assert run_mirror(tmp_path / "partitions", tmp_path / "backup") == {"t": 0}
    with ServedDirectory(tmp_path / "backup") as backup:
        assert read_configs(backup, "t")["cleanup.policy"] == "compact"


def test_a_compacted_backup_resumes_after_the_source_has_stopped_compacting(tmp_path):
    with Cluster(tmp_path / "source", configs={"log.retention.check.interval.ms": 3_600_000,
                                               "log.cleaner.backoff.ms": 3_600_000}) as source:
        source.create_topic("t", configs={"cleanup.policy": "compact", "max.compaction.lag.ms": 1})
        produce_numbers(source, "t", range(10))
        run_mirror(source.bootstrap, tmp_path / "backup")
        with ServedDirectory(tmp_path / "backup", "--set", "log.cleaner.backoff.ms=20") as backup:
            wait_until(lambda: len(backup.read_records("t")) == 7, "compaction")
        source.run_mq("topic", "alter", "t", "--config", "cleanup.policy=delete")
        assert run_mirror(source.bootstrap, tmp_path / "backup") == {"t": 0}
