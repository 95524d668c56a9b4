"""A saved model is refused unless it has exactly today's fields. Its version must say when they change.

After raising `SavedModel.version`, run `python -m tests.monitor.test_saved_fields` to record the new fields.
"""

from pathlib import Path

import msgspec.inspect

from streamer.monitor.model import SavedModel

RECORDED = Path(__file__).parent / f"saved-model-{SavedModel.__struct_defaults__[0]}.txt"


def fields():
    """A line for each field of each record, at any depth, with its type."""
    lines = {}

    def name(kind):
        if hasattr(kind, "fields"):
            if (record := kind.cls.__name__) not in lines:
                lines[record] = []
                lines[record] += [f"{record}.{field.name}: {name(field.type)}\n" for field in kind.fields]
            return record
        inner = [getattr(kind, part) for part in ("key_type", "value_type", "item_type") if hasattr(kind, part)]
        inner += getattr(kind, "types", getattr(kind, "item_types", ()))
        parts = ", ".join([*map(name, inner), *map(repr, getattr(kind, "values", ()))])
        return type(kind).__name__.removesuffix("Type").replace("Custom", "Array") + f"[{parts}]" * bool(parts)

    name(msgspec.inspect.type_info(SavedModel))
    return "".join(line for record in sorted(lines) for line in lines[record])


def test_the_saved_model_has_the_fields_of_its_version():
    assert fields() == RECORDED.read_text(), __doc__


if __name__ == "__main__":
    RECORDED.write_text(fields())
