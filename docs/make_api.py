"""Write docs/api.md from the signatures and docstrings of `sarjax.__all__`.

python docs/make_api.py

It reads the source and imports nothing, so annotations appear as they were written.
"""

import ast
import copy
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "api.md"

# Each subject's title, its guide, and the modules or folders whose public names it holds.
SUBJECTS = (
    ("Data sets", "data-sets.md", ("data",)),
    ("Detection", "detecting.md", ("inference", "boxes", "detection")),
    ("Training and networks", "training.md", ("training", "models")),
    ("Scenes and simulation", "simulator.md", ("scenes", "imaging")),
    ("Radars, ships and the sea", "conventions.md", ("physics",)),
    ("Sensitivity, refocusing and other analysis", "sensitivity.md", ("analysis", "figures")),
    ("Files and products", "files.md", ("formats",)),
    ("The commands as functions", "commands.md", ("cli",)),
    ("Errors and the process", "speed.md", ("errors", "runtime")),
)
INTRODUCTION = """\
# Python reference

<!-- Made from the docstrings by `python docs/make_api.py`. Edit those, not this page. -->
<!-- fmt:off -->

Everything here is imported from `sarjax`. Values are in SI units and radians unless a name says
otherwise, and bad input raises `InputError`. The [glossary](glossary.md) explains the terms.
"""
SECTIONS = "Args", "Attributes", "Returns", "Yields", "Raises", "Example"


class Entry(NamedTuple):
    """A public name's definition."""

    name: str
    module: str
    node: ast.stmt
    docstring: str


def entries() -> list[Entry]:
    """The names that `sarjax/__init__.pyi` imports."""
    stub = ast.parse((ROOT / "sarjax" / "__init__.pyi").read_text(encoding="utf-8"))
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return [find(str(node.module), alias.name) for node in imports for alias in node.names]


def find(module: str, name: str) -> Entry:
    """A name's definition. A constant's docstring is the string that follows it."""
    path = ROOT.joinpath("sarjax", *module.split(".")).with_suffix(".py")
    body = ast.parse(path.read_text(encoding="utf-8")).body
    for node, following in reversed(list(zip(body, [*body[1:], ast.Pass()], strict=True))):
        match node:
            case ast.FunctionDef() | ast.ClassDef() if node.name == name:
                return Entry(name, module, node, ast.get_docstring(node) or "")
            case ast.AnnAssign(ast.Name(target)) | ast.Assign([ast.Name(target)]) if target == name:
                return Entry(
                    name, module, node, ast.get_docstring(ast.Module([following], [])) or ""
                )
    raise LookupError(f"sarjax.{module} does not define {name}")


def parameters(function: ast.FunctionDef, *, typed: bool = True) -> list[str]:
    """Each parameter as written, without `self`."""
    given = function.args

    def one(argument: ast.arg, default: ast.expr | None = None) -> str:
        text = ast.unparse(argument) if typed else argument.arg
        return text if default is None else f"{text}{' = ' if typed else '='}{ast.unparse(default)}"

    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + list(given.defaults)
    listed = [one(a, d) for a, d in zip(positional, defaults, strict=True)]
    if given.vararg or given.kwonlyargs:
        listed.append("*" + (one(given.vararg) if given.vararg else ""))
    listed += map(one, given.kwonlyargs, given.kw_defaults)
    listed += [f"**{one(given.kwarg)}"] if given.kwarg else []
    return [text for text in listed if text not in ("self", "cls")]


def fields(node: ast.ClassDef) -> Iterator[str]:
    """A dataclass's fields, with `field(...)` reduced to its default."""
    for field in (copy.copy(line) for line in node.body if isinstance(line, ast.AnnAssign)):
        if isinstance(call := field.value, ast.Call) and ast.unparse(call.func).endswith("field"):
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            factory = given.get("default_factory")
            field.value = ast.Call(factory, [], []) if factory else given.get("default")
        yield ast.unparse(field)


def methods(node: ast.stmt) -> dict[str, ast.FunctionDef]:
    body = node.body if isinstance(node, ast.ClassDef) else []
    return {line.name: line for line in body if isinstance(line, ast.FunctionDef)}


def signature(entry: Entry) -> str:
    node, name = entry.node, f"sarjax.{entry.name}"
    if isinstance(node, ast.FunctionDef):
        listed, end = parameters(node), f" -> {ast.unparse(node.returns)}" if node.returns else ""
    elif isinstance(node, ast.ClassDef):
        made = methods(node).get("__init__")
        name, listed, end = f"class {name}", parameters(made) if made else list(fields(node)), ""
    else:
        return (
            f"{name}: {ast.unparse(node.annotation)}" if isinstance(node, ast.AnnAssign) else name
        )
    if len(line := f"{name}({', '.join(listed)}){end}") <= 100:
        return line
    return f"{name}(\n" + "".join(f"    {text},\n" for text in listed) + f"){end}"


def markdown(docstring: str) -> Iterator[str]:
    """The paragraphs of a Google-style docstring."""
    text, *rest = re.split(rf"^({'|'.join(SECTIONS)}):\n", docstring, flags=re.MULTILINE)
    yield text.strip()
    for title, indented in zip(rest[::2], rest[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Example":
            yield f"```pycon\n{body}\n```"
        elif title in ("Returns", "Yields"):
            yield f"**{title}:** {body}"
        else:
            items = re.sub(r"\n +", " ", body)
            yield f"**{title}:**"
            yield re.sub(r"^([^:\n]+):", r"- `\1`:", items, flags=re.MULTILINE)


def members(node: ast.stmt) -> Iterator[str]:
    """A line for each documented method and property."""
    for name, method in methods(node).items():
        docstring = ast.get_docstring(method)
        if docstring and not re.match(r"_(?!_)|__(post_)?init__", name):
            is_property = any("property" in ast.unparse(d) for d in method.decorator_list)
            call = "" if is_property else f"({', '.join(parameters(method, typed=False))})"
            yield f"- `.{name}{call}`: " + " ".join(docstring.partition("\n\n")[0].split())


def page() -> str:
    """The whole reference."""
    place = {folder: subject for subject in SUBJECTS for folder in subject[2]}
    grouped: dict[tuple, list[Entry]] = {subject: [] for subject in SUBJECTS}
    for entry in sorted(entries(), key=lambda entry: (entry.name[0].isupper(), entry.name)):
        grouped[place[entry.module.partition(".")[0]]].append(entry)
    index, parts = ["| Subject | Names |", "|---|---|"], []
    for (title, guide, _), group in grouped.items():
        links = ", ".join(f"[`{entry.name}`](#{anchor(entry)})" for entry in group)
        index.append(f"| {title} | {links} |")
        parts += [f"## {title}", f"See also [the guide]({guide})."]
        for entry in group:
            parts += [f"### {heading(entry)}", f"```text\n{signature(entry)}\n```"]
            parts += markdown(entry.docstring)
            if listed := "\n".join(members(entry.node)):
                parts += ["**Methods and properties:**", listed]
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(index), *parts]) + "\n"


def heading(entry: Entry) -> str:
    """Classes are marked, which keeps `Dataset`'s anchor apart from `dataset`'s."""
    return f"class {entry.name}" if isinstance(entry.node, ast.ClassDef) else entry.name


def anchor(entry: Entry) -> str:
    return heading(entry).lower().replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
