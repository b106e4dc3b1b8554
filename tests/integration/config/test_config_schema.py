"""The schema, and our validator against python3-jsonschema."""

import copy
import json
import random
import re
import subprocess

import jsonschema
import pytest
import yaml
from harness import LINERATE, ROOT

# The messages that come from the schema, as against those of the checks after it.
SCHEMA_MESSAGE = re.compile(
    r"c\.json:\d+:\d+: (?:(\S+): )?(?:must be (?:an? |at |above |true or|\")|must list at least"
    r"|unknown key|the key '\w+' is missing|is empty|is too short"
    r"|\".*\" does not match the pattern)"
)
KEYWORDS = {
    *("type", "enum", "properties", "required", "additionalProperties", "items", "minItems"),
    *("minimum", "exclusiveMinimum", "maximum", "minLength", "pattern", "oneOf", "anyOf", "$ref"),
    *("default", "description", "title", "$schema", "$defs"),
}
VALUES = [None, True, 0, 1, -1, 2.0, 0.5, 10**7, "", "auto", "a b", [], ["a"], [1], {}, {"a": "b"}]


@pytest.fixture(scope="module")
def schema():
    return json.loads(subprocess.check_output([LINERATE, "schema"]))


def rules(rule):
    yield rule
    inner = [*rule.get("properties", {}).values(), *rule.get("$defs", {}).values()]
    inner += [*rule.get("oneOf", []), *rule.get("anyOf", [])]
    for each in [*inner, rule.get("items"), rule.get("additionalProperties")]:
        if isinstance(each, dict):
            yield from rules(each)


def slots(value):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else []
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


def mutate(config, keys, chance):
    parent, key = chance.choice(list(slots(config)))
    value = copy.deepcopy(chance.choice(VALUES))
    action = chance.randrange(4)
    if action == 0:
        del parent[key]
    elif action == 1 or isinstance(parent, list):
        parent[key] = value
    else:
        parent[chance.choice(keys)] = value


def path_of(error):
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    return "".join(steps).lstrip(".")


def test_schema_is_draft_07_with_supported_keywords_only(schema):
    jsonschema.Draft7Validator.check_schema(schema)
    for rule in rules(schema):
        assert set(rule) <= KEYWORDS


def compare(linerate, tmp_path, schema, seeds, rounds):
    validator = jsonschema.Draft7Validator(schema)
    keys = sorted({key for rule in rules(schema) for key in rule.get("properties", {})})
    keys += list(schema["$defs"]["test"]["properties"]) * 4
    chance = random.Random(7)
    verdicts = []
    for _ in range(rounds):
        config = copy.deepcopy(chance.choice(seeds))
        for _ in range(chance.randint(1, 2)):
            mutate(config, keys, chance)
        (tmp_path / "c.json").write_text(json.dumps(config))
        done = linerate("check", "c.json", status=None)
        ours = SCHEMA_MESSAGE.findall(done.stderr)
        theirs = [path_of(error) for error in validator.iter_errors(config)]
        # We name the key or item at fault, where they may name the value that holds it.
        story = f"{config}\n{done.stderr}\n{theirs}"
        assert all(any(mine.startswith(path) for mine in ours) for path in theirs), story
        assert all(any(mine.startswith(path) for path in theirs) for mine in ours), story
        assert done.returncode in ((2,) if theirs else (0, 2)), story
        verdicts.append(bool(theirs))
    assert rounds / 10 < sum(verdicts) < rounds * 9 / 10


@pytest.mark.slow
def test_validator_matches_jsonschema_on_mutated_examples(linerate, tmp_path, schema):
    paths = sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("examples/*.json")])
    seeds = [yaml.safe_load(path.read_text()) for path in paths]
    compare(linerate, tmp_path, schema, seeds, 250)


@pytest.mark.slow
def test_validator_matches_jsonschema_on_mutated_runner_configs(
    linerate, tmp_path, schema, shared_data
):
    paths = sorted((shared_data / "runner-configs").glob("*.json"))
    seeds = [json.loads(path.read_text()) for path in paths if path.stat().st_size < 10_000]
    compare(linerate, tmp_path, schema, seeds, 150)


def test_schema_includes_every_rccl_runner_key(schema, shared_data):
    old = json.loads((shared_data / "runner-config.schema.json").read_text())
    pairs = [(old, schema)]
    pairs += [(rule, schema["properties"][key]) for key, rule in old["properties"].items()]
    names = {"test_configuration": "configuration", "test_item": "test", "test_suite": "suite"}
    pairs += [(old["$defs"][theirs], schema["$defs"][ours]) for theirs, ours in names.items()]
    for theirs, ours in pairs:
        assert set(theirs.get("properties", {})) <= set(ours.get("properties", {}))


def test_reference_page_matches_schema():
    page = subprocess.check_output([ROOT / "scripts/config-reference", LINERATE], text=True)
    advice = "run: scripts/config-reference > docs/config-reference.md"
    assert page == (ROOT / "docs/config-reference.md").read_text(), advice
