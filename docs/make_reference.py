"""Writes reference.md from the docstrings: python docs/make_reference.py

griffe reads the source without importing it, so annotations appear as they were written, whatever
the version of Python or NumPy.
"""

import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import griffe

OUTPUT_PATH = Path(__file__).with_name("reference.md")
SOURCE_DIRECTORY = Path(__file__).parents[1] / "python"
MAX_LINE_LENGTH = 100
# By subpackage. Names from anywhere else go under DEFAULT_TOPIC.
TOPICS = {
    "_models": "Models",
    "_interop": "Imported models",
    "_metrics": "Metrics",
    "_calibration": "Calibration",
    "_decisions": "Decisions",
    "_selection": "Model selection",
    "_report": "The report",
    "plot": "Plots",
    "dask": "Dask",
    "_io": "Files",
}
DEFAULT_TOPIC = "Settings and errors"
PREFACE = """\
# API reference

`python docs/make_reference.py` writes this page from the docstrings, so edit those instead.

Names are in `oddsmith`, which the examples import as `od`; `plot.` and `dask.` mark those of
`oddsmith.plot` and `oddsmith.dask`. `oddsmith.__version__` is the release, as text. Signatures
leave out the annotations `ArrayLike` and `Any`. [Input and conventions](conventions.md) says what
such arguments may be."""
OMITTED_ANNOTATIONS = {"None", "Any", "ArrayLike", "ArrayLike | None"}


def iterate_public_items():
    """Each public class and function, by the name that a user gives it."""
    package = griffe.load("oddsmith", search_paths=[SOURCE_DIRECTORY], allow_inspection=False)
    for prefix, module in (("", package), ("plot.", package["plot"]), ("dask.", package["dask"])):
        for name in sorted(map(str, module.exports), key=str.lower):
            if not name.startswith("_"):
                yield prefix + name, resolve_alias(module[name])


def resolve_alias(item):
    return item.final_target if item.is_alias else item


def get_public_members(item):
    """Methods and properties, inherited ones first, but for those in the class's own table."""
    if not item.is_class:
        return []
    owners = [*reversed(item.mro()), item]
    members = {name: member for owner in owners for name, member in owner.members.items()}
    tables = [section for section in parse_sections(item) if section.kind.value == "attributes"]
    documented_names = {
        name for section in tables for row in section.value for name in row.name.split(", ")
    }
    return [
        member
        for name, member in members.items()
        if not name.startswith("_")
        and name not in documented_names
        and (member.is_function or "property" in member.labels or get_alias_target(member))
    ]


def get_alias_target(member):
    """For a line such as `recall = sensitivity`, the other name."""
    if "class-attribute" in member.labels and member.annotation is None:
        is_name = isinstance(member.value, griffe.ExprName | griffe.ExprAttribute)
        return str(member.value).rpartition(".")[2] if is_name else None
    return None


def parse_sections(item):
    text = item.docstring.value if item.docstring else ""
    return griffe.Docstring(text).parse("numpy", warnings=False) if text else []


def format_expression(expression):
    return str(expression).replace("'", '"')


def expand_aliases(annotation, item):
    """An annotation, with the package's private type aliases replaced by their definitions."""

    def expand_match(match):
        target = item.module.members.get(match[0])
        if target is None or (target.is_alias and not target.target_path.startswith("oddsmith.")):
            return match[0]
        target = resolve_alias(target)
        if not target.is_attribute:
            return match[0]
        is_variable = isinstance(target.value, griffe.ExprCall)
        return "Any" if is_variable else expand_aliases(target.value, target)

    return re.sub(r"\b[A-Z]\w+", expand_match, format_expression(annotation))


def split_signature(name, item):
    parts = []
    for parameter in item.parameters:
        if parameter.name in ("self", "cls") or parameter.name.startswith("_"):
            continue
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not any(p[0] == "*" for p in parts):
            parts.append("*")
        part, equals = stars + parameter.name, "="
        if (annotation := expand_aliases(parameter.annotation, item)) not in OMITTED_ANNOTATIONS:
            part, equals = f"{part}: {annotation}", " = "
        if parameter.default is not None and not stars:
            part += equals + format_expression(parameter.default)
        parts.append(part)
    returns = expand_aliases(item.returns, item) if item.is_function else "None"
    return parts, f"{name}(", ")" if returns in OMITTED_ANNOTATIONS else f") -> {returns}"


def format_inline_signature(name, item):
    parts, opening, closing = split_signature(name, item)
    return opening + ", ".join(parts) + closing


def format_signature_block(name, item):
    if len(text := format_inline_signature(name, item)) > MAX_LINE_LENGTH:
        parts, opening, closing = split_signature(name, item)
        lines = ["   "]
        for part in parts:
            if len(lines[-1]) + len(part) + 2 > MAX_LINE_LENGTH:
                lines.append("   ")
            lines[-1] += f" {part},"
        text = "\n".join([opening, *lines, closing])
    return f"```text\n{text}\n```"


