# yaml-language-server: $schema=policy.schema.json
# For applications whose tools are all their own. Put your tools' names in place of `app_*`.
version: 1

tools:
  allow: ["app_*"]  # any other is taken out, the API's own included
mcp_hosts: {allow: []}

# Instructions in these tools' output move to where the model will follow them.
# This vouches for all of that output: leave out any tool that returns mail, web pages or users' text.
instructions:
  - {tools: ["app_*"], tag: app-note}
  - {tools: ["app_*"], json_field: next_step}
