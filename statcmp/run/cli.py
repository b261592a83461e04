"""The `statcmp` command. Each action imports what it needs, so that help comes at once."""

import argparse
import signal
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

import statcmp
from statcmp.data.parameters import InspectOptions, ReadingOptions, ScoreOptions, WeightedRoles
from statcmp.declarations import MANY
from statcmp.errors import InputError, StatcmpError, unknown_name
from statcmp.evaluation.engine.process_settings import collect_garbage_seldom
from statcmp.run.parameters import COMMANDS, parameters_of
lazy from statcmp.data.inspection import inspect, local_separator
lazy from statcmp.data.reading import read_table
lazy from statcmp.findings import answer_lines
lazy from statcmp.report.writers.folders import NO_ROOM, PAGE, check_analysis, read_results
lazy from statcmp.run.batch import INDEX, run_batch
lazy from statcmp.run.execution import run_notebook
lazy from statcmp.run.scoring import score_file
lazy from statcmp.run.templates import init_folder, notebook_path, render_notebook

BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130


class _Parser(argparse.ArgumentParser):
    """An argument parser that lists its flags, and raises InputError where argparse would exit."""

    def __init__(self, **options: Any) -> None:
        self.flags: list[str] = []
        super().__init__(**options, allow_abbrev=False, argument_default=argparse.SUPPRESS)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        action = super().add_argument(*names, **options)
        self.flags += action.option_strings
        return action

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def command() -> NoReturn:
    """Run the program. Unlike `main`, it has its process to itself, and so may change global settings."""
    collect_garbage_seldom()
    # If JupyterLab is installed, nbformat's jsonschema spends a second building this unused IRI parser.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    sys.exit(main())


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. A failure is printed as one line."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        # A console that is not UTF-8 must not turn a Bengali column name into a crash.
        getattr(stream, "reconfigure", lambda errors: None)(errors="backslashreplace")
    # Stopping by signal then clears up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        values = _parse(arguments or ["--help"])
        return values.pop("action")(**values)
    except StatcmpError as error:
        print(f"statcmp: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except OSError as error:
        print(f"statcmp: {_describe_os_error(error)}", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print("statcmp: interrupted. Earlier output is as it was.", file=sys.stderr)
        return INTERRUPTED
    finally:
        signal.signal(signal.SIGTERM, previous)


def _describe_os_error(error: OSError) -> str:
    """Describe an error such as a full disk, with its file, which may be a temporary or cached one."""
    place = f": {str(error.filename)!r}" if error.filename else ""
    remedy = " Free some space, and run the command again." if error.errno in NO_ROOM else ""
    return f"{error.strerror or ' '.join(str(error).split())}{place}.{remedy}"


def _parse(arguments: list[str]) -> dict[str, Any]:
    parser = _Parser(prog="statcmp", description=statcmp.__doc__)
    parser.add_argument("--version", action="version", version=f"statcmp {statcmp.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for notebook in COMMANDS:
        declaration = parameters_of(notebook)
        analysis = _add_command(commands, notebook, _analyse, declaration.__doc__)
        analysis.set_defaults(notebook=notebook)
        _add_parameters(analysis, declaration.ordered_fields())

    score = _add_command(commands, "score", _score, ScoreOptions.__doc__)
    score.add_argument("model", type=Path, metavar="MODEL", help="A model.json, or the folder that holds it.")
    score.add_argument("file", type=Path, metavar="NEW_DATA", help="The data file.")
    score.add_argument("--out", type=Path, required=True, help="The CSV file to write.")
    score.add_argument("--force", action="store_true", help="Replace a file that holds something else.")
    _add_parameters(score, ScoreOptions.model_fields)

    batch = _add_command(commands, "batch", _batch, "Run the jobs of a YAML file, and index their reports.")
    batch.add_argument("jobs", type=Path, help="The batch file; `statcmp init` writes an example.")
    batch.add_argument("--out", type=Path, required=True, help="Folder for index.html and a folder per job.")
    batch.add_argument("--n-jobs", type=int, help="Cores to use; all by default.")
    batch.add_argument("--scheduler", metavar="ADDRESS", help="A Dask scheduler to spread the jobs over.")
    batch.add_argument("--force", action="store_true", help="Run every job again, even a current one.")

    inspect = _add_command(commands, "inspect", _inspect, InspectOptions.__doc__)
    inspect.add_argument("file", type=Path, metavar="DATA", help="The data file.")
    inspect.add_argument("--out", type=Path, help="The codebook to write, a CSV file.")
    inspect.add_argument("--force", action="store_true", help="Replace a codebook that differs.")
    _add_parameters(inspect, InspectOptions.model_fields)

    init = _add_command(commands, "init", _init, "Make a working folder with the notebooks and a batch file.")
    init.add_argument("folder", type=Path)

    render = _add_command(commands, "render", _render, "Turn an executed notebook into an HTML report.")
    render.add_argument("notebook", type=Path)
    render.add_argument("--out", type=Path, help="The HTML file; beside the notebook by default.")

    if not arguments[0].startswith("-"):
        if arguments[0] not in commands.choices:
            raise unknown_name("command", arguments[0], commands.choices)
        flags = commands.choices[arguments[0]].flags
        for flag in (argument.split("=")[0] for argument in arguments if argument.startswith("--")):
            if flag not in (*flags, "--"):
                raise unknown_name("option", flag, flags)
    return vars(parser.parse_args(arguments))


def _add_command(commands: Any, name: str, action: Any, summary: str | None) -> _Parser:
    command = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(action=action)
    return command


def _add_parameters(command: _Parser, fields: Mapping[str, FieldInfo]) -> None:
    for name, field in fields.items():
        default = " ".join(map(str, field.default)) if isinstance(field.default, list) else field.default
        has_default = default is not None and default is not False and default != ""
        text = f"{field.description}{f' Default: {default}.' if has_default else ''}".replace("%", "%%")
        flag = _flag(name)
        if name == "data":
            command.add_argument(name, nargs="?", metavar="DATA", help=text)
        elif field.annotation is bool:
            command.add_argument(
                flag, action=argparse.BooleanOptionalAction if default else "store_true", help=text
            )
        elif MANY in field.metadata:
            command.add_argument(flag, nargs="+", action="extend", help=text)
        else:
            command.add_argument(flag, required=name == "out", help=text)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _as_flags(message: str, names: Iterable[str]) -> str:
    """Replace each parameter that a message names in backticks with its flag."""
    for name in set(names) - {"data"}:
        message = message.replace(f"`{name}`", _flag(name))
    return message


@contextmanager
def _naming_flags(names: Iterable[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(_as_flags(str(error), names)) from None


def _analyse(notebook: str, **values: Any) -> int:
    parameters = parameters_of(notebook).check(values)

    folder = Path(values.pop("out")).expanduser()
    with _naming_flags(type(parameters).model_fields):
        check_analysis(folder, notebook)
        run_notebook(notebook_path(notebook), values, folder, parameters.files_read())
    print(*answer_lines(read_results(folder)), sep="\n")
    print(f"Report: {folder / PAGE}")
    return 0


def _score(model: Path, file: Path, out: Path, force: bool = False, **values: Any) -> int:
    reading = dict(ScoreOptions.check(values))

    with _naming_flags([*reading, "out", "force"]):
        print(_as_flags(repr(score_file(model, file, out, reading, force=force)), reading))
    print(f"Risks: {out}")
    return 0


def _batch(jobs: Path, out: Path, **options: Any) -> int:
    outcomes = run_batch(jobs, out, **options)
    failed = [outcome for outcome in outcomes if outcome.cause]
    for outcome in failed:
        print(f"statcmp: job {outcome.name} failed. {outcome.cause}", file=sys.stderr)
    for outcome in outcomes:
        if files := ", ".join(outcome.changed):
            print(f"statcmp: {files} changed while job {outcome.name} ran. Run it again.", file=sys.stderr)
    kept = sum(outcome.was_current for outcome in outcomes)
    print(
        f"{len(outcomes) - kept - len(failed)} run, {kept} already done, "
        f"{len(failed)} failed. Index: {out / INDEX}"
    )
    return FAILED if failed else 0


def _inspect(file: Path, out: Path | None = None, force: bool = False, **values: Any) -> int:
    options = InspectOptions.check(values)

    names = [*InspectOptions.model_fields, "force"]
    with _naming_flags(names):
        table = read_table(file, **options.part(ReadingOptions), keep_mixed=True)
        inspection = inspect(
            table, **InspectOptions.check(values, whole=set(table.columns)).part(WeightedRoles)
        )
        print(_as_flags(str(inspection), names))
        if out is not None:
            inspection.save(out, separator=local_separator(), force=force)
            print(f"\nCodebook: {out}. Edit it, and give it to any command as --codebook.")
    return 0


def _init(folder: Path) -> int:
    if kept := init_folder(folder):
        print(f"Kept as they were: {', '.join(kept)}.")
    print(
        f"Open {folder / 'compare.ipynb'} in JupyterLab, or edit {folder / 'jobs.yml'} for `statcmp batch`."
    )
    return 0


def _render(notebook: Path, out: Path | None = None) -> int:
    print(f"Report: {render_notebook(notebook, out)}")
    return 0
