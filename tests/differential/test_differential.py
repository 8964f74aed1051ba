"""Sends the same valid and invalid requests to mq and to Apache Kafka, at every version that mq advertises."""

import re

import pytest

from differential.compare import BROKER_CONFIGS, create_internal_topics, find_differences, run_scenario
from differential.expected_differences import EXPECTED_DIFFERENCES, find_reason
from differential.session import SCENARIOS
from support import codec
from support.codec import get_advertised_versions
from support.kafka import Kafka
from support.kafka_schemas import parse_versions
from support.mq import Cluster
from support.processes import ROOT


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """Returns mq's versions, the requested versions, the differences in each scenario, and Kafka's versions."""
    directory, requested_versions, differences = tmp_path_factory.mktemp("differential"), set(), {}
    with Cluster(directory / "mq", 1, BROKER_CONFIGS) as cluster, Kafka(directory / "kafka", 1,
                                                                        BROKER_CONFIGS) as kafka:
        advertised_versions = get_advertised_versions(cluster.bootstrap)
        kafka_versions = get_advertised_versions(kafka.bootstrap)
        for broker in (cluster, kafka):
            create_internal_topics(broker.bootstrap)
        for scenario, apis in SCENARIOS:
            scenario_runs = [run_scenario(scenario, apis, broker.bootstrap, advertised_versions, broker is kafka)
                             for broker in (cluster, kafka)]
            requested_versions |= {(codec.get_api_key(api), version) for responses in scenario_runs[0]
                                   for api, version, _ in responses if api in apis}
            differences[scenario.__name__] = list(find_differences(*scenario_runs))
    return advertised_versions, requested_versions, differences, kafka_versions


@pytest.mark.peers
@pytest.mark.parametrize("scenario", [scenario.__name__ for scenario, _ in SCENARIOS])
def test_every_difference_is_expected(comparison, scenario):
    assert [difference for difference in comparison[2][scenario] if not find_reason(difference)] == []


@pytest.mark.peers
def test_every_advertised_version_is_requested(comparison):
    advertised_versions, requested_versions, *_ = comparison
    assert {(api_key, version) for api_key, versions in advertised_versions.items()
            for version in versions} == requested_versions


@pytest.mark.peers
def test_exactly_the_documented_versions_differ_from_kafkas(comparison):
    """Each row of the table names APIs, and the versions that only Kafka or only mq advertises."""
    mq_versions, *_, kafka_versions = comparison
    differences = {(key, version, version in mq_versions.get(key, [])) for key in mq_versions | kafka_versions
                   for version in set(mq_versions.get(key, [])) ^ set(kafka_versions.get(key, []))}
    documented_differences = set()
    documentation = (ROOT / "docs/compatibility.md").read_text()
    for names, broker, text in re.findall(r"(?m)^\| (.+) \| only (mq|Kafka) \| (\S+) \|", documentation):
        for key in map(codec.get_api_key, names.split(", ")):
            versions = kafka_versions[key] if text == "all" else parse_versions(text)
            documented_differences |= {(key, version, broker == "mq") for version in versions}
    assert differences == documented_differences


@pytest.mark.peers
def test_every_expected_difference_still_occurs(comparison):
    differences = sum(comparison[2].values(), [])
    patterns = sum(EXPECTED_DIFFERENCES.values(), [])
    assert [pattern
            for pattern in patterns if not any(re.fullmatch(pattern, difference) for difference in differences)] == []


def test_every_expected_difference_is_documented():
    documentation = (ROOT / "docs/compatibility.md").read_text()
    assert [reason for reason in EXPECTED_DIFFERENCES if f"\n| {reason} |" not in documentation] == []
