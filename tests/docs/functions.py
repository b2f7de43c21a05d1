#!/usr/bin/env python3
"""Checks that docs/functions.md is what the public headers and functions.toml give. With --update, writes the page.

Doxygen finds the public functions. Their declarations and comments are then quoted as the headers have them.
"""

import argparse
import difflib
import re
import subprocess
import sys
import tempfile
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PAGE = "docs/functions.md"
NOTES = "tests/docs/functions.toml"
DOXYFILE = """
INPUT = include
RECURSIVE = YES
FILE_PATTERNS = *.hpp *.h
EXCLUDE_PATTERNS = */detail/* */seam/*
EXTRACT_ALL = YES
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
"""

Note = dict[str, str]


@dataclass(order=True)
class Declaration:
    header: str
    line: int
    name: str
    comment: str
    signature: str


def quote(lines: list[str], index: int) -> tuple[str, str]:
    """Returns the comment and the signature of the function whose name is in lines[index]."""
    first = index
    while not re.search(r"^\s*(#|$)|//|[;{}:]$", lines[first - 1]):
        first -= 1
    top = first
    while lines[top - 1].lstrip().startswith("///"):
        top -= 1
    text = "\n".join(line.removeprefix(re.match(" *", lines[first])[0]) for line in lines[first:])
    depth = 0
    for token in re.finditer(r"[(){;]|\s:\s", text):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0 and token[0] != ")":
            break
    signature = re.sub(r"\binline ", "", text[: token.start()].rstrip())
    return "".join(line.strip() + "\n" for line in lines[top:first]), signature + ";\n"


def find_functions(root: Path) -> Iterator[Declaration]:
    with tempfile.TemporaryDirectory() as output:
        settings = f'{DOXYFILE}XML_OUTPUT = "{output}"\n'
        subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=root, check=True, capture_output=True)
        scopes = [scope for file in Path(output).glob("*.xml") for scope in ElementTree.parse(file).iter("compounddef")]
    for scope in scopes:
        path = [] if scope.get("kind") == "file" else scope.findtext("compoundname").split("::")
        if scope.get("prot", "public") != "public" or "detail" in path or path[:1] == ["fmt"]:
            continue
        for member in scope.iter("memberdef"):
            is_function = member.get("kind") in ("function", "friend") and "(" in member.findtext("argsstring", "")
            if not is_function or member.get("prot") != "public":
                continue
            header, line = member.find("location").get("file"), int(member.find("location").get("line"))
            comment, signature = quote((root / header).read_text().splitlines(), line - 1)
            if comment or not signature.endswith(("= default;\n", "= delete;\n")):
                name = "::".join([*path[1:], member.findtext("name")])
                yield Declaration(header.removeprefix("include/duraq/"), line, name, comment, signature)


def describe(name: str, overloads: list[Declaration], section: Note, note: Note, problems: list[str]) -> str:
    """A function's note wins over its section's. Where both are silent, the comments must speak."""
    comments = "".join(one.comment for one in overloads)
    never_throws = all("noexcept" in one.signature for one in overloads)
    errors = note.get("errors", "None." if never_throws else section.get("errors"))
    threads = note.get("threads", section.get("threads"))
    for what, is_stated in {
        "effect": "effect" in note or all(one.comment for one in overloads),
        "errors": errors or re.search("throw|errc::|fail", comments, re.IGNORECASE),
        "threads": threads or "thread" in comments.lower(),
    }.items():
        if not is_stated:
            problems.append(f"{overloads[0].header}: state the {what} of {name}, in its /// comment or in {NOTES}")
    code = "".join(one.comment + one.signature for one in overloads)
    facts = {"Effect": note.get("effect"), "Errors": errors, "Threads": threads}
    items = [
        textwrap.fill(f"- {key}: {fact}", 120, subsequent_indent="  ") + "\n" for key, fact in facts.items() if fact
    ]
    return f"### `{name}`\n\n```cpp\n{code}```\n\n{''.join(items)}".rstrip() + "\n"


def make_page(root: Path, problems: list[str]) -> str:
    notes = tomllib.loads((root / NOTES).read_text())
    functions: dict[str, list[Declaration]] = {}
    for one in sorted(find_functions(root)):
        functions.setdefault(one.name, []).append(one)
    problems += [f"{NOTES}: {name} is no public function" for name in notes["functions"] if name not in functions]

    contents, parts = [], []
    for title, section in notes["sections"].items():
        names = [name for name, found in functions.items() if re.match(section["headers"], found[0].header)]
        if not names:
            continue
        contents.append(f"- [{title}](#{title.lower().replace(' ', '-')})\n")
        parts.append(f"## {title}\n\n{section.get('text', '')}".rstrip() + "\n")
        for name in names:
            parts.append(describe(name, functions.pop(name), section, notes["functions"].get(name, {}), problems))
    problems += [f"{NOTES}: no section takes {name}" for name in functions]
    return "\n".join([notes["introduction"], "".join(contents), *parts])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2])
    chosen = parser.parse_args()

    problems: list[str] = []
    wanted = make_page(chosen.root, problems)
    page = chosen.root / PAGE
    if chosen.update:
        page.write_text(wanted)
    elif (present := page.read_text()) != wanted:
        sys.stderr.writelines(difflib.unified_diff(present.splitlines(True), wanted.splitlines(True), PAGE, "headers"))
        problems.append(f"{PAGE} is out of date; run tests/docs/functions.py --update")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
