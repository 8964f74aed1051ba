"""One run of a scenario on one broker, with its responses normalized for comparison."""

import itertools
import re
import time
import uuid

from support import codec
from support.codec import collect_error_codes
from support.processes import wait_until
from support.wire import CONTROL_FLAG, Connection, parse_batches

SCENARIOS = []
# Error codes of a coordinator that is loading, unavailable, or still completing the previous transaction.
TRANSIENT_ERRORS = {14, 15, 16, 51}
# The fields that identify the elements of a list, whose order is unspecified.
KEY_FIELDS = ("Name", "Topic", "TopicName", "ResourceType", "ResourceName", "GroupId", "TransactionalId", "MemberId",
              "Key", "ApiKey", "Index", "Partition", "PartitionIndex", "PartitionId", "BatchIndex",
              "EntityType", "EntityName")
# These fields are human-readable text or depend on the machine.
IGNORED_FIELDS = {"ErrorMessage", "BatchIndexErrorMessage", "Documentation", "LogDir"}
PRESENCE_ONLY_FIELDS = {"Port", "SessionId", "ClusterId", "TotalBytes", "UsableBytes", "FinalizedFeaturesEpoch"}
session_numbers = itertools.count()


def register_scenario(*apis):
    """The scenario runs once per version up to the highest of `apis`. Each API uses the nearest version that mq
    advertises."""
    def add_scenario(function):
        SCENARIOS.append((function, apis))
        return function

    return add_scenario


