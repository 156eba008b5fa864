"""A hash of the code that a stage can reach, which is how DVC learns that the code has changed.

It follows names through the syntax trees, from a stage's script down, one definition at a time.
Comments, docstrings, layout and the annotations of functions are left out. Where it cannot tell
whether a definition is used, it counts it in: a needless rerun is better than a stale result. A
user's code may be written in any way, so there it counts whole files.
"""

import ast
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path

from unspan.core.errors import UnspanError
from unspan.core.files import hash_files
from unspan.project import paths
from unspan.project.plugins import is_plugin

Name = tuple[str, str]  # a module, and a name in it. The name "" stands for the module itself
Imports = dict[str, list[Name]]  # what each imported name stands for

_SETTINGS = ("unspan.core.settings", "Settings")
_PARAMS = ("unspan.project.params", "Params")
_PLAIN_DECORATORS = {"property", "cached_property", "classmethod", "staticmethod", "abstractmethod"}
_HIDDEN_IMPORTS = {"import_module", "__import__", "exec"}
_NO_DATA = re.compile(r"(^|/)(\.|__pycache__/)|(\.py|\.partial|~|^README\.md)$")
_REFERENCES = (ast.Name, ast.Attribute, ast.Import, ast.ImportFrom)
_WITHOUT_EFFECT = {"ctx", "returns", "kind", "type_comment"}


@dataclass
class _Module:
    package: str
    imports: Imports = field(default_factory=dict)
    definitions: dict[str, list[ast.stmt]] = field(default_factory=dict)
    effects: list[ast.stmt] = field(default_factory=list)  # whatever else runs on import


