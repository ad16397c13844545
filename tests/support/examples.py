"""Docstrings' examples run as tests. Other source files are not imported just to look for some."""


def pytest_ignore_collect(collection_path):
    is_source = collection_path.suffix == ".py" and not collection_path.name.startswith("test_")
    return True if is_source and ">>>" not in collection_path.read_text("utf-8") else None
