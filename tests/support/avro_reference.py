"""Random Avro schemas and values, and Java's org.apache.avro as the reference for them."""

import json
import struct
import subprocess

from support.kafka import FAST_STARTUP_FLAGS, get_classpath
from support.processes import ROOT

PRIMITIVES = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"]
LOGICAL_TYPES = [("int", "date"), ("int", "time-millis"), ("long", "time-micros"), ("int", "timestamp-millis"),
                 ("string", "uuid"),
                 *(("long", f"{prefix}timestamp-{unit}") for prefix in ("", "local-")
                   for unit in ("millis", "micros", "nanos"))]
STRINGS = ["", "a", "A", "NaN", "null", "string", "map", "T1", "12", "2024-05-01", 'é"\\\n\x00\x1f\x7f😀', "x" * 70]


def run_reference(requests):
    """Returns the response of AvroReference.java to each request."""
    command = ["java", *FAST_STARTUP_FLAGS, "-cp", get_classpath("avro-pom.xml"),
               ROOT / "tests/schema/java/AvroReference.java"]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    completed_process = subprocess.run(command, input=lines.encode(), capture_output=True, timeout=300)
    assert completed_process.returncode == 0, completed_process.stderr.decode()
    return [json.loads(line) for line in completed_process.stdout.splitlines()]