class ReachedCode:
    """The definitions that some starting points lead to, in the project at `root`.

    A settings class is taken apart: its fields and validators always count, and another member
    counts once the reached code mentions its name. So a benchmark's columns do not rerun its
    evaluation.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.nodes: dict[Name, list[ast.AST]] = {}  # a member's name is CLASS.MEMBER
        self._bindings: set[tuple[Name, Name]] = set()
        self._mentioned: set[str] = set()
        self._waiting: dict[str, list[tuple[Name, ast.stmt]]] = {}  # members, by their names
        self._whole: set[str] = set()
        self._module = cache(partial(_find_module, root))

    def add_module(self, module: str, with_imports: bool = False) -> None:
        if module in self._whole or not (found := self._module(module)):
            return
        self._whole.add(module)
        self._touch(module)
        own = _is_users(module)
        for name in (*found.definitions, *(found.imports if own or with_imports else ())):
            self.add(module, name)
        if own and "." in module:
            self.add_module(module.rpartition(".")[0])
        for members in list(self._waiting.values()):
            for owner, member in members:
                if owner[0] == module:
                    self._include(owner, member)

    def add(self, module: str, name: str) -> None:
        for home, own in self._resolve(module, name):
            if not own or _is_users(home):
                self.add_module(home)
            if own and (found := self._module(home)):
                self._touch(home)
                for node in found.definitions.get(own, ()):
                    self._define((home, own), node)

    def add_block(self, block: str) -> None:
        """The settings classes of one block of params.yaml."""
        params = self._module(_PARAMS[0])
        node = params and params.definitions[_PARAMS[1]][0]
        assert isinstance(node, ast.ClassDef)
        self.add(*_PARAMS)
        for member in node.body:
            if block in _defined(member):
                self._include((_PARAMS[0], f"{_PARAMS[1]}.{block}"), member)

    def digest(self) -> str:
        trees = sorted(
            json.dumps([name, *map(_digest, nodes)]) for name, nodes in self.nodes.items()
        )
        text = json.dumps([trees, sorted(self._bindings), self._plugin_data()])
        return hashlib.sha256(text.encode()).hexdigest()

    def _define(self, name: Name, node: ast.stmt) -> None:
        if not (isinstance(node, ast.ClassDef) and self._is_settings(name)):
            self._include(name, node)
        elif name not in self.nodes:
            self.nodes[name] = [*node.bases, *node.keywords, *node.decorator_list]
            self._follow(name[0], self.nodes[name])
            for member in filter(_has_effect, node.body):
                own = next(iter(_defined(member)), "")
                owner = name[0], f"{name[1]}.{own}"
                if not _is_optional(member):
                    if name != _PARAMS:  # which is all blocks. A stage adds those that it lists
                        self._include(owner, member)
                elif own in self._mentioned or name[0] in self._whole:
                    self._include(owner, member)
                else:
                    self._waiting.setdefault(own, []).append((owner, member))

    def _include(self, name: Name, node: ast.AST) -> None:
        if node not in (nodes := self.nodes.setdefault(name, [])):
            nodes.append(node)
            nodes.sort(key=lambda part: getattr(part, "lineno", 0))
            self._follow(name[0], [node])
            # In a class's body, one member may name another without `self`.
            if "." in name[1] and not isinstance(node, ast.FunctionDef):
                for part in _parts(node):
                    self._mention(getattr(part, "id", ""))

    def _touch(self, module: str) -> None:
        """Using anything of a module runs what it does on import."""
        if (module, "") in self.nodes or not (found := self._module(module)):
            return
        self.nodes[module, ""] = list(found.effects)
        self._follow(module, found.effects)
        for source, _ in found.imports.get("*", ()):
            self.add_module(source, with_imports=True)
        if _is_users(module):
            self._add_sources(module, found.imports)

    def _add_sources(self, module: str, imports: Imports) -> None:
        """The user's files that one of theirs imports from."""
        for source, _ in (origin for origins in imports.values() for origin in origins):
            top = source.partition(".")[0]
            strays = [self.root / f"{top}.py", self.root / top / "__init__.py"]
            strays += [self.root / paths.PLUGINS / f"{top}.py"] * top.startswith("_")
            if _is_users(source) and self._module(source):
                self.add_module(source)
            elif _is_users(source) and any(map(Path.is_file, strays)):
                raise UnspanError(
                    f"{module} imports {top} in a way that would hide its edits from DVC. Keep it "
                    f"in {paths.PLUGINS}, and import it as in `from . import _helper`."
                )

    def _follow(self, module: str, nodes: Iterable[ast.AST]) -> None:
        found, parts = self._module(module), [part for node in nodes for part in _parts(node)]
        assert found
        local = _imports(parts, found.package)
        if _is_users(module):
            self._add_sources(module, local)
        qualifiers: set[ast.AST] = set()  # such as `paths` in paths.FORGET

        def meanings(node: ast.AST) -> list[Name]:
            if isinstance(node, ast.Name):
                origins = [(module, node.id), *local.get(node.id, ())]
            elif isinstance(node, ast.Attribute):
                origins = [(home, node.attr) for home, own in meanings(node.value) if not own]
            else:
                origins = []
            return [meaning for origin in origins for meaning in self._resolve(*origin)]

        for part in parts:
            if isinstance(part, ast.Attribute):
                qualifiers.add(part.value)
                if not meanings(part):
                    self._mention(part.attr)
            for home, own in meanings(part):
                if own:
                    self.add(home, own)
                elif part not in qualifiers:
                    self.add_module(home)
            if _is_users(module) and _HIDDEN_IMPORTS & {
                getattr(part, key, 0) for key in ("id", "attr")
            }:
                for file in (self.root / paths.PLUGINS).rglob("*.py"):
                    steps = file.relative_to(self.root / paths.CODE).with_suffix("").parts
                    self.add_module(".".join(steps).removesuffix(".__init__"))

    def _mention(self, attribute: str) -> None:
        self._mentioned.add(attribute)
        for owner, member in self._waiting.pop(attribute, ()):
            self._include(owner, member)

    def _resolve(self, module: str, name: str, seen: tuple[Name, ...] = ()) -> list[Name]:
        """Where a name is defined, through any imports. A library's name stands for itself."""
        found = self._module(module)
        if not name or not found:
            return [(module, name)]
        homes = [(module, name)] * (name in found.definitions)
        for origin in found.imports.get(name, ()) if (module, name) not in seen else ():
            self._bindings.add(((module, name), origin))
            homes += self._resolve(*origin, (*seen, (module, name)))
        if not homes and found.package == module and self._module(f"{module}.{name}"):
            return [(f"{module}.{name}", "")]
        return homes

    def _is_settings(self, name: Name) -> bool:
        found = self._module(name[0])
        nodes = found.definitions.get(name[1], []) if found else []
        bases = (b.id for n in nodes for b in getattr(n, "bases", ()) if isinstance(b, ast.Name))
        parents = (home for base in bases for home in self._resolve(name[0], base))
        return name == _SETTINGS or any(self._is_settings(p) for p in parents if p != name)

    def _plugin_data(self) -> list[str]:
        """A plugin may read the files that lie beside it."""
        if not any(is_plugin(module) for module, _ in self.nodes):
            return []
        folder = self.root / paths.PLUGINS
        names = sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())
        return [hash_files([folder / name], name) for name in names if not _NO_DATA.search(name)]


