"""Class names, which match in any letter case."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gwd_ssc.data.records import Record, is_region
from gwd_ssc.errors import Faults, UserError


def classes_in(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct classes, each in its commonest spelling: numbers in order, then names."""
    spellings: dict[str, str] = {}
    counts = Counter(labels)
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings.setdefault(name.casefold(), name)
    return tuple(spellings[key] for key in sorted(spellings, key=_natural_order))


def labels_of(records: Iterable[Record]) -> list[str]:
    """The class of every object. A don't-care region has none."""
    return [
        label
        for record in records
        for label, ignore in zip(record.labels, record.ignore.tolist(), strict=True)
        if not is_region(label, ignore)
    ]


def class_indices(classes: Sequence[str]) -> dict[str, int]:
    """The position of each class, by its case-folded name."""
    indices = {name.casefold(): index for index, name in enumerate(classes)}
    if len(indices) < len(classes):
        raise UserError(f"the class names should differ by more than letter case: {list(classes)}")
    return indices


def unknown_class(name: str, classes: Sequence[str]) -> str:
    return f"unknown class {name!r}; the classes are {', '.join(classes)}"


def respell(records: Iterable[Record], classes: Sequence[str], faults: Faults) -> None:
    """Spell each label as `classes` does, in place. One that is not among them is a fault."""
    indices = class_indices(classes)
    exact = set(classes)
    for record in records:
        for index, name in enumerate(record.labels):
            if name in exact:
                continue
            if name.casefold() in indices:
                record.labels[index] = classes[indices[name.casefold()]]
            elif not is_region(name, record.ignore[index]):
                faults.append(f"{record.where(index)}: {unknown_class(name, classes)}")


def _natural_order(name: str) -> tuple[bool, int, str]:
    if name.isdigit():
        return False, len(name), name
    return True, 0, name
