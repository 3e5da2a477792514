from tests.audit.conftest import scratch, sqlite

__all__ = ["scratch", "sqlite"]
