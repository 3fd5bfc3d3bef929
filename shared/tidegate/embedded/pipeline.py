"""`tidegate.load`, and the pipeline that it returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, overload

from tidegate import api
from tidegate.embedded.records import RecordRun, can_run_records
from tidegate.embedded.result import Result, Rows
from tidegate.expressions.arguments import Arguments, call_time
from tidegate.given_rows import Record, kind_of
from tidegate.local.arguments import LoadedPipeline
from tidegate.plan.parameters import arguments_for
from tidegate.plan.secrets import hiding_secrets
from tidegate.plugins.loader import plan_of
from tidegate.plugins.step import processes, running
from tidegate.schema.errors import BadArgument
from tidegate.schema.names import quoted, unknown

File = str | PathLike[str]


def load(
    file: File, name: str | None = None, *, home: File | None = None, rule_sets: Iterable[File] = ()
) -> "Pipeline":
    """Reads and checks the pipeline in a YAML file. Raises `Invalid` with the line of each mistake.

    `name` chooses among several pipelines, and `home` is a site's folder, for its plug-ins. Rule sets are
    looked for in the file, in the files and folders of `rule_sets`, and then beside the file.
    """
    places = [rule_sets] if isinstance(rule_sets, str | PathLike) else rule_sets
    site = None if home is None else Path(home)
    choice = "as the second argument of load"
    return Pipeline(api.load(Path(file), name, site, rule_sets=[*map(Path, places)], how_to_choose=choice))


class Pipeline:
    """Runs in the caller's process, with no gateway. Load it once and run it often; threads may share it.

    result = tidegate.load("customers.yaml").run(polars.read_parquet("raw.parquet"))
    result.rows.write_parquet("clean.parquet")
    """

    def __init__(self, loaded: LoadedPipeline) -> None:
        self._loaded, plan = loaded, loaded.plan
        self.name = plan.name
        self._main = plan.main_input
        self._prepared = lru_cache(16)(self._prepare)

    def __repr__(self) -> str:
        return f"<tidegate.Pipeline {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Generated code cannot be pickled, so another process plans the pipeline again."""
        return _planned, (self._loaded.pipeline, self._loaded.plugins)

    @overload
    def run(
        self,
        rows: Sequence[Mapping[str, object]],
        *,
        inputs: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> Result[list[Record]]: ...

    @overload
    def run(
        self,
        rows: Rows,
        *,
        inputs: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> Result[Rows]: ...

    def run(
        self,
        rows: Any,
        *,
        inputs: Mapping[str, object] | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> Result[Any]:
        """Cleanses a Polars or pandas frame, an Arrow table or a list of dictionaries into a new one.

        `rows` go into the input that the first output starts from, and `inputs` has the rows of any others.
        Undeclared columns pass, as in a batch. A bad row is rejected, and does not raise an error.
        """
        if inputs is not None and not isinstance(inputs, Mapping):
            raise BadArgument('inputs are given by name, as in inputs={"customers": rows}')
        prepared = self._prepared(*self._values(parameters)) if parameters else self._prepared()
        if inputs or len(prepared.plan.inputs) > 1:
            self._require_inputs(inputs or {})
        return prepared.run(self._main, rows, inputs or {})

    def _values(self, parameters: Mapping[str, object]) -> list[tuple[str, object]]:
        return sorted(arguments_for(self._loaded.pipeline, parameters, _ADVICE).values.items())

    def _prepare(self, *values: tuple[str, object]) -> "_Prepared":
        # The arguments have no time of their own, so each run gets the time at which it begins.
        arguments = Arguments(arguments_for(self._loaded.pipeline, dict(values), _ADVICE).values)
        return _Prepared(self._loaded, arguments)

    def _require_inputs(self, given: Mapping[str, object]) -> None:
        others = [name for name in self._loaded.plan.inputs if name != self._main]
        for name in given:
            if name == self._main:
                raise BadArgument(f"the rows of the input {quoted(name)} are the first argument")
            if name not in others:
                raise BadArgument(unknown("input", name, others))
        for name in others:
            if name not in given:
                raise BadArgument(f"the input {quoted(name)} has no rows; give inputs={{{quoted(name)}: …}}")


_ADVICE = 'give parameters={{"{name}": …}}'


def _planned(pipeline: Any, plugins: Any) -> Pipeline:
    return Pipeline(LoadedPipeline(pipeline, plan_of(pipeline, plugins), plugins))


class _Prepared:
    """Holds the plan for one set of parameters."""

    def __init__(self, loaded: LoadedPipeline, arguments: Arguments) -> None:
        plan = plan_of(loaded.pipeline, loaded.plugins, arguments)
        inputs = {name: replace(each, extra=each.extra or "pass") for name, each in plan.inputs.items()}
        self.plan = hiding_secrets(replace(plan, inputs=inputs), {name: name for name in inputs})
        self._reads_clock = plan.reads_clock(*plan.nodes)
        self._takes_records = can_run_records(plan)
        self._plugins_turn = RLock() if any(processes(plan.nodes.values())) else None

    @cached_property
    def _record_run(self) -> RecordRun:
        return RecordRun(self.plan)

    def run(self, main: str, rows: Any, others: Mapping[str, object]) -> Result[Any]:
        if self._reads_clock:
            call_time.set(datetime.now(UTC))
        by_records = self._takes_records and kind_of(rows) == "records"
        if self._plugins_turn is None:
            return self._record_run(rows) if by_records else self._frame_run(main, rows, others)
        # Polars calls a plug-in from its own threads, so then the plug-in gets one thread for all its work.
        threaded = not (by_records and self._record_run.stays_on_its_thread)
        with self._plugins_turn, running(self.plan.nodes.values(), threaded=threaded):
            return self._record_run(rows) if by_records else self._frame_run(main, rows, others)

    def _frame_run(self, main: str, rows: Any, others: Mapping[str, object]) -> Result[Any]:
        from tidegate.embedded.frames import FrameRun  # A list of records need not load Polars.
        from tidegate.engines.frame.parallel.task import every_core

        with every_core():
            return FrameRun(self.plan, {main: rows, **others}).result(main)