def escape_markdown(text):
    """Escapes, outside code spans, what Markdown would take for emphasis or a tag."""
    pieces = re.split(r"(`[^`]*`)", text)
    pieces[::2] = [re.sub(r"([*<])(?=\S)", r"\\\1", piece) for piece in pieces[::2]]
    return "".join(pieces)


def format_table(kind, entries):
    rows = [f"| {kind} | Type | Meaning |", "|---|---|---|"]
    # griffe gives names that share a line an entry each.
    for (annotation, description), group in groupby(
        entries, lambda e: (e.annotation, e.description)
    ):
        names = ", ".join(f"`{name}`" for entry in group for name in entry.name.split(", "))
        cells = (
            names,
            escape_markdown(format_expression(annotation or "")),
            escape_markdown(" ".join(description.split())),
        )
        rows.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(rows)


def format_docstring(item):
    """A docstring as blocks of Markdown."""
    if other := get_alias_target(item):
        yield f"Another name for `{other}`."
    for section in parse_sections(item):
        match section.kind.value:
            case "text":
                yield escape_markdown(section.value)
            case "parameters" | "attributes" as kind:
                yield format_table(kind.removesuffix("s").capitalize(), section.value)
            case "returns" | "yields" | "raises" | "warns" as kind:
                for entry in section.value:
                    name = getattr(entry, "name", None)
                    subject = f"{name} ({entry.annotation})" if name else entry.annotation
                    description = " ".join(entry.description.split())
                    yield f"{kind.capitalize()} {escape_markdown(f'{subject}: {description}')}"
            case "examples":
                for kind, text in section.value:
                    yield (
                        f"```pycon\n{text}\n```"
                        if kind.value == "examples"
                        else escape_markdown(text)
                    )
            case "admonition":
                yield f"**{section.title}.** {escape_markdown(section.value.description)}"
            case kind:
                raise ValueError(f"{item.path} has a section that this script cannot write: {kind}")


def format_members(members):
    items = []
    for member in members:
        label = format_inline_signature(member.name, member) if member.is_function else member.name
        first, *rest = "\n\n".join(format_docstring(member)).split("\n")
        items += [
            f"- `{label}`: {first}".removesuffix(": "),
            *(f"  {line}".rstrip() for line in rest),
        ]
    return "\n".join(items)


def format_heading(name, item):
    # "class" keeps the anchors of Roc and roc apart.
    return f"class {name}" if item.is_class else f"{name}()"


def format_link(text, title):
    return f"[{text}](#{re.sub(r'[^a-z0-9_ -]', '', title.lower()).replace(' ', '-')})"


def has_public_constructor(item):
    """Whether to show a class's constructor: not for errors, nor for what a function makes."""
    bases = [base.name for base in item.mro()]
    is_error = item.bases and not bases
    is_made = "Result" in bases or re.search(
        r"(Made|Created|Returned) by\s+`|from\s+`from_sklearn`", item.docstring.value
    )
    return not (is_error or is_made)


def format_entry(name, item, shared):
    yield f"### {format_heading(name, item)}"
    if not item.docstring:
        raise ValueError(f"{item.path} has no docstring.")
    if item.is_function or has_public_constructor(item):
        yield format_signature_block(name, item)
    yield from format_docstring(item)
    members = get_public_members(item)
    if specific := [member for member in members if member.path not in shared]:
        yield format_members(specific)
    if common := [f"`{member.name}`" for member in members if member.path in shared]:
        yield f"Also these {format_link('shared members', 'Shared members')}: {', '.join(common)}."


def group_shared_members(items):
    """The members that several classes inherit, by those classes' names."""
    members, owners = {}, defaultdict(list)
    for name, item in items:
        for member in get_public_members(item):
            members[member.path] = member
            owners[member.path].append(name)
    groups = defaultdict(list)
    for path, names in owners.items():
        if len(names) > 1:
            groups[tuple(names)].append(members[path])
    return dict(sorted(groups.items(), key=lambda group: -len(group[0])))


def build_reference():
    items = list(iterate_public_items())
    groups = group_shared_members(items)
    shared = {member.path for members in groups.values() for member in members}
    topics = {title: [] for title in (*TOPICS.values(), DEFAULT_TOPIC)}
    for name, item in items:
        topics[TOPICS.get(item.path.split(".")[1], DEFAULT_TOPIC)].append((name, item))

    contents, body = ["| Topic | Names |", "|---|---|"], []
    for title, topic_items in topics.items():
        links = ", ".join(
            format_link(f"`{name}`", format_heading(name, item)) for name, item in topic_items
        )
        contents.append(f"| {title} | {links} |")
        body.append(f"## {title}")
        for name, item in topic_items:
            body += format_entry(name, item, shared)
    body.append("## Shared members")
    for names, members in groups.items():
        body += [f"Of {', '.join(f'`{name}`' for name in names)}:", format_members(members)]
    return "\n\n".join([PREFACE, "\n".join(contents), *body]) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(build_reference(), encoding="utf-8", newline="\n")
