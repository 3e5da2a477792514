# yaml-language-server: $schema=policy.schema.json
# For a first roll-out: record what would be repaired or denied, and change nothing.
# Add the rules that you mean to enforce, read `toolmend report`, and then set `mode: fix`.
version: 1
mode: observe
secrets: redact  # only recorded, while the mode is observe
