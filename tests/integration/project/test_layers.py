"""The source tree has the structure that docs/architecture.md describes."""

import graphlib
import re
from collections import Counter, defaultdict

from harness import ROOT

SOURCE = ROOT / "src"
SOURCE_FILES = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".cpp"))
MAX_C_FILES_PER_DIRECTORY = 22


def list_dependencies(path):
    """The project's files that `path` includes or embeds."""
    for name in re.findall(r'^\s*#\s*(?:include|embed) "([^"]+)"', path.read_text(), re.M):
        for candidate in (path.parent / name, SOURCE / name):
            if candidate.is_file():
                yield candidate.resolve()
                break


def get_module(path):
    return path.relative_to(SOURCE).parts[0]


def read_layer_table():
    text = (ROOT / "docs/architecture.md").read_text()
    allowed = {}
    for module, uses in re.findall(r"^\| `src/(\w+)/` \|.*\|(.*)\|$", text, re.M):
        lower = allowed if uses.strip() == "Any above" else re.findall(r"\w+", uses)
        allowed[module] = {module, "util", *lower}
    return allowed


def test_modules_include_and_embed_only_allowed_layers():
    allowed = read_layer_table()
    assert set(allowed) == {directory.name for directory in SOURCE.iterdir()}
    violations = [
        f"{path.relative_to(SOURCE)} uses {used.relative_to(SOURCE)}"
        for path in SOURCE_FILES
        for used in list_dependencies(path)
        if get_module(used) not in allowed[get_module(path)]
    ]
    assert violations == []


def test_files_have_no_dependency_cycle():
    """A source file and its header are one unit, which also uses those whose functions it calls."""
    code = {path: re.sub(r"//.*", "", path.read_text()) for path in SOURCE_FILES}
    definitions = {
        name: path
        for path in SOURCE_FILES
        if path.suffix != ".h"
        for name in re.findall(r"^(?!static)\w[^(\n]*\b(lr_\w+)\([^;{]*\n\{", code[path], re.M)
    }
    assert len(definitions) > 100
    graph = defaultdict(set)
    for path in SOURCE_FILES:
        used = list(list_dependencies(path))
        if path.suffix != ".h":
            called = set(re.findall(r"\blr_\w+", code[path])) & definitions.keys()
            used += [definitions[name] for name in called]
        unit = path.with_suffix("")
        graph[unit] |= {other.with_suffix("") for other in used} - {unit}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


def test_directories_stay_small():
    counts = Counter(path.parent for path in SOURCE_FILES if path.suffix == ".c")
    assert max(counts.values()) <= MAX_C_FILES_PER_DIRECTORY, counts.most_common(1)
