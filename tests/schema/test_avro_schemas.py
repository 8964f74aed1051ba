"""Compares the validity, canonical text and compatibility of random Avro schemas with Java's."""

import collections
import copy
import json
import random

import pytest
from support.avro_reference import PRIMITIVES, SchemaGenerator, run_reference
from support.schema_driver import SchemaDriver, SchemaError, define_schema

pytestmark = pytest.mark.peers


def list_type_locations(container, key):
    """Yields the container and the key of the type `container[key]`, and of each type in it."""
    yield container, key
    schema = container[key]
    if isinstance(schema, list):
        for index in range(len(schema)):
            yield from list_type_locations(schema, index)
    elif isinstance(schema, dict):
        for field in schema.get("fields", []):
            yield from list_type_locations(field, "type")
        for item_key in schema.keys() & {"items", "values"}:
            yield from list_type_locations(schema, item_key)


def mutate_fields(fields, generator):
    field = generator.choice(fields)
    match generator.randrange(6):
        case 0:
            fields.remove(field)
        case 1:
            fields.append({"name": "added", "type": "long", **generator.choice([{}, {"default": 1}])})
        case 2:
            field.update(name=f"new_{field['name']}", aliases=generator.choice([[], [field["name"]]]))
        case 3:
            field["default"] = generator.choice([None, True, 1, 2**31, 1.5, "A", [], [1], {}, {"a": None}])
        case 4:
            field["name"] = generator.choice(["a", "1a", "a-b", ""])
        case 5:
            field.pop("default", None)


def mutate_schema(original, generator):
    """Returns a changed copy, which may be invalid."""
    root = [copy.deepcopy(original)]
    for _ in range(generator.randint(1, 2)):
        container, key = generator.choice(list(list_type_locations(root, 0)))
        schema = container[key]
        if isinstance(schema, list):
            container[key] = generator.choice([schema[:-1], [*schema, generator.choice(PRIMITIVES)], *schema[-1:]])
        elif isinstance(schema, str) or generator.random() < 0.2:
            container[key] = generator.choice([generator.choice(PRIMITIVES), ["null", schema], "long", "double"])
        elif "name" in schema and generator.random() < 0.3:
            schema.update(aliases=generator.choice([[], [schema["name"]]]), name=f"{schema['name']}New")
        elif schema.get("fields"):
            mutate_fields(schema["fields"], generator)
        elif "symbols" in schema:
            schema["symbols"] = generator.choice([schema["symbols"][:-1], [*schema["symbols"], generator.choice("AD")]])
        elif numeric_keys := sorted(schema.keys() & {"size", "precision", "scale"}):
            schema[generator.choice(numeric_keys)] += 1
    return root[0]


def generate_schema_pairs(count):
    for seed in range(count):
        generator = random.Random(seed)
        schema = SchemaGenerator(generator).schema
        yield json.dumps(schema), json.dumps(mutate_schema(schema, generator))


def test_schemas_have_the_validity_and_canonical_text_that_they_have_in_java():
    texts = [text for pair in generate_schema_pairs(2000) for text in pair]
    responses = run_reference({"schema": text} for text in texts)
    assert 100 < sum("error" in response for response in responses) < 1000
    with SchemaDriver() as driver:
        for text, response in zip(texts, responses, strict=True):
            try:
                result = driver.parse_schema(define_schema("AVRO", text))
            except SchemaError as error:
                assert "error" in response, (text, error)
            else:
                assert result["canonical"] == response.get("canonical"), (text, response)
                normalized_text = result["normalized"]
                assert driver.parse_schema(define_schema("AVRO", normalized_text))["normalized"] == normalized_text


def test_changed_schemas_have_the_compatibility_that_they_have_in_java():
    requests = [{"schema": reader, "writer": writer}
                for pair in generate_schema_pairs(3000) for reader, writer in (pair, pair[::-1])]
    outcome_counts = collections.Counter()
    with SchemaDriver() as driver:
        for request, response in zip(requests, run_reference(requests), strict=True):
            if "error" in response:
                continue
            reasons = driver.find_incompatibilities(define_schema("AVRO", request["schema"]),
                                                    define_schema("AVRO", request["writer"]))
            assert bool(reasons) == bool(response["reasons"]), (request, reasons, response["reasons"])
            # Java does not look for the cause inside a union, and mq does.
            expected_types = set(response["reasons"]) - {"MISSING_UNION_BRANCH", "TYPE_MISMATCH"}
            assert expected_types <= {reason.split()[0] for reason in reasons}, (request, reasons)
            outcome_counts.update(response["reasons"] or ["compatible"])
    assert len(outcome_counts) == 7
    assert min(outcome_counts.values()) >= 10, outcome_counts
