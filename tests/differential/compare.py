"""Runs a scenario on both brokers, and lists the differences between their responses."""

import contextlib

from differential import (  # noqa: F401 (registers scenarios)
    access_control,
    admin,
    groups,
    quotas,
    records,
    share_groups,
    streams_groups,
    transactions,
)
from differential.session import Session
from support import codec
from support.codec import get_advertised_versions

# These configs apply to mq and to Kafka. Internal topics with one partition are faster to create.
BROKER_CONFIGS = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1,
                  "group.consumer.heartbeat.interval.ms": 5000, "share.coordinator.state.topic.num.partitions": 1,
                  "share.coordinator.state.topic.replication.factor": 1, "share.coordinator.state.topic.min.isr": 1,
                  "group.share.assignment.interval.ms": 0, "group.streams.assignment.interval.ms": 0,
                  "group.streams.initial.rebalance.delay.ms": 0}


def create_internal_topics(address):
    """Makes the broker at `address` create its internal topics."""
    session = Session(address, get_advertised_versions(address), 0, False)
    with contextlib.closing(session.connection):
        session.send_request("FindCoordinator", 0, Key="g")
        session.send_request("FindCoordinator", 1, Key="t", KeyType=1)


def run_scenario(scenario, apis, address, advertised_versions, is_kafka):
    """Returns the recorded responses of each run of the scenario."""
    runs = []
    for target_version in range(max(advertised_versions[codec.get_api_key(api)][-1] for api in apis) + 1):
        session = Session(address, advertised_versions, target_version, is_kafka)
        try:
            scenario(session)
        finally:
            session.connection.close()
        runs.append(session.responses)
    return runs


def find_differences(mq_runs, kafka_runs):
    """Yields a line for each differing field. A field that only one broker returns is skipped, because either the
    enclosing list is reported or Kafka has removed that API version."""
    for mq_responses, kafka_responses in zip(mq_runs, kafka_runs, strict=True):
        assert mq_responses.keys() == kafka_responses.keys()
        for (api, version, label), fields in mq_responses.items():
            for path, kafka_value in kafka_responses[api, version, label].items():
                if fields.get(path, kafka_value) != kafka_value:
                    yield f"{api} {version}: {label}: {path} is {fields[path]!r}, not {kafka_value!r}"
