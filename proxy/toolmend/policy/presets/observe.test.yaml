cases:
  - name: a secret is recorded and forwarded
    request: {system: "The key is AKIAIOSFODNN7EXAMPLE."}
    expect: allow
    rule: secret
  - name: a missing result is recorded and not repaired
    request:
      messages:
        - {role: user, content: "What time is it?"}
        - {role: assistant, content: [{type: tool_use, id: toolu_1, name: clock, input: {}}]}
        - {role: user, content: Never mind.}
    expect: allow
    rule: missing-result
  - name: managed agents are recorded and stay open
    route: POST /v1/sessions
    expect: allow
    rule: closed-route
