import pytest

from harness.data import sources


@pytest.fixture
def save(tmp_path):
    """Write a file. In text, ' / ' ends a line, so that a small table fits on one."""

    def write(content, name="table.csv", encoding="utf-8"):
        if isinstance(content, str):
            content = content.replace(" / ", "\n").encode(encoding)
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture
def load():
    return lambda source, **options: sources.load(*sources.resolve(source, options))


@pytest.fixture
def read(save):
    """The cleaned table of a text or a file, as lists by column, with None for a missing cell."""
    from harness import inspect

    def columns(source, **options):
        frame = inspect(save(source) if isinstance(source, str) else source, **options).frame
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return columns
