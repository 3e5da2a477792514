"""The policy's JSON Schema, for editors."""

from __future__ import annotations

import json

import msgspec

from toolmend.policy.schema import PolicyFile
from toolmend.rules.catalogue import RULES

FILE_NAME = "policy.schema.json"


def json_schema() -> str:
    definitions = msgspec.json.schema(PolicyFile)["$defs"]
    root = definitions.pop("PolicyFile")
    action = root["properties"]["rules"]["additionalProperties"]
    definitions["Rules"] = {
        **root["properties"]["rules"],
        "properties": {name: {"$ref": "#/$defs/Action"} for name in sorted(RULES)},
    }
    definitions["Action"] = action
    for owner in (root, definitions["Team"], definitions["TeamSettings"]):
        owner["properties"]["rules"] = {"$ref": "#/$defs/Rules"}
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}
    return json.dumps(schema, indent=1) + "\n"
