"""Python 3.14 evaluates annotations late, when the names in the class body hide the module's."""

import ast
import importlib
import inspect
import pkgutil
import sys
import typing
from pathlib import Path

import msgspec

import killgate


def modules():
    found = pkgutil.walk_packages(killgate.__path__, "killgate.")
    return [importlib.import_module(one.name) for one in found if "__main__" not in one.name]


def structs(base=msgspec.Struct):
    for struct in base.__subclasses__():
        if struct.__module__.startswith("killgate."):
            yield struct
        yield from structs(struct)


def hidden_names(cls):
    """The names that a class's fields use in their types, and that its body also binds."""
    fields = [node for node in cls.body if isinstance(node, ast.AnnAssign)]
    bound = {ast.unparse(field.target) for field in fields}
    bound |= {node.name for node in cls.body if isinstance(node, ast.FunctionDef)}
    nodes = (node for field in fields for node in ast.walk(field.annotation))
    return bound & {node.id for node in nodes if isinstance(node, ast.Name)}


def test_no_field_or_method_hides_a_name_that_the_fields_types_use():
    hidden = {
        f"{module.__name__}.{node.name}": names
        for module in modules()
        for node in ast.walk(ast.parse(Path(inspect.getfile(module)).read_bytes()))
        if isinstance(node, ast.ClassDef) and (names := hidden_names(node))
    }
    assert hidden == {}


def test_the_types_of_every_struct_resolve():
    assert modules()
    found = set(structs())
    assert len(found) > 100
    # Some names are imported for the type checker alone, and are quoted where they are used.
    everywhere = {name: value for module in modules() for name, value in vars(module).items()}
    for struct in found:
        names = everywhere | vars(sys.modules[struct.__module__])
        hints = typing.get_type_hints(struct, names)
        assert set(struct.__struct_fields__) <= set(hints), struct
