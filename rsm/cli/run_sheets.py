"""Handing over a new design: as CSV or JSON for a script, or as a run sheet for the lab."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

import rsm
from rsm.cli.goals import Aims
from rsm.cli.options import Common, FactorOptions, File, Flag, Names, Seed, StudyFile, panel
from rsm.cli.printing import print_csv, print_json, say
from rsm.cli.responses import Counting
from rsm.cli.wording import worded
from rsm.core.display import counted
from rsm.core.errors import RSMError, listing, warn


@panel("Output", 9)
@dataclass(frozen=True)
class Destination(Common):
    output: Annotated[File, Parameter(alias="-o")] = None
    """Write a randomized run sheet, .xlsx or .csv, in place of printing CSV."""

    coded: Flag = False
    """Print the CSV in coded units."""

    seed: Seed = None
    """Repeat a run order or a search. The seed that was used is shown."""

    def prepare(self, own: str | None = None) -> int:
        """Refuse a sheet that cannot be written, before a long search. Returns the seed.

        `own` is the sheet that is being extended.
        """
        if self.output is not None:
            from rsm.sheets.files import as_path
            from rsm.sheets.overwriting import require_replaceable
            from rsm.sheets.writing import SUFFIXES

            if self.coded:
                raise RSMError("A run sheet is in natural units. Leave out --coded, or -o.")
            path = as_path(self.output, *SUFFIXES)
            if not path.parent.is_dir():
                raise RSMError(f"Cannot write {path}: there is no folder {path.parent}.")
            if not (self.overwrite or (own and as_path(own).resolve() == path.resolve())):
                require_replaceable(path)
        return int.from_bytes(os.urandom(4)) if self.seed is None else self.seed

    def announce(self, design: "rsm.Design", seed: int | None, **more: Any) -> None:
        """Print the runs, unless they went to a sheet, and then say what they are."""
        if self.json:
            print_json(_record(design) | {"seed": seed, "file": self.output} | more)
        elif self.output is None:
            from rsm.sheets.formats.delimited import design_csv

            print_csv(design_csv(design, coded=self.coded))
        lines = [f"{design.headline}.", *map(worded, design.notes)]
        if self.output is not None:
            lines += [*_undialed(design), f"Wrote {self.output}."]
        if seed is not None:
            lines.append(f"Made with --seed {seed}.")
        say("\n".join(lines))


@panel("Output", 9)
@dataclass(frozen=True)
class NewSheet(Aims, Destination):
    response: Annotated[Names, Parameter(alias="-r")] = ()
    """The heading of an empty column for results, in the run sheet."""

    standard_order: Flag = False
    """Do not randomize the run sheet."""

    study: FactorOptions = FactorOptions()  # noqa: RUF009
    counting: Counting = Counting()  # noqa: RUF009

    def deliver(self, make: "Callable[..., rsm.Design]", **options: Any) -> None:
        """Make a design that needs no random numbers, perhaps of a `mixture`, and hand it over."""
        factors, seed = self.study.planned(mixture=options.pop("mixture", False)), self.prepare()
        self.hand_over(make(factors, **options), seed, searched=False)

    def search(self, make: "Callable[..., rsm.Design]", **options: Any) -> None:
        """Make a design with the seed that also orders its runs, and hand it over."""
        factors, seed = self.study.planned(), self.prepare()
        self.hand_over(make(factors, **options, rng=seed), seed, searched=True)

    def responses(
        self, otherwise: Sequence[str] = (), more: Iterable[str] = ()
    ) -> "list[rsm.Response]":
        """Those that are named or have a goal."""
        aims = self.aims()
        named = [*(self.response or otherwise), *aims, *self.counting.named(), *more]
        made = [rsm.Response(name, **aims.get(name, {})) for name in dict.fromkeys(named)]
        made += [rsm.Response("response")] * all(each.expression for each in made)
        return [
            replace(each, **self.counting.of(each.name)) if each.is_entered else each
            for each in made
        ]

    def hand_over(
        self,
        design: "rsm.Design",
        seed: int,
        *,
        searched: bool,
        made: "rsm.Sheet | None" = None,
        responses: "Sequence[rsm.Response]" = (),
        choices: dict[str, Any] | None = None,
        **more: Any,
    ) -> None:
        """Write the run sheet if one is wanted, and print. `made` has the design's first runs."""
        shuffled = self.output is not None and not self.standard_order
        order: dict[str, Any] = {"rng": seed, "randomize": shuffled}
        remembered = made is not None or responses or self.aims() or self.counting != Counting()
        if self.output is None:
            if self.aims():
                warn("Goals are kept in a run sheet, so they have no effect without -o.")
        elif not remembered:  # a Study would load pandas
            names = self.response or "response"
            rsm.write_sheet(design, self.output, names, overwrite=self.overwrite, **order)
        else:
            from rsm.study.files.settings import result_columns

            results = () if made is None else result_columns(made, design)
            study = rsm.Study(
                design, responses or self.responses(results), **order, **choices or {}
            )
            study = study if made is None else study.begun_with(made)
            study.save(self.output, overwrite=self.overwrite)
            if kept := int(study.finished.sum()):
                say(f"Kept the results of {counted(kept, 'run')}; {len(study.pending)} pending.")
        self.announce(design, seed if searched or shuffled else None, **more)


