#!/usr/bin/env bash
# Prints the chart's values.schema.json, with its last definition regenerated from `spillway schema`.
#   chart-schema.sh SPILLWAY
set -euo pipefail
scripts=$(dirname "$0")
"$scripts/setup.sh" jq

sed '/^    "modelKeys": {$/q' "$scripts/../helm/spillway/values.schema.json"
# A model in the values is merged over `defaults.model`, so either may lack any key. Without its URL, nothing says which
# driver's keys a section takes. Another driver's key may be null, which removes it from the defaults.
"$1" schema | jq -r '
    .properties
    | (.source, .destination).allOf[].if.required = ["url"]
    | (.source, .destination).allOf |= (
        ([.[].then.properties // {} | keys[]] | unique) as $all_keys
        | map(($all_keys - (.then.properties // {} | keys) | join("|")) as $foreign_keys
              | .then.patternProperties = {"^(\($foreign_keys))$": {type: "null"}}))
    | walk(if type == "object" then with_entries(select((.key | IN("description", "default") | not)
                                                        or (.value | type == "object"))) else . end)
    | "      \"description\": \"Written by `make manifests`, from `spillway schema`.\",",
      "      \"additionalProperties\": false,",
      "      \"properties\": {",
      ([to_entries[] | "        \(.key | tojson): \(.value | tojson)"] | join(",\n")),
      "      }\n    }\n  }\n}"'
