from tests.formats.conftest import write

__all__ = ["write"]
