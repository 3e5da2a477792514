cases:
  - name: a plain request passes
    request: {model: claude-opus-5-6}
    expect: allow
  - name: a missing result is refused
    request:
      messages:
        - {role: user, content: "What time is it?"}
        - {role: assistant, content: [{type: tool_use, id: toolu_1, name: clock, input: {}}]}
        - {role: user, content: Never mind.}
    expect: deny
    rule: missing-result
  - name: unnamed fallbacks are refused
    request: {fallbacks: default}
    expect: deny
    rule: denied-model
  - name: web search is taken out
    request: {tools: [{type: web_search_20250305, name: web_search}]}
    expect: change
    rule: denied-tool
  - name: MCP servers are refused
    request: {mcp_servers: [{type: url, name: wiki, url: "https://mcp.example.com/sse"}]}
    expect: deny
    rule: denied-mcp-host
  - name: a secret is redacted
    request: {system: "The key is AKIAIOSFODNN7EXAMPLE."}
    expect: change
    rule: secret
  - {name: uploads are refused, route: POST /v1/files, expect: deny, rule: denied-route}
  - {name: managed agents are closed, route: POST /v1/sessions, expect: deny, rule: closed-route}