@panel("Output", 9)
@dataclass(frozen=True)
class LongerSheet(Destination):
    output: Annotated[File, Parameter(alias="-o")] = None
    """Write the sheet with its new runs, .xlsx or .csv."""

    save: Flag = False
    """Add the runs to FILE itself."""

    source: StudyFile = StudyFile()  # noqa: RUF009

    def extend(
        self,
        file: str,
        add: "Callable[[rsm.Study, int], rsm.Design | rsm.Study]",
        *,
        searched: bool = False,
        changed: "Callable[[rsm.Study], rsm.Study]" = lambda study: study,
    ) -> None:
        """Hand over the runs that `add` gives for a study and a seed, alone or in the study."""
        out = replace(self, output=self.output or (file if self.save else None))
        out.prepare(file)
        study = changed(self.source.study(file))
        seed = study.next_seed if self.seed is None else self.seed
        if self.save and not self.output and study.sheet.design is None:
            raise RSMError(f"{file} is a plain table. Name its run sheet: -o runs.xlsx.")
        added = add(study, seed)
        longer = added if isinstance(added, rsm.Study) else study.extend(added, rng=seed)
        if out.output is not None:
            longer.save(out.output, overwrite=self.overwrite)
        new = longer.design.take(slice(len(study.sheet), None))
        name = f"Added to {out.output}" if out.output else f"To follow {file}"
        notes = [longer.history[-1].reason] if isinstance(added, rsm.Study) else added.notes
        out.announce(new.replace(name=name, notes=notes), seed if searched or out.output else None)
        if lost := longer.history[-1].lost:
            say(f"Counted as lost, unless a result is still entered: run {listing(lost)}.")
        if out.output is None:
            say("Nothing was written. Add the runs to the sheet with --save, or to a copy with -o.")


def _undialed(design: "rsm.Design") -> Iterator[str]:
    """Say how to avoid settings that nobody can dial in."""
    for name, column in design.factors.natural_columns(design.coded).items():
        distinct = dict.fromkeys(column.tolist()) if column.dtype.kind == "f" else ()
        if long := [each for each in distinct if each != float(f"{each:.8g}")]:
            yield (
                f"Some settings have many digits, such as {name} = {long[0]}. A new design "
                "rounds them to a dial step: --factor NAME=LOW:HIGH:STEP."
            )
            return


def _record(design: "rsm.Design") -> dict[str, Any]:
    from rsm.cli.records import design_record

    return design_record(design) | {
        "natural": design.factors.natural_columns(design.coded),
        "coded": design.coded,
        "blocks": design.blocks,
        "whole_plots": design.whole_plots,
        "groupings": {each.name: each.labels for each in design.groupings},
    }
