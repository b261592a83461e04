"""The models of a comparison: what was fitted, to which inputs, and what tuning chose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from statcmp.evaluation.comparison.result import Comparison
from statcmp.evaluation.engine.fitted import Account
from statcmp.findings import Severity
from statcmp.models.spelling import in_words
from statcmp.report.data_section import findings_block, imputation_methods
from statcmp.report.document import wording
from statcmp.report.document.blocks import Block, Citations, Paragraph, Section, Table

MAX_VALUES_LISTED = 5
MAX_NAMES_LISTED = 30


def models_section(result: Comparison) -> Section:
    accounts = result.fitted.accounts
    if not accounts:
        return Section("Models", [])
    rows = {
        name: (
            " ".join([f"{wording.capitalized(account.prose)}.", *_describe_libraries([account], "From {}.")]),
            wording.capitalized(_describe_predictors(result, name)),
            _input_form(account) if name in _learners(result) else "its own",
        )
        for name, account in accounts.items()
    }
    frame = pd.DataFrame.from_dict(rows, orient="index", columns=["What was fitted", "Predictors", "Inputs"])
    note = " ".join(
        f"{form.capitalize()}: {_describe_form(result, form)}." for form in _models_by_form(result)
    )
    blocks: list[Any] = [Table("models", "The models.", frame.rename_axis("Model"), note=note)]
    if any(account.settings for account in accounts.values()):
        blocks.append(_settings_table(accounts))
    blocks += [Paragraph(sentence) for sentence in _describe_untuned(result)]
    if choices := _summarise_tuning(result):
        index = pd.MultiIndex.from_tuples(choices, names=["Model", "Setting"])
        caption = "What the models chose inside their training rows, with the share of folds."
        blocks.append(Table("chosen", caption, pd.DataFrame({"Chosen": list(choices.values())}, index)))
    seconds = result.fit_times["seconds_per_fit"].to_frame("fit_seconds")
    blocks += cost_table(seconds, "The mean over folds, on one core, with the predictions.")
    audited = {*result.dataset.findings, *(result.development.findings if result.development else ())}
    notes = findings_block([finding for finding in result.findings if finding not in audited], Severity.NOTE)
    return Section("Models", [*blocks, *notes])


def cost_table(seconds: pd.DataFrame, note: str) -> list[Block]:
    """Tabulate by model whichever of fit_seconds and predict_seconds were measured; nothing if neither."""
    headings = {"fit_seconds": "Time of one tuned fit", "predict_seconds": "Time to predict 1,000 rows"}
    if (seconds := seconds.dropna(axis="columns", how="all").rename_axis("Model")).empty:
        return []
    shown = seconds.map(lambda own: f"{wording.significant(1000 * own, 2)} ms", na_action="ignore")
    return [Table("costs", "The models' costs.", seconds, note=note, shown=shown.rename(columns=headings))]


def _settings_table(accounts: Mapping[str, Account]) -> Table:
    rows = [
        (name, part, setting, wording.without_folders(value))
        for name, account in accounts.items()
        for part, setting, value in account.settings
    ]
    frame = pd.DataFrame(rows, columns=["Model", "Part", "Setting", "Value"]).set_index(["Model", "Part"])
    note = "Settings have the names that the software gives them. The rest kept their defaults."
    return Table("model_settings", "The models' settings.", frame, note=note)


def methods_sentences(result: Comparison, citations: Citations) -> Iterator[str]:
    """Yield the Methods' sentences on the models, their inputs and their tuning."""
    accounts, used = result.fitted.accounts, _all_predictors(result)
    if not accounts:
        yield (
            f"The predictions of {wording.listed(result.scores.index, 20)} had been made beforehand, "
            "and were taken to be for rows that the models had not seen."
        )
        return
    if learners := _learners(result):
        yield (
            f"We fitted {wording.counted(len(learners), 'model')} to "
            f"{wording.counted(len(used), 'predictor')}."
        )
    for name, account in accounts.items():
        yield f"The model “{name}” was {account.prose}."
        if name in learners and len(account.predictors) < len(used):
            yield f"It was given {_describe_predictors(result, name)}."
    if any(account.settings for account in accounts.values()):
        yield "Further details are in the table of the models' settings."
    yield from _describe_libraries(accounts.values(), "We used {}.")
    for form, names in _models_by_form(result).items():
        subject = "Every model" if len(names) == len(accounts) > 1 else _name_models(names)
        yield f"{subject} received the predictors {_describe_form(result, form)}."
    if _imputes_by_regression(result) and any(_has_missing(result, form) for form in _models_by_form(result)):
        yield imputation_methods("regression", 0, citations)
    if frozen := [name for name, account in learners.items() if account.is_frozen]:
        subject = _name_models(frozen)
        yield f"{subject} had been fitted beforehand, in whole or in part, on rows not described here."
    if len(frozen) < len(learners):
        subject = "All other" if frozen else "All"
        yield f"{subject} preprocessing, and every choice that a model makes, used the training rows alone."
    yield from _describe_untuned(result)
    yield from _describe_fallback_penalties(result, citations)


def _describe_fallback_penalties(result: Comparison, citations: Citations) -> Iterator[str]:
    """Say which penalty a logistic regression used in folds where maximum likelihood failed."""

    def models_with(key: str) -> list[str]:
        details = result.fitted.details.items()
        return [f"“{name}”" for name, fits in details if any(key in fit for fit in fits)]

    if separated := models_with("separated"):
        is_binary = result.dataset.is_binary
        method = f"Firth's penalised likelihood {citations.cite('firth')}" if is_binary else "a ridge penalty"
        yield f"Where the classes were separated, {wording.listed(separated)} used {method}."
    if too_wide := models_with("ridge_coefficients"):
        yield f"Where the coefficients were too many, {wording.listed(too_wide)} used a ridge penalty."


