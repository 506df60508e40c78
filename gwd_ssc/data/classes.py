"""Class names, which match in any letter case."""

from collections import Counter
from collections.abc import Iterable, Sequence

from gwd_ssc.data.records import Record
from gwd_ssc.errors import Faults, UserError


def classes_in(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct classes in alphabetical order, each in its commonest spelling."""
    spellings: dict[str, str] = {}
    for name, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(name.casefold(), name)
    return tuple(spellings[key] for key in sorted(spellings))


def class_indices(classes: Sequence[str]) -> dict[str, int]:
    """The position of each class, by its case-folded name."""
    indices = {name.casefold(): index for index, name in enumerate(classes)}
    if isinstance(classes, str) or len(indices) < len(classes):
        raise UserError(f"classes should be a list of distinct names, not {classes!r}")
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
            else:
                faults.append(f"{record.where(index)}: {unknown_class(name, classes)}")
