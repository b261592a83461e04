"""What the code of a notebook's cell says: its comments, the names that it sets and reads, its keywords."""

import ast
import io
import linecache
import tokenize
from functools import cache
from types import FrameType

# These run their last argument as Python, among the notebook's own variables.
WRAPPING_MAGICS = ("time", "capture", "prun")


@cache
def comments(source: str) -> set[str]:
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return {token.string for token in tokens if token.type == tokenize.COMMENT}


def assigned(source: str) -> list[str]:
    """The notebook's variables that the cell sets. Those inside its functions and classes are not."""
    nodes = list(_statements(source))
    for node in nodes:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.comprehension):
            nodes += ast.iter_child_nodes(node)
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def read(source: str) -> set[str]:
    return {
        node.id for node in _nodes(source) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def keywords_beside(frame: FrameType, cell: str) -> set[str | None]:
    """The keywords spelt out in the call whose `**` argument `frame` is now working out.

    Code that a magic runs has no source of its own, and is looked for in the running `cell`.
    """
    source = "".join(linecache.getlines(frame.f_code.co_filename)) or cell
    for call in _nodes(source):
        if isinstance(call, ast.Call):
            unpacked = (keyword.value for keyword in call.keywords if keyword.arg is None)
            if any(value.lineno <= frame.f_lineno <= (value.end_lineno or 0) for value in unpacked):
                return {keyword.arg for keyword in call.keywords}
    return set()


def _nodes(source: str) -> list[ast.AST]:
    return [node for statement in _statements(source) for node in ast.walk(statement)]


@cache
def _statements(source: str) -> tuple[ast.AST, ...]:
    """`source` is as IPython keeps it, with each magic turned into a call."""
    try:
        body = ast.parse(source).body
    except SyntaxError:
        return ()
    return tuple(inner for statement in body for inner in _unwrapped(statement))


def _unwrapped(statement: ast.stmt) -> tuple[ast.AST, ...]:
    match statement:
        case ast.Expr(
            ast.Call(
                ast.Attribute(attr="run_cell_magic" | "run_line_magic"),
                [ast.Constant(magic), *_, ast.Constant(str() as code)],
            )
        ) if magic in WRAPPING_MAGICS:
            return _statements(code)
    return (statement,)