def _name_models(names: Sequence[str]) -> str:
    quoted = wording.listed((f"“{name}”" for name in names), MAX_NAMES_LISTED)
    return f"The model {quoted}" if len(names) == 1 else f"The models {quoted}"


def _describe_libraries(accounts: Iterable[Account], sentence: str) -> Iterator[str]:
    versions = {library: version for account in accounts for library, version in account.versions.items()}
    if versions:
        yield sentence.format(wording.listed(map(" ".join, versions.items())))


def _learners(result: Comparison) -> dict[str, Account]:
    """Return the accounts of the models other than existing ones, which read the columns in their own way."""
    fitted = result.fitted
    return {name: own for name, own in fitted.accounts.items() if fitted.kinds[name] != "existing"}


def _all_predictors(result: Comparison) -> list[str]:
    return list(dict.fromkeys(name for own in _learners(result).values() for name in own.predictors))


def _describe_predictors(result: Comparison, model: str) -> str:
    """Say which predictors a model got, by naming those or the others, whichever are fewer."""
    own, used = result.fitted.accounts[model].predictors, _all_predictors(result)
    others = [name for name in used if name not in own]
    if not own:
        return "no predictors"
    if model not in _learners(result):
        return wording.listed(map(result.dataset.label, own), MAX_NAMES_LISTED)
    if not others:
        return "the only one" if len(used) == 1 else f"all {len(used):,}"
    words, names = ("only", own) if len(own) <= len(others) else ("all predictors but", tuple(others))
    return f"{words} {wording.listed(map(result.dataset.label, names), MAX_NAMES_LISTED)}"


def _input_form(account: Account) -> str:
    """Return the form of a model's inputs. statcmp's own estimators make "typed" columns "coded"."""
    return "coded" if account.inputs == "typed" else account.inputs


def _models_by_form(result: Comparison) -> dict[str, list[str]]:
    by_form = defaultdict(list)
    for name, account in _learners(result).items():
        if account.predictors:
            by_form[_input_form(account)].append(name)
    return by_form


def _describe_form(result: Comparison, form: str) -> str:
    """Say how the columns were preprocessed for the models of one input form."""
    if form == "raw":
        return "unprocessed"
    tables, is_filled, steps = _inputs_given(result, form), form == "coded", []
    if tables[0].select_dtypes("number").shape[1]:
        steps.append("numbers scaled" if is_filled else "numbers as they are")
    if tables[0].select_dtypes("category").shape[1]:
        steps.append("categories as indicators")
    if _has_missing(result, form):
        handling = "filled by the mean or the commonest level" if is_filled else "left missing"
        steps.append(f"missing values {'imputed' if _imputes_by_regression(result) else handling}")
    return f"with {wording.listed(steps)}"


def _inputs_given(result: Comparison, form: str) -> list[pd.DataFrame]:
    """Return the columns that the models of one input form got, from the training and any external data."""
    accounts = [account for account in _learners(result).values() if _input_form(account) == form]
    names = list(dict.fromkeys(name for account in accounts for name in account.predictors))
    return [dataset.X[names] for dataset in (result.development, result.dataset) if dataset]


def _has_missing(result: Comparison, form: str) -> bool:
    return form != "raw" and any(table.isna().any(axis=None) for table in _inputs_given(result, form))


def _imputes_by_regression(result: Comparison) -> bool:
    return result.call.settings.get("impute") == "regression"


def _describe_untuned(result: Comparison) -> Iterator[str]:
    chosen = result.fitted.chosen
    choosers = set(chosen["model"][chosen["setting"] != "threshold"])  # a threshold leaves the model as it is
    untuned = [
        name
        for name, account in result.fitted.accounts.items()
        if account.is_tunable and not (account.has_search or account.is_frozen or name in choosers)
    ]
    if untuned:
        verb = "was" if len(untuned) == 1 else "were"
        yield f"{_name_models(untuned)} {verb} not tuned, so the results hold for the stated settings alone."


def _summarise_tuning(result: Comparison) -> dict[tuple[str, str], str]:
    n_fits = result.plan.n_main
    by_setting = result.fitted.chosen.groupby(["model", "setting"], sort=False)["value"]
    summaries = {}
    for (model, setting), values in by_setting:
        summarise = _summarise_terms if setting == "selected" else _summarise_values
        summaries[model, setting] = summarise(list(values), n_fits)
    return summaries


def _summarise_terms(selections: Sequence[Sequence[str]], n_fits: int) -> str:
    counts = Counter(term for terms in selections for term in terms)
    return wording.listed(_with_shares(counts, n_fits), MAX_NAMES_LISTED) or "nothing"


def _summarise_values(values: Sequence[Any], n_fits: int) -> str:
    counts = Counter(
        _format_number(value) if isinstance(value, float) else in_words(value) for value in values
    )
    if len(counts) > MAX_VALUES_LISTED and all(isinstance(value, int | float) for value in values):
        middle, low, high = (_format_number(pick(values)) for pick in (np.median, min, max))
        return f"{middle} (median; range {low} to {high})"
    return wording.without_folders(wording.listed(_with_shares(counts, n_fits), MAX_VALUES_LISTED + 1))


def _with_shares(counts: Counter[str], n_fits: int) -> list[str]:
    if n_fits == 1:
        return list(counts)
    return [f"{value} ({wording.percent(count / n_fits, 0)})" for value, count in counts.most_common()]


def _format_number(value: float) -> str:
    return f"{value:.3g}" if value % 1 else f"{value:.0f}"
