# `toolmend policy test` runs these. `expect` is allow, change or deny.
cases:
  - name: a plain request passes
    request: {model: claude-opus-5-6}
    expect: allow
  - name: a missing result is repaired
    request:
      messages:
        - {role: user, content: "What time is it?"}
        - {role: assistant, content: [{type: tool_use, id: toolu_1, name: clock, input: {}}]}
        - {role: user, content: Never mind.}
    expect: change
    rule: missing-result
  - name: a harmless call passes
    call: {name: bash, input: {command: ls}}
    expect: allow
