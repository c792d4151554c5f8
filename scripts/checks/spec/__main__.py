"""Checks that SPEC.md, the reader written from it and mxray agree.

python -m scripts.checks.spec [WORD...]
"""

import sys
from collections.abc import Callable
from pathlib import Path

from scripts.checks.spec import abi, absent, edges, free, page, reports, runs, samples
from scripts.reader.container import Refused
from scripts.support.common import Checks, Failure, scratch_folder


def without_refusal(check: Callable[..., str], *arguments: object) -> str:
    try:
        return check(*arguments)
    except Refused as reason:
        raise Failure(f"the reader refuses it: {reason}") from None


def main(folder: Path) -> None:
    checks = Checks(sys.argv[1:])
    made = samples.Samples(folder)

    def run(name: str, check: Callable[..., str], *arguments: object) -> None:
        checks.run(name, without_refusal, check, *arguments)

    run("page: records", page.same_records)
    run("page: operators", page.same_operators)
    run("page: narrow floats", page.same_narrow_floats)
    run("page: sections", lambda: page.every_section_is_met(samples.FROZEN + made.of_version_3()))
    for path in samples.FROZEN:
        run(f"read: {path.parent.name}/{path.stem}", reports.same_reports, path)
    for name, make in made.unlike_the_frozen().items():
        run(f"read: {name}", lambda make: reports.same_reports(make()), make)
    run("read: the source graph", lambda: reports.same_source(made.annotated_model(), made.annotated()))
    run("read: read_symbols.py", reports.script_prints_symbols, samples.FROZEN[-1])
    run("read: damage", lambda: reports.damage_is_refused(samples.FROZEN + made.of_version_3()))
    run("read: narrow values", free.same_narrow_values, samples.FREE)
    run("read: counts", free.same_counts, samples.FREE)
    run("read: schedules", free.same_schedules, samples.FREE)
    for name, make in made.to_lose_their_weights().items():
        run(f"absent: {name}", lambda make: absent.same_absences(make(), made), make)
    run("mxr: skeletons", runs.same_mxr_files, made)
    for model in samples.MODELS:
        run(f"abi: {model.stem}", lambda model: abi.same_abi(made.compiled(model)), model)
        run(f"run: {model.stem}", runs.same_outputs, model, made)
    for case in edges.cases():
        run(f"edges: {case.name}", edges.same_results, case, folder)
    run("edges: draws", edges.same_draws, folder)
    run("edges: every operator", edges.every_operator_is_tried)
    checks.finish()


if __name__ == "__main__":
    with scratch_folder() as scratch:
        main(scratch)
