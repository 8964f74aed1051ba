"""Holds the JSON Schema validator against Python's jsonschema, on seeded random schemas and values."""

import json
import random

import jsonschema
import pytest

from support.schema_driver import SchemaDriver, SchemaError, define_schema

VALIDATORS = {4: jsonschema.Draft4Validator, 6: jsonschema.Draft6Validator, 7: jsonschema.Draft7Validator,
              2019: jsonschema.Draft201909Validator, 2020: jsonschema.Draft202012Validator}
NAMES = ["a", "b", "ab", "é"]
NUMBERS = [0, 1, -1, 2, 3, 1.0, 1.5, -0.25, 2 ** 53 + 1, 2 ** 64 - 1]
SCALARS = [None, True, False, "", "😀😀", "a1", *NAMES, *NUMBERS]
PATTERNS = ["^a", "b$", r"\d", "^[^a]*$", r"^(?!ab)(?=.)\S+$", r"\u00e9|b"]
TYPES = ["null", "boolean", "string", "integer", "number", "array", "object"]


@pytest.fixture(scope="module")
def driver():
    with SchemaDriver() as schema_driver:
        yield schema_driver


def generate_value(generator, depth=2):
    kind = generator.randrange(3) if depth else 0
    if kind == 0:
        return generator.choice(SCALARS)
    children = {name: generate_value(generator, depth - 1) for name in generator.sample(NAMES, generator.randrange(4))}
    return children if kind == 1 else list(children.values())


def generate_schema(generator, draft, depth, references):
    """Also uses keywords that `draft` does not define, which have no effect."""
    def generate_child():
        if draft > 4 and generator.random() < 0.15:
            return generator.random() < 0.6
        return generate_schema(generator, draft, depth - 1, references)

    def generate_children():
        return [generate_child() for _ in range(generator.randint(1, 3))]

    def choose_names():
        return generator.sample(NAMES, generator.randint(1, 2))

    factories = {
        "type": lambda: generator.choice([generator.choice(TYPES), generator.sample(TYPES, 4)]),
        "enum": lambda: [generate_value(generator, 1) for _ in range(6)],
        "const": lambda: generate_value(generator, 1),
        "multipleOf": lambda: generator.choice([2, 3, 0.5]),
        "pattern": lambda: generator.choice(PATTERNS),
        "uniqueItems": lambda: True,
        "required": choose_names,
        "dependentRequired": lambda: {generator.choice(NAMES): choose_names()},
    }
    for prefix in ["min", "max"]:
        factories[f"{prefix}imum"] = lambda: generator.choice(NUMBERS)
        factories[f"exclusive{prefix.title()}imum"] = lambda: generator.choice(NUMBERS if draft > 4 else [True, False])
        for suffix in ["Length", "Items", "Properties", "Contains"]:
            factories[prefix + suffix] = lambda: generator.randrange(3)
    if references:
        factories["$ref"] = lambda: generator.choice(references)
    subschema_factories = {
        "items": lambda: generator.choice([generate_child, generate_children] if draft < 2020 else [generate_child])(),
        "properties": lambda: {name: generate_child() for name in choose_names()},
        "patternProperties": lambda: {generator.choice(PATTERNS): generate_child()},
        "dependencies": lambda: {generator.choice(NAMES): generator.choice([choose_names, generate_child])()},
        "dependentSchemas": lambda: {generator.choice(NAMES): generate_child()},
        **dict.fromkeys(["allOf", "anyOf", "oneOf", "prefixItems"], generate_children),
        **dict.fromkeys(["not", "if", "then", "else", "contains", "propertyNames", "additionalProperties"],
                        generate_child),
        "additionalItems": lambda: generate_schema(generator, draft, 0, references),
    }
    if draft != 2019:  # There, jsonschema does not count what additionalProperties has evaluated.
        subschema_factories |= dict.fromkeys(["unevaluatedItems", "unevaluatedProperties"], generate_child)
    schema = {keyword: factories[keyword]() for keyword in generator.sample(list(factories), generator.randrange(3))}
    if depth > 0:
        for keyword in generator.sample(list(subschema_factories), generator.randint(1, 4)):
            schema[keyword] = subschema_factories[keyword]()
    if isinstance(schema.get("items"), bool):  # jsonschema raises TypeError for this combination.
        schema.pop("additionalItems", None)
    return schema


@pytest.mark.parametrize("draft", VALIDATORS)
def test_results_equal_those_of_jsonschema(driver, draft):
    result_counts = {True: 0, False: 0}
    for seed in range(120):
        generator = random.Random(seed * draft)
        schema = generate_schema(generator, draft, 2, ["#/definitions/shared"])
        schema["definitions"] = {"shared": generate_schema(generator, draft, 1, [])}
        validator = VALIDATORS[draft](schema)
        definition = define_schema("JSON", json.dumps(schema | {"$schema": validator.META_SCHEMA["$schema"]}))
        driver.parse_schema(definition)
        for value in [generate_value(generator) for _ in range(15)]:
            try:
                payload = driver.encode_value(definition, json.dumps(value, indent=1))
            except SchemaError:
                payload = None
            assert (payload is not None) == validator.is_valid(value), f"seed {seed}: {value} against {schema}"
            assert payload in (None, json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())
            result_counts[payload is not None] += 1
    assert min(result_counts.values()) > 300
