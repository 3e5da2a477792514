"""Tool definitions and `tool_choice`."""
