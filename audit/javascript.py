"""Reads plain JavaScript and TypeScript into Python's syntax tree, so that one rule serves both.

Only what can stand before a check, or in a pm2 file, is understood: imports, constants, functions,
`if`, `while`, `try`, literals and calls. Any other statement or expression becomes a call of
`UNREAD` with its source text, which is never taken for harmless.
"""

import ast
import re
from itertools import pairwise
from typing import Any

from killgate.audit.javascript_tokens import INFIX, Token, ends_value, tokenize

UNREAD = "some code"

_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_LETTERS = dict(zip("bfnrtv\n", [*"\b\f\n\r\t\v", ""], strict=True))
_LITERALS = {"true": True, "false": False, "null": None, "undefined": None}
_MODIFIERS = ("export", "default", "declare", "abstract", "async")


class Closure(ast.expr):
    """A function that is written inside an expression."""

    _fields = ("definition",)

    def __init__(self, definition: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.definition = definition


def parse(code: str) -> list[ast.stmt]:
    """The program's statements. Imports run first wherever they stand, so they come first."""
    statements = _statements(tokenize(code))
    statements.sort(key=lambda tokens: not _is_import(tokens))
    return [tree for tokens in statements for tree in _statement(tokens)]


def is_unread(tree: ast.AST) -> bool:
    """Whether this stands for code that was not understood."""
    return isinstance(tree, ast.Call) and getattr(tree.func, "id", "") == UNREAD


# Statements


def _statements(tokens: list[Token]) -> list[list[Token]]:
    statements, start = [], 0
    while start < len(tokens):
        end = _end_of_statement(tokens, start)
        statements.append(tokens[start:end])
        start = end
    return statements


def _end_of_statement(tokens: list[Token], start: int) -> int:
    def text(index: int) -> str:
        return tokens[index].text if index < len(tokens) else ""

    first = start
    while text(first) in _MODIFIERS:
        first += 1
    if text(start) == "{":
        return start + 1
    if text(start) in ("if", "while", "for"):
        end = _end_of_statement(tokens, start + 2)
        has_else = text(start) == "if" and text(end) == "else"
        return _end_of_statement(tokens, end + 1) if has_else else end
    if text(first) in ("function", "class", "interface", "enum", "switch", "try"):
        end = first
        while text(end) not in ("{", "") or text(end + 1) in ("catch", "finally"):
            end += 1
        return end + 1
    for end in range(start + 1, len(tokens)):
        last, token = tokens[end - 1], tokens[end]
        # A line break stands for `;` where the next line cannot continue this one.
        cannot_continue = token.kind in ("name", "string") and token.text not in INFIX
        may_end = (ends_value(last) and last.text != "!") or last.text == "return"
        if last.text == ";" or (token.starts_line and may_end and cannot_continue):
            return end
    return len(tokens)


def _block(tokens: list[Token]) -> list[ast.stmt]:
    """The body of a branch, loop or function: statements in braces, or a single one."""
    inner = tokens[0].inner if _texts(tokens) == ["{"] else tokens
    return [tree for statement in _statements(inner) for tree in _statement(statement)]


def _statement(tokens: list[Token]) -> list[ast.stmt]:
    tokens = tokens[:-1] if tokens[-1].text == ";" else tokens
    trees = _import(tokens) if _is_import(tokens) else _plain_statement(tokens)
    for tree in trees:
        tree.lineno = tokens[0].line
    return trees


def _plain_statement(tokens: list[Token]) -> list[ast.stmt]:
    match _texts(tokens):
        case [] | ["interface" | "declare", _, *_] | ["type", _, "=", *_] | ["export", "{"]:
            return []
        case ["export", "default", *_]:
            exports = ast.Attribute(ast.Name("module"), "exports")
            return [ast.Assign([exports], _expression(tokens[2:]))]
        case ["export", *_]:
            return _plain_statement(tokens[1:])
        case ["const" | "let" | "var", *_]:
            return [tree for part in _split(tokens[1:], ",") for tree in _declaration(part)]
        case ["function", name, "(", *_] | ["async", "function", name, "(", *_]:
            return [_function(name, tokens, body=_block(tokens[-1:]))]
        case ["class", name, "{"] | ["class", name, "extends", _, "{"]:
            if not re.search(r"\bstatic\b|@", _source(tokens)):  # those run at once
                return [ast.Assign([ast.Name(name, ast.Store())], ast.Constant(None))]
        case ["if", "(", *_]:
            end = _end_of_statement(tokens, 2)
            test = _expression(tokens[1].inner)
            return [ast.If(test, _block(tokens[2:end]), _block(tokens[end + 1 :]))]
        case ["while", "(", *_]:
            return [ast.While(_expression(tokens[1].inner), _block(tokens[2:]), [])]
        case ["try", "{", *_]:
            handlers = [_block([token]) for token in tokens[2:] if token.text == "{"]
            caught = [ast.ExceptHandler(None, None, body) for body in handlers]
            return [ast.Try(_block(tokens[1:2]), caught, [], [])]
        case ["return", *rest]:
            return [ast.Return(_expression(tokens[1:]) if rest else None)]
        case ["break"]:
            return [ast.Break()]
        case ["continue"]:
            return [ast.Continue()]
        case ["module", ".", "exports", "=", *_]:
            return [ast.Assign([_expression(tokens[:3])], _expression(tokens[4:]))]
        case [name, "=", *_]:  # not a constant, but the name's old value must be forgotten
            return [ast.AugAssign(ast.Name(name, ast.Store()), ast.Add(), _unread(tokens))]
    return [ast.Expr(_expression(tokens))]


def _is_import(tokens: list[Token]) -> bool:
    texts = _texts(tokens)
    if texts[:1] == ["import"]:
        return texts[1:2] not in (["("], ["."])
    return texts[:1] == ["export"] and texts[1:2] in (["{"], ["*"]) and "from" in texts


def _import(tokens: list[Token]) -> list[ast.stmt]:
    """An ES import, as the `require` that it amounts to."""
    if _texts(tokens[1:2]) == ["type"]:
        return []
    specifier = [token for token in tokens if token.kind == "string"][:1]
    module = ast.Call(ast.Name("require"), [_expression(specifier or tokens)], [])
    trees: list[ast.stmt] = [ast.Expr(module)]
    for token, following in pairwise(tokens[1:]):
        if following.text in ("from", ",") and token.text != "*":
            trees += _bindings(token, module)
    return trees


def _declaration(tokens: list[Token]) -> list[ast.stmt]:
    """`name = value`, perhaps with a type, or `{ a, b: c } = value`."""
    texts = _texts(tokens)
    value = _expression(tokens[texts.index("=") + 1 :]) if "=" in texts else ast.Constant(None)
    return _bindings(tokens[0], value)


def _bindings(target: Token, value: ast.expr) -> list[ast.stmt]:
    if target.kind == "name":
        return [ast.Assign([ast.Name(target.text, ast.Store())], value)]
    trees: list[ast.stmt] = [ast.Expr(value)]
    for part in _split(target.inner, ","):
        if target.text == "{" and (len(part) == 1 or _texts(part[1:-1]) in ([":"], ["as"])):
            trees += _bindings(part[-1], ast.Attribute(value, part[0].text))
        else:
            trees.append(ast.Expr(_unread(part)))
    return trees


def _function(
    name: str, tokens: list[Token], body: list[ast.stmt]
) -> ast.FunctionDef | ast.AsyncFunctionDef:
    """A function, from the tokens of its head."""
    listed = next((token.inner for token in tokens if token.text == "("), tokens[-1:])
    names = re.findall(r"[\w$]+", _source(listed))
    if re.search(r"(?<!\S)= .*\(", _source(listed)):  # a default value may do anything
        body = [ast.Expr(_unread(listed), lineno=tokens[0].line), *body]
    parameters = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    # Python's releases differ in the fields of these nodes, so they are given by name.
    fields: dict[str, Any] = {"name": name, "args": parameters, "body": body, "decorator_list": []}
    kind = ast.AsyncFunctionDef if tokens[0].text == "async" else ast.FunctionDef
    return kind(**fields, lineno=tokens[0].line)


# Expressions


def _expression(tokens: list[Token]) -> ast.expr:
    tree = _operation(tokens) if tokens else _unread(tokens)
    tree.lineno = tokens[0].line if tokens else 1
    return tree


def _operation(tokens: list[Token]) -> ast.expr:
    texts = _texts(tokens)
    match texts[1:] if texts[0] == "async" else texts:
        case ["function", "(", "{"] | ["function", _, "(", "{"]:
            return Closure(definition=_function("function", tokens, _block(tokens[-1:])))
        case [_, "=>", *rest] if rest:
            head, body = tokens[: -len(rest) - 1], tokens[-len(rest) :]
            if rest != ["{"]:
                body = [Token("name", "return", body[0].line), *body]
            return Closure(definition=_function("function", head, _block(body)))
    if {"=", "?", ":", ",", "=>", "+="} & set(texts):
        return _unread(tokens)
    for mark, operator in (("||", ast.Or()), ("&&", ast.And())):
        if mark in texts:
            return ast.BoolOp(operator, [_expression(part) for part in _split(tokens, mark)])
    for marks, comparison in ((("==", "==="), ast.Eq()), (("!=", "!=="), ast.NotEq())):
        sides = _split(tokens, *marks)
        if len(sides) == 2:
            return ast.Compare(_expression(sides[0]), [comparison], [_expression(sides[1])])
    for mark, arithmetic in (("??", ast.BitOr()), ("+", ast.Add()), ("*", ast.Mult())):
        parts = _split(tokens, mark)
        if len(parts) > 1:
            tree, *operands = map(_expression, parts)
            for operand in operands:
                tree = ast.BinOp(tree, arithmetic, operand)
            return tree
    match texts[0]:
        case "!":
            return ast.UnaryOp(ast.Not(), _expression(tokens[1:]))
        case "-":
            return ast.UnaryOp(ast.USub(), _expression(tokens[1:]))
        case "await":
            return ast.Await(_expression(tokens[1:]))
        case "new":
            return _expression(tokens[1:])
    return _chain(tokens)


def _chain(tokens: list[Token]) -> ast.expr:
    """A value, followed by any members and calls, as in `a.b(c)[d]`."""
    tree, rest = _atom(tokens[0]), iter(tokens[1:])
    for token in rest:
        if token.text == "." and (member := next(rest, None)):
            tree = ast.Attribute(tree, member.text)
        elif token.text == "(":
            tree = ast.Call(tree, [_expression(part) for part in _split(token.inner, ",")], [])
        elif token.text == "[":
            tree = ast.Subscript(tree, _expression(token.inner))
        elif token.text == "as" and next(rest, None):  # a TypeScript cast
            pass
        elif token.text != "!":
            return _unread(tokens)
    return tree


def _atom(token: Token) -> ast.expr:
    match token.kind, token.text:
        case "string", text:
            return ast.Constant(_string(text))
        case "number", text:
            return ast.Constant(int(text) if re.fullmatch("[0-9]{1,30}", text) else ...)
        case "regex", _:
            return ast.Constant(...)
        case "name", text:
            return ast.Constant(_LITERALS[text]) if text in _LITERALS else ast.Name(text)
        case "group", "(" | "`":
            return _expression(token.inner)
        case "group", "[":
            return ast.List([_expression(item) for item in _split(token.inner, ",")])
        case "group", "{":
            pairs = [_pair(item) for item in _split(token.inner, ",")]
            return ast.Dict([key for key, _ in pairs], [value for _, value in pairs])
    return _unread([token])


def _pair(tokens: list[Token]) -> tuple[ast.expr | None, ast.expr]:
    """One entry of an object. The key is None if the entry could set any, as a spread does."""
    key, texts = tokens[0], _texts(tokens)
    is_one_pair = texts[1:2] == [":"] and texts.count(":") == texts.count("?") + 1
    if key.kind in ("name", "string", "number") and (is_one_pair or len(tokens) == 1):
        name = _string(key.text) if key.kind == "string" else key.text
        return ast.Constant(name), _expression(tokens[2:] if is_one_pair else tokens)
    return None, _unread(tokens)


def _string(literal: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)

    text = _ESCAPE.sub(unescaped, literal[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unread(tokens: list[Token]) -> ast.expr:
    line = tokens[0].line if tokens else 1
    return ast.Call(ast.Name(UNREAD), [ast.Constant(_source(tokens))], [], lineno=line)


def _source(tokens: list[Token]) -> str:
    return " ".join(f"{t.text} {_source(t.inner)}" if t.inner else t.text for t in tokens)


def _texts(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens]


def _split(tokens: list[Token], *marks: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text in marks:
            parts.append([])
        else:
            parts[-1].append(token)
    return [part for part in parts if part]
