"""Running the scenarios in batches, which a checkpoint folder keeps between runs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from math import ceil
from os import PathLike, getpid
from pathlib import Path

import pandas as pd

from statcmp.errors import InputError, unknown_name
from statcmp.evaluation.calls import Call, as_recorded
from statcmp.evaluation.engine.progress import progress_bar
from statcmp.evaluation.engine.workers import run_tasks
from statcmp.studies.validity.rates import Validity, summarise
from statcmp.studies.validity.scenario import Scenario
from statcmp.studies.validity.scenarios import SCENARIOS
from statcmp.studies.validity.trial import TrialResult, run_trial

TABLES_PER_BATCH = 100


def simulate(
    tables: int = 2000,
    *,
    scenarios: Sequence[str] | None = None,
    seed: int = 0,
    checkpoints: str | PathLike[str] | None = None,
    n_jobs: int = -1,
    progress: bool = True,
) -> Validity:
    """Measure false positives, power and coverage on `tables` tables a scenario; fewer in costly ones.

    By default it passes over the scenarios that would get less than one table, or whose file is absent.
    With a `checkpoints` folder, an interrupted or enlarged run computes only what is missing.

    >>> study = simulate(5, scenarios=["small"], n_jobs=1, progress=False)
    >>> int(study.rates.loc[("small", "auc", "split_half"), "tables"])
    5
    """
    chosen = _chosen(scenarios, tables)
    if tables < 1:
        raise InputError(f"tables must be 1 or more, not {tables}.")
    drawn = {s.name: ceil(tables / s.cost) for s in chosen}
    batches = []
    for scenario in chosen:
        folder = None if checkpoints is None else _folder(Path(checkpoints).expanduser(), scenario, seed)
        numbers = range(drawn[scenario.name])
        size = max(TABLES_PER_BATCH // scenario.cost, 1)
        batches += [_Batch(scenario, seed, numbers[at : at + size], folder) for at in numbers[::size]]
    outcomes = {}
    with progress_bar(sum(drawn.values()), "Simulating", "table", show=progress) as bar:
        for position, frame in run_tasks(batches, n_jobs=n_jobs, imports=[__name__]):
            outcomes[position] = frame.assign(scenario=batches[position].scenario.name)
            bar.update(len(batches[position].tables))
    study = summarise(pd.concat([outcomes[at] for at in sorted(outcomes)]), chosen, drawn, seed)
    kept_in = None if checkpoints is None else Path(checkpoints)
    given = {"seed": seed, "tables": tables, "scenarios": scenarios, "checkpoints": kept_in, "n_jobs": n_jobs}
    return replace(study, call=Call("validity", as_recorded(given)))


def _chosen(names: Sequence[str] | None, tables: int) -> list[Scenario]:
    for name in names or ():
        if name not in SCENARIOS:
            raise unknown_name("scenario", name, SCENARIOS)
    if names:
        return [scenario for name, scenario in SCENARIOS.items() if name in names]
    return [s for s in SCENARIOS.values() if s.population.is_available and s.cost <= max(tables, 2)]


def _folder(checkpoints: Path, scenario: Scenario, seed: int) -> Path:
    """Named after the scenario and its first outcomes, so that a changed method never reads old results."""
    first_table = _Batch(scenario, seed, range(1), None)
    probe = first_table().to_csv(float_format="{:z.6f}".format, lineterminator="\n")
    facts = f"{scenario.population} {scenario.learners} {scenario.splitting} {seed} {probe}"
    folder = checkpoints / f"{scenario.name}-{sha256(facts.encode()).hexdigest()[:12]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep checkpoints in {str(checkpoints)!r}: {error.strerror}.") from None
    return folder


@dataclass(frozen=True)
class _Batch:
    scenario: Scenario
    seed: int
    tables: range
    folder: Path | None

    def __call__(self) -> pd.DataFrame:
        if self.folder is None:
            return self._run()
        path = self.folder / f"{self.tables.start}-{self.tables.stop}.parquet"
        if not path.exists():
            # Renaming is atomic, so an interrupted run leaves no half-written checkpoint.
            unfinished = path.with_suffix(f".{getpid()}.part")
            self._run().to_parquet(unfinished)
            unfinished.replace(path)
        return pd.read_parquet(path)

    def _run(self) -> pd.DataFrame:
        outcomes = [vars(o) for table in self.tables for o in run_trial(self.scenario, self.seed, table)]
        types = {field.name: field.type for field in fields(TrialResult)}
        return pd.DataFrame(outcomes, columns=list(types)).astype(types)
