"""Damage to the tools' definitions."""

import copy


def break_with_tool_copy(history):
    history.tools.append(copy.deepcopy(history.tools[0]))