class SchemaGenerator:
    """Generates one schema as JSON data, and values of it."""

    def __init__(self, generator):
        self.random = generator
        self.definitions = {}  # By full name.
        self._full_names = {}  # By the id() of a definition.
        self._incomplete_names = set()
        self.schema = self._generate_type(3, "", is_optional=False)

    def _define_type(self, keyword, namespace):
        namespace = self.random.choice([namespace, namespace, "a", "a.b", ""])
        name = f"T{len(self.definitions)}"
        full_name = f"{namespace}.{name}".lstrip(".")
        has_dotted_name = namespace and self.random.random() < 0.5
        spelling = {"name": full_name} if has_dotted_name else {"namespace": namespace, "name": name}
        definition = self.definitions[full_name] = {**spelling, "type": keyword}
        self._full_names[id(definition)] = full_name
        self._add_attributes(definition, [f"Old{name}", f"x.Old{name}"])
        return definition, full_name, namespace

    def _add_attributes(self, definition, aliases):
        attributes = {"doc": self.random.choice(STRINGS), "aliases": aliases,
                      "custom": {"b": [1, 0.1, None], "a": True},
                      "ratio": self.random.uniform(-1, 1) * 10 ** self.random.randint(-9, 20)}
        definition.update(item for item in attributes.items() if self.random.random() < 0.15)

    def _generate_record(self, depth, namespace):
        record, full_name, namespace = self._define_type("record", namespace)
        self._incomplete_names.add(full_name)
        fields = []
        for name in self.random.sample(["a", "b", "c", "id", "string", "map"], self.random.randint(1, 5)):
            field = {"name": name, "type": self._generate_type(depth - 1, namespace, is_optional=False)}
            self._add_attributes(field, [f"old_{name}"])
            if self.random.random() < 0.1:
                field["order"] = self.random.choice(["ascending", "descending", "ignore"])
            if field["type"] in ("int", "long", "string", "boolean", "null") and self.random.random() < 0.5:
                field["default"] = self.generate_value(field["type"])
            fields.append(field)
        record["fields"] = fields
        self._incomplete_names.remove(full_name)
        return record

    def _generate_union(self, depth, namespace):
        branches = {"null": "null"} if self.random.random() < 0.7 else {}
        for _ in range(self.random.randint(1, 4)):
            branch = self._generate_type(depth - 1, namespace, is_optional="null" in branches, allows_union=False,
                                         excluded_names=branches)
            branches[self.get_branch_name(branch)] = branch
        return list(branches.values())

    def _generate_type(self, depth, namespace, is_optional, allows_union=True, excluded_names=()):
        """A type may refer to an enclosing record only if it `is_optional`, so that each type has a finite value."""
        choice = self.random.choice(["record", "record", "union", "union", "array", "map"] * (depth > 0) * depth
                                    + ["primitive"] * 3 + ["logical", "decimal", "enum", "fixed", "name"])
        # A type in the null namespace has no name inside another namespace.
        names = [name for name in self.definitions
                 if (is_optional or name not in self._incomplete_names) and ("." in name or not namespace)]
        if choice == "record":
            return self._generate_record(depth, namespace)
        if choice == "union" and allows_union:
            return self._generate_union(depth, namespace)
        if choice in ("array", "map") and choice not in excluded_names:
            return {"type": choice,
                    "items" if choice == "array" else "values": self._generate_type(depth - 1, namespace, True)}
        if choice == "enum":
            enum = self._define_type("enum", namespace)[0]
            enum["symbols"] = self.random.sample(["A", "B", "C", "NaN"], self.random.randint(1, 4))
            if self.random.random() < 0.3:
                enum["default"] = enum["symbols"][0]
            return enum
        if choice == "fixed":
            fixed = self._define_type("fixed", namespace)[0]
            fixed.update(self.random.choice([{"size": 2}, {"size": 16, "logicalType": "uuid"},
                                             {"size": 12, "logicalType": "duration"},
                                             {"size": 17, "logicalType": "decimal", "precision": 38, "scale": 9}]))
            return fixed
        if choice == "decimal":
            precision = self.random.choice([1, 9, 19, 40, 200])
            return {"type": "bytes", "logicalType": "decimal", "precision": precision,
                    "scale": self.random.randint(0, precision)}
        if choice == "logical":
            return dict(zip(("type", "logicalType"), self.random.choice(LOGICAL_TYPES)))
        if choice == "name" and (names := [name for name in names if name not in excluded_names]):
            return self.random.choice(names)
        return self.random.choice(PRIMITIVES)

    def get_branch_name(self, schema):
        return schema if isinstance(schema, str) else self._full_names.get(id(schema), schema["type"])

    def _generate_integer(self, limit):
        """Returns an integer from -`limit` to `limit` - 1."""
        magnitude = min(limit, 2 ** self.random.randint(0, limit.bit_length()))
        return self.random.choice([-limit, limit - 1, *[self.random.randrange(-magnitude, magnitude)] * 6])

    def _generate_bytes(self, schema):
        if "precision" not in schema:
            return self.random.randbytes(schema.get("size", self.random.randrange(5)))
        unscaled = self._generate_integer(10 ** schema["precision"] - 1)
        content = unscaled.to_bytes(schema.get("size", max(unscaled, ~unscaled).bit_length() // 8 + 1), signed=True)
        # mq reads a string of printable characters as a decimal number, not as its bytes.
        return self._generate_bytes(schema) if content.isascii() and content.decode().isprintable() else content

    def generate_value(self, schema, depth=0):
        """Returns a value in Avro's JSON encoding."""
        if isinstance(schema, list):
            branch = "null" if depth > 5 and "null" in schema else self.random.choice(schema)
            return None if branch == "null" else {self.get_branch_name(branch): self.generate_value(branch, depth + 1)}
        if isinstance(schema, str):
            schema = self.definitions.get(schema, {"type": schema})
        item_count = self.random.randrange(4) if depth <= 5 else 0
        match schema["type"]:
            case "null":
                return None
            case "boolean":
                return self.random.random() < 0.5
            case "int" | "long":
                return self._generate_integer(2**31 if schema["type"] == "int" else 2**63)
            case "float" | "double":
                layout = struct.Struct("f" if schema["type"] == "float" else "d")
                number = self.random.choice([*layout.unpack(self.random.randbytes(layout.size)) * 5, -0.0, 5.0,
                                             "Infinity", "-Infinity"])
                return "NaN" if str(number) == "nan" else number
            case "bytes" | "fixed":
                return self._generate_bytes(schema).decode("latin-1")
            case "string":
                return self.random.choice(STRINGS)
            case "enum":
                return self.random.choice(schema["symbols"])
            case "array":
                return [self.generate_value(schema["items"], depth + 1) for _ in range(item_count)]
            case "map":
                return {key: self.generate_value(schema["values"], depth + 1)
                        for key in self.random.sample(STRINGS, item_count)}
        return {field["name"]: self.generate_value(field["type"], depth + 1) for field in schema["fields"]}
