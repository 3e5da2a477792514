# yaml-language-server: $schema=policy.schema.json
# For Claude Code and agents like it. The shell stays, and the commonest accidents are blocked.
# These patterns stop mistakes. A shell has endless ways to spell a command, so they are no sandbox.
version: 1
secrets: redact

tools:
  deny_calls:
    # Names match in any letter case. `has` is needed, since a condition that fails blocks the call.
    - tools: [bash]
      when: >-
        has(input.command) && input.command.matches(
        r'\brm\s+([^\s;&|]+\s+)*(-[a-zA-Z]*[rR][a-zA-Z]*|--recursive)\s+([^\s;&|]+\s+)*"?(/|~|\$HOME|\.\.)/?\*?"?($|[\s;&|])')
      reason: No recursive deletes of the root, the home folder or the parent folder.
    - tools: [bash]
      when: >-
        has(input.command) && input.command.matches(r'\bgit\s[^;&|]*\bpush\b[^;&|]*\s(--force|-f)($|[\s;&|])')
      reason: Use --force-with-lease.
    - tools: [bash]
      when: >-
        has(input.command) && input.command.matches(r'\b(curl|wget)\s[^;&]*\|\s*(sudo\s+)?(ba|z|da)?sh\b')
      reason: Save a script and read it before running it.
    - tools: [read, write, edit, str_replace_based_edit_tool]
      when: >-
        ["file_path", "path"].exists(key, key in input &&
        input[key].matches(r'(^|[/\\])(\.ssh[/\\]|\.aws[/\\]credentials$|\.env(\.local|\.production)?$)'))
      reason: That file holds credentials.
