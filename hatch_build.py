"""Leaves out the dependencies that have no wheel for musl, as on Alpine. No marker can tell it from glibc."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

GLIBC_ONLY = ("cel-expr-python", "google-re2")


class MuslHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if any(tag.startswith("musllinux") for tag in platform_tags()):
            needed = self.metadata.core.dependencies
            needed[:] = [each for each in needed if not each.startswith(GLIBC_ONLY)]
