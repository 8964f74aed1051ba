"""Checks a history using only the events that its clients recorded. The check is independent of mq and of the faults.

A history maps each client's name to its events, in its own order:

    sent VALUE TOPIC PARTITION TRANSACTION    values are unique; "A<B" is a copy of B
    acknowledged VALUE OFFSET
    committing | committed | aborted TRANSACTION
    read TOPIC PARTITION OFFSET VALUE
    moved                                     the next reads may start anywhere

The client "final" reads every partition after the faults. Each "replicaN" history lists the records stored on broker N.
"""

import collections
import json

SentRecord = collections.namedtuple("SentRecord", "client event_index partition transaction")


def load_history(directory):
    def read_events(path):
        with open(path) as lines:
            yield from (json.loads(line) for line in lines if line.endswith("\n"))

    return {path.stem: read_events(path) for path in sorted(directory.glob("*.history"))}


class HistoryChecker:
    """`anomalies` maps each anomaly kind to its occurrences, and `counts` has the numbers of checked events."""

    def __init__(self, history):
        self.anomalies = collections.defaultdict(list)
        self.counts = collections.Counter()
        self._sent_records, self._acknowledged_offsets = {}, {}
        self._values, self._read_positions, self._final_values = {}, {}, {}
        self._runs = []  # Each run is a client's consecutive reads of one partition, without a seek.
        self._transactions = {"committing": set(), "committed": set(), "aborted": set()}
        for client, events in history.items():
            self._collect_events(client, events)
        self._log = {partition: offsets for client, partition, offsets in self._runs if client == "final"}
        self._retained_values = collections.Counter()
        for partition, offsets in self._log.items():
            self._check_log([self._final_values[partition, offset] for offset in offsets])
        self._check_writes()
        self._check_reads()
        self._check_replicas([client for client in history if client.startswith("replica")])
        self._check_copies()

    def _report_anomaly(self, kind, description):
        self.anomalies[kind].append(description)

    def _record_position(self, partition, offset, value):
        first_value = self._values.setdefault((partition, offset), value)
        if first_value != value:
            self._report_anomaly("two values", f"{partition} at {offset} has {first_value} and {value}")

    def _collect_events(self, client, events):
        runs = {}
        for event_index, (kind, *event_fields) in enumerate(events):
            self.counts[kind] += 1
            if kind == "sent":
                value, topic, index, transaction = event_fields
                self._sent_records[value] = SentRecord(client, event_index, f"{topic}-{index}", transaction)
            elif kind == "acknowledged":
                value, offset = event_fields
                self._acknowledged_offsets[value] = offset
                if offset is not None:
                    self._record_position(self._sent_records[value].partition, offset, value)
            elif kind == "read":
                topic, index, offset, value = event_fields
                partition = f"{topic}-{index}"
                if partition not in runs:
                    self._runs.append((client, partition, runs.setdefault(partition, [])))
                runs[partition].append(offset)
                self._record_position(partition, offset, value)
                self._read_positions.setdefault(value, (partition, offset))
                if self._read_positions[value] != (partition, offset):
                    self._report_anomaly("duplicated",
                                         f"{value} is at {self._read_positions[value]} and {(partition, offset)}")
                if client == "final":
                    self._final_values[partition, offset] = value
            elif kind == "moved":
                runs = {}
            else:
                self._transactions[kind].add(event_fields[0])

    def _check_log(self, values):
        self._retained_values.update(values)
        last_event_indexes = {}
        for value in values:
            if sent_record := self._sent_records.get(value):
                if sent_record.event_index < last_event_indexes.get(sent_record.client, -1):
                    self._report_anomaly("reordered", f"{value} follows a later record of its writer")
                last_event_indexes[sent_record.client] = sent_record.event_index

    def _check_writes(self):
        states_by_transaction = collections.defaultdict(set)
        for value, sent_record in self._sent_records.items():
            if sent_record.transaction:
                states_by_transaction[sent_record.transaction].add(value in self._retained_values)
                is_acknowledged = sent_record.transaction in self._transactions["committed"]
            else:
                is_acknowledged = value in self._acknowledged_offsets
            if is_acknowledged and value not in self._retained_values:
                self._report_anomaly("lost", f"{value} was acknowledged in {sent_record.partition}")
        for transaction, retained_states in states_by_transaction.items():
            if len(retained_states) > 1:
                self._report_anomaly("torn transaction", transaction)

    def _check_reads(self):
        for value, (partition, offset) in self._read_positions.items():
            sent_record = self._sent_records.get(value)
            if not sent_record or sent_record.partition != partition:
                self._report_anomaly("never written", f"{value} in {partition}")
            elif sent_record.transaction and sent_record.transaction not in self._transactions["committing"]:
                self._report_anomaly("aborted read", f"{value} of {sent_record.transaction}")
            elif value not in self._retained_values:
                self._report_anomaly("lost", f"{value} was read in {partition}")
            elif self._acknowledged_offsets.get(value) not in (None, offset):
                self._report_anomaly("misplaced",
                                     f"{value} was acknowledged at {self._acknowledged_offsets[value]}, "
                                     f"and is at {offset}")
        ranks = {partition: {offset: rank for rank, offset in enumerate(log)} for partition, log in self._log.items()}
        for client, partition, offsets in self._runs:
            rank = ranks.get(partition, {})
            for previous_offset, next_offset in zip(offsets, offsets[1:]):
                if next_offset <= previous_offset:
                    self._report_anomaly("reordered",
                                         f"{client} read {partition} at {next_offset} after {previous_offset}")
                elif previous_offset in rank and next_offset in rank and rank[next_offset] > rank[previous_offset] + 1:
                    self._report_anomaly("skipped",
                                         f"{client} read {partition} at {previous_offset} and then {next_offset}")

    def _check_replicas(self, replicas):
        offsets_by_client = {(client, partition): offsets for client, partition, offsets in self._runs}
        for replica in replicas:
            for partition, offsets in self._log.items():
                if offsets_by_client.get((replica, partition)) != offsets:
                    self._report_anomaly("replicas differ", f"{replica} in {partition}")

    def _check_copies(self):
        """Copying may be unfinished, so the copied values must be a prefix of the source partition's values."""
        for partition, offsets in self._log.items():
            if not partition.startswith("copies"):
                continue
            source_partition = partition.replace("copies", "plain")
            copied_values = [self._final_values[partition, offset].partition("<")[2] for offset in offsets]
            original_values = [self._final_values[source_partition, offset]
                               for offset in self._log.get(source_partition, [])]
            self.counts["copied"] += len(copied_values)
            for copied_value, original_value in zip(copied_values, original_values + [None]):
                if copied_value != original_value:
                    self._report_anomaly("not exactly once",
                                         f"{partition} has a copy of {copied_value} where {original_value} is expected")
                    break