def _is_users(module: str) -> bool:
    """Or a library's, which is not in the project."""
    return module.partition(".")[0] not in ("unspan", "stages")


def _find_module(root: Path, name: str) -> _Module | None:
    """None for a library."""
    home = root if name.partition(".")[0] == "stages" else root / paths.CODE
    path = home.joinpath(*name.split("."))
    places = {
        path.with_name(f"{path.name}.py"): name.rpartition(".")[0],
        path / "__init__.py": name,
    }
    for file, package in places.items():
        if file.is_file():
            try:
                return _parse(file.read_bytes(), package)
            except SyntaxError as error:
                raise UnspanError(f"{file}, line {error.lineno}: {error.msg}. Mend it.") from None
    return _Module(name) if path.is_dir() else None


@cache
def _parse(source: bytes, package: str) -> _Module:
    module, running = _Module(package), []
    for node in filter(_has_effect, ast.parse(source).body):
        if names := _defined(node):
            for name in names:
                module.definitions.setdefault(name, []).append(node)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            running.append(node)
    module.imports = _imports((part for node in running for part in _parts(node)), package)
    module.effects = [node for node in running if not isinstance(node, ast.Import | ast.ImportFrom)]
    return module


def _defined(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return []
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    names = [target.id for target in targets if isinstance(target, ast.Name)]
    return names if len(names) == len(targets) else []


def _is_optional(member: ast.stmt) -> bool:
    """Whether a member of a settings class does nothing unless some code asks for it by name."""
    names = _defined(member)
    if len(names) != 1 or names[0].startswith(("__", "model_")):
        return False
    if isinstance(member, ast.AnnAssign):
        return "ClassVar" in ast.unparse(member.annotation)
    marks = getattr(member, "decorator_list", ()) if isinstance(member, ast.FunctionDef) else ()
    return set(map(ast.unparse, marks)) <= _PLAIN_DECORATORS


def _imports(nodes: Iterable[ast.AST], package: str) -> Imports:
    imports: Imports = {}
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            name = alias.asname or alias.name.partition(".")[0]
            if isinstance(node, ast.ImportFrom):
                origin = resolve_name("." * node.level + (node.module or ""), package), alias.name
            else:
                origin = alias.name if alias.asname else name, ""
            imports.setdefault(name, []).append(origin)
    return imports


def _has_effect(node: object) -> bool:
    """A docstring has none."""
    return not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _fields(node: ast.AST) -> dict[str, object]:
    """Without the empty ones, which differ between releases of Python."""
    if isinstance(node, ast.arg):
        return {"arg": node.arg}
    fields = ast.iter_fields(node)
    return {
        key: value
        for key, value in fields
        if key not in _WITHOUT_EFFECT and value not in (None, [])
    }


@cache
def _parts(node: ast.AST) -> list[ast.AST]:
    """The names, attributes and imports in it, each before those inside it."""
    parts: list[ast.AST] = []
    waiting: list[object] = [node]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, ast.AST):
            parts += [value] if isinstance(value, _REFERENCES) else []
            waiting += _fields(value).values()
    return parts


@cache
def _digest(node: ast.AST) -> str:
    return hashlib.sha256(json.dumps(_plain(node)).encode()).hexdigest()


def _plain(value: object) -> object:
    if isinstance(value, ast.AST):
        return [type(value).__name__, {key: _plain(x) for key, x in _fields(value).items()}]
    if isinstance(value, list):
        return [_plain(item) for item in value if _has_effect(item)]
    return ascii(value)