class Session:
    def __init__(self, address, advertised_versions, target_version, is_kafka):
        self.address, self.advertised_versions = address, advertised_versions
        self.target_version, self.is_kafka = target_version, is_kafka
        self.prefix = f"s{next(session_numbers)}x"
        self.responses = {}  # Maps (API, version, label) to the response's values by field path.
        self.connection = Connection(address)
        self._aliases = {}
        self._topic_ids = {}
        self._label = None

    def make_unique_name(self, suffix):
        """Returns a name that no other run uses."""
        return self.prefix + suffix

    def get_version(self, api):
        versions = self.advertised_versions[codec.get_api_key(api)]
        return min(max(self.target_version, versions[0]), versions[-1])

    def _get_supported_version(self, api, version):
        """For Kafka, replaces a removed version with the nearest supported version."""
        min_version = int(codec.load_spec(f"{api}Request")["validVersions"].split("-")[0])
        return max(version, min_version) if self.is_kafka else version

    def _get_topic_id(self, name):
        """Returns an unknown id if the topic does not exist."""
        if name not in self._topic_ids:
            topic, = self.send_request("Metadata", Topics=[{"Name": name}], AllowAutoTopicCreation=False)["Topics"]
            if topic["TopicId"] == codec.ZERO_UUID:
                return uuid.uuid5(codec.ZERO_UUID, name)
            self._topic_ids[name] = topic["TopicId"]
        return self._topic_ids[name]

    def _send_with_retries(self, api, version, fields):
        deadline = time.monotonic() + 10
        fields = codec.add_topic_ids(api, fields, self._get_topic_id)
        while True:
            codec.send_request(self.connection, api, self._get_supported_version(api, version), fields)
            response = codec.receive_response(self.connection, api, self._get_supported_version(api, version))
            if response is None:
                self.connection.close()
                self.connection = Connection(self.address)
            if not collect_error_codes(response) & TRANSIENT_ERRORS or time.monotonic() > deadline:
                return response
            time.sleep(0.02)

    def send_request(self, api, version=None, **fields):
        """Sends a request whose response is not compared, by default at the latest version."""
        request_version = self.advertised_versions[codec.get_api_key(api)][-1] if version is None else version
        return self._send_with_retries(api, request_version, fields)

    def poll_until(self, api, condition, **fields):
        """Polls, because Kafka acknowledges some changes before they are visible."""
        wait_until(lambda: condition(self.send_request(api, **fields)), f"a response to {api} {fields}")

    def send_and_record(self, label, api, select_fields=None, **fields):
        """Sends a request and records the response. `select_fields` returns the part of it to compare."""
        response = self._send_with_retries(api, self.get_version(api), fields)
        self.record_response(label, api, select_fields(response) if select_fields and response else response)
        return response

    def start_request(self, api, **fields):
        """Sends a request that blocks. Returns a function that takes a label and returns the response."""
        connection, version = Connection(self.address), self._get_supported_version(api, self.get_version(api))
        codec.send_request(connection, api, version, codec.add_topic_ids(api, fields, self._get_topic_id))

        def finish_request(label):
            with connection:
                response = codec.receive_response(connection, api, version)
            self.record_response(label, api, response)
            return response

        return finish_request

    def record_response(self, label, api, response):
        key = (api, self.get_version(api), label)
        assert key not in self.responses, key
        self._label = label
        self.responses[key] = {"closed": response is None, **dict(self._flatten_fields(response or {}, ""))}

    def filter_own_entries(self, field, name):
        """Returns a filter for `select_fields` that removes the entries of other runs from the list in `field`."""
        return lambda response: {**response,
                                 field: [entry for entry in response[field] if entry[name].startswith(self.prefix)]}

    def create_test_topic(self, suffix="t", partitions=1, **overrides):
        """Returns the topic's name and id once it accepts writes. In config names, _ is replaced with a dot."""
        name = self.make_unique_name(suffix)
        # The records are from 1970, for which Kafka would roll and delete their segments.
        overrides = {"retention_ms": "-1", "segment_ms": str(2**62), **overrides}
        configs = [{"Name": config_name.replace("_", "."), "Value": value} for config_name, value in overrides.items()]
        topic_result = self.send_request("CreateTopics", Topics=[
            {"Name": name, "NumPartitions": partitions, "ReplicationFactor": 1, "Configs": configs}])["Topics"][0]
        self.wait_for_topic(name, partitions)
        self._label = suffix
        self._normalize_value("TopicId", topic_result["TopicId"])
        return name, topic_result["TopicId"]

    def wait_for_topic(self, topic, partitions=1):
        self.poll_until("ListOffsets", lambda response: collect_error_codes(response) == {0}, ReplicaId=-1, Topics=[
            {"Name": topic, "Partitions": [{"PartitionIndex": index, "Timestamp": -1} for index in range(partitions)]}])

    def _assign_alias(self, kind, value):
        alias_prefix = f"{kind} of {self._label} "
        alias_index = sum(alias.startswith(alias_prefix) for alias in self._aliases.values())
        return self._aliases.setdefault((kind, value), alias_prefix + str(alias_index))

    def _normalize_value(self, name, value):
        """Replaces each value that the broker generates with an alias derived from the step where it first appears."""
        if isinstance(value, uuid.UUID):
            return "no id" if value == codec.ZERO_UUID else self._assign_alias("id", value)
        if name in PRESENCE_ONLY_FIELDS:
            return value not in (None, "", -1, 0)
        if name in ("ProducerId", "producer") and value >= 0:
            return self._assign_alias("producer", value)
        if name in ("MemberId", "Leader") and value and len(value) > 20:
            return self._assign_alias("member", value)
        if isinstance(value, int) and abs(value / 1000 - time.time()) < 600:
            return "now"
        return re.sub(r"s\d+x", "", value) if isinstance(value, str) else value

    def _flatten_fields(self, value, path, name=""):
        if name == "Records" and value:
            # The timestamp and CRC of a transaction marker differ between brokers.
            value = [{**header._asdict(), "crc": None,
                      "body": body if not header.attributes & CONTROL_FLAG else body[-13:]}
                     for header, body in parse_batches(value)]
        if isinstance(value, dict):
            for field in sorted(value.keys() - IGNORED_FIELDS):
                yield from self._flatten_fields(value[field], f"{path}.{field}".lstrip("."), field)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            keys = []
            for element in value:
                key = ",".join(str(self._normalize_value(field, element[field]))
                               for field in KEY_FIELDS if field in element)
                keys.append(key)
                yield from self._flatten_fields(element, f"{path}({key[:60]}{'+' * (keys.count(key) - 1)})")
            yield path, sorted(keys)
        elif isinstance(value, list):
            yield path, sorted(self._normalize_value(name, element) for element in value)
        else:
            yield path, self._normalize_value(name, value)
