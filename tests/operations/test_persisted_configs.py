"""Omitting a flag or a variable on a restart never deletes records."""

import os
import time

import pytest

from support.mq import MQ, parse_json_lines, run_mq

UNLIMITED_RETENTION_FLAG = "--set=log.retention.ms=-1"
DEFAULT_RETENTION_MS = "604800000"


def run_broker(directory, *flags, command=("true",), **options):
    return run_mq("broker", "--data-dir", directory, *flags, "--", *command, **options)


def get_topic_configs(directory, *flags, **options):
    """Starts the broker with `flags`, and returns the configs of a topic without config overrides."""
    result = run_broker(directory, "--topic=t", *flags, command=[MQ, "topic", "describe", "t", "--configs", "--json"],
                        **options)
    return {row["name"]: row["value"] for row in parse_json_lines(result.stdout)}


def get_retention_ms(directory, *flags, **options):
    return get_topic_configs(directory, *flags, **options)["retention.ms"]


@pytest.mark.parametrize("first_flags", [[], ["--cluster=3"]], ids=["single", "cluster"])
def test_old_records_survive_a_restart_without_flags(tmp_path, first_flags):
    run_broker(tmp_path, *first_flags, UNLIMITED_RETENTION_FLAG, command=[MQ, "produce", "t", "-f", "json"],
               input='{"value": "old", "timestamp": 1000}\n')
    for segment in tmp_path.rglob("t-0/*.log"):
        os.utime(segment, (time.time() - 8 * 86400,) * 2)
    flags = ["--set=log.retention.check.interval.ms=20", "--set=log.level=info"]
    consume_command = ["sh", "-c", f"sleep 1; {MQ} consume t -e"]
    result = run_broker(tmp_path, *flags, command=consume_command)
    assert result.stdout == "old\n" and "keeping log.retention.ms=-1" in result.stderr
    assert run_broker(tmp_path, *flags, "--unset=log.retention.hours", command=consume_command).stdout == ""


def test_a_single_broker_persists_only_retention_and_cleanup_configs(tmp_path):
    data_directory, config_file = tmp_path / "data", tmp_path / "broker.yaml"
    config_file.write_text("log.cleaner.min.compaction.lag.ms: 5000\nmessage.max.bytes: 2000\n")
    run_broker(data_directory, "--config", config_file, "--set=log.cleanup.policy=compact",
               "--set=offsets.retention.minutes=99", extra_environment={"MQ_LOG_RETENTION_HOURS": "1000"})
    for _ in range(2):
        configs = get_topic_configs(data_directory)
        assert [configs[name] for name in ("min.compaction.lag.ms", "cleanup.policy", "retention.ms")] == [
            "5000", "compact", "3600000000"]
        assert configs["max.message.bytes"] == "1048588"
    assert "keeping offsets.retention.minutes=99" in run_broker(data_directory).stderr


@pytest.mark.parametrize("first_flags", [[], ["--cluster=1"]], ids=["single", "cluster"])
def test_a_persisted_config_can_be_replaced_and_unset(tmp_path, first_flags):
    run_broker(tmp_path, *first_flags, UNLIMITED_RETENTION_FLAG)
    assert get_retention_ms(tmp_path, "--set=log.retention.minutes=1") == "60000"
    assert get_retention_ms(tmp_path) == "60000"
    assert get_retention_ms(tmp_path, "--unset=log.retention.ms") == DEFAULT_RETENTION_MS
    assert get_retention_ms(tmp_path) == DEFAULT_RETENTION_MS
    result = run_broker(tmp_path, "--unset=log.retension.ms", check=False)
    assert result.returncode == 2 and "did you mean 'log.retention.ms'" in result.stderr


@pytest.mark.parametrize("first_flags", [[], ["--cluster=1"]], ids=["single", "cluster"])
def test_a_flag_that_extends_retention_overrides_the_config_file_until_that_is_edited(tmp_path, first_flags):
    data_directory, config_file = tmp_path / "data", tmp_path / "broker.yaml"
    config_file.write_text("log.retention.ms: 5000\n")
    run_broker(data_directory, *first_flags, "--config", config_file, UNLIMITED_RETENTION_FLAG)
    assert get_retention_ms(data_directory, "--config", config_file) == "-1"
    config_file.write_text("log.retention.ms: 6000\n")
    assert get_retention_ms(data_directory, "--config", config_file) == "6000"
    assert get_retention_ms(data_directory, "--config", config_file, "--set=log.retention.ms=1") == "1"
    assert get_retention_ms(data_directory, "--config", config_file) == "6000"


def test_removing_an_entry_from_the_config_file_restores_the_default(tmp_path):
    data_directory, config_file = tmp_path / "data", tmp_path / "broker.yaml"
    config_file.write_text("log.retention.ms: -1\n")
    run_broker(data_directory, "--config", config_file)
    config_file.write_text("")
    assert get_retention_ms(data_directory, "--config", config_file) == DEFAULT_RETENTION_MS


def test_a_local_cluster_persists_all_its_configs(tmp_path):
    run_broker(tmp_path, "--cluster=2", "--set=message.max.bytes=2000", extra_environment={"MQ_LOG_LEVEL": "debug"})
    assert get_topic_configs(tmp_path)["max.message.bytes"] == "2000"
    assert "log.level: debug" in (tmp_path / "cluster.yaml").read_text()


def test_a_node_started_alone_keeps_its_own_retention_and_that_of_its_cluster(tmp_path):
    run_broker(tmp_path, "--cluster=1", "--set=log.cleanup.policy=compact")
    run_broker(tmp_path / "node-1", UNLIMITED_RETENTION_FLAG)
    for directory in (tmp_path / "node-1", tmp_path, tmp_path / "node-1"):
        configs = get_topic_configs(directory)
        assert (configs["retention.ms"], configs["cleanup.policy"]) == ("-1", "compact")


def test_a_corrupt_startup_file_is_not_ignored(tmp_path):
    run_broker(tmp_path, UNLIMITED_RETENTION_FLAG)
    path = tmp_path / "startup.properties"
    path.write_text(path.read_text().replace("retention", "retenvion"))
    result = run_broker(tmp_path, check=False)
    assert result.returncode != 0 and "startup.properties" in result.stderr
