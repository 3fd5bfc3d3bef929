"""Runs a batch on Polars. Its checkpoints are Parquet files, which the targets' connections then write."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from tidegate.connections.base import Write
from tidegate.connections.catalog import Entry
from tidegate.connections.kinds import kind_of
from tidegate.connections.upsert import UnfitKeys
from tidegate.engines.accounting import Counts
from tidegate.engines.base import Commit, Engine, Findings, Guards
from tidegate.engines.batch import mending
from tidegate.engines.batch.checkpoints import Seal
from tidegate.engines.batch.graph import Computation, Delivery
from tidegate.engines.batch.incremental import recording
from tidegate.engines.batch.input_columns import InputReport
from tidegate.engines.batch.inputs import open_input
from tidegate.engines.batch.nested_targets import require_holds
from tidegate.engines.frame import computing, rejected_rows
from tidegate.engines.frame.parallel.task import every_core
from tidegate.engines.frame.rejected_keys import rejected_keys
from tidegate.engines.registry import engine_of, is_engine
from tidegate.plugins.loader import plan_of
from tidegate.schema.columns import Schema
from tidegate.schema.shapes import is_nested


class FrameEngine(Engine):
    def compute(
        self, node: Computation, source: Entry | None, on_rows: Callable[[int], None], *, sealed: bool
    ) -> tuple[Counts, Seal]:
        # Without a seal, only a file that may become its target is worth putting on the disk.
        targets = (self.graph.deliveries[name].target.dataset for name in self.graph.deliveries_of(node.name))
        is_kept = sealed or any(each.lower().endswith(".parquet") for each in targets)
        making = self.checkpoints.making(node.name, sealed=sealed) if is_kept else nullcontext(Seal())
        with self.checkpoints.in_use(), making as seal, every_core():
            counts = computing.compute(self.job, node, source, on_rows)
        return counts, seal

    @contextmanager
    def findings(self) -> Iterator[Findings]:
        with self.checkpoints.in_use():
            yield Findings(
                lambda: False,
                partial(rejected_rows.count_by_input, self.checkpoints, self.graph),
                partial(rejected_rows.causes_of, self.checkpoints, self.graph),
            )

    def check(self, node: Delivery, target: Entry, commit: Commit, guards: Guards) -> str | None:
        with self.findings() as findings, closing(target.open()) as connection:
            has_rows = partial(connection.has_rows, node.target.dataset, node.target.properties)
            if objection := guards(findings._replace(target_has_rows=has_rows)):
                return objection
            if node.is_report:
                rejected_rows.unite(self.job, self._rows(node), of_warnings=node.of_warnings)
            elif (schema := self._nested_output(node)) is not None:
                from tidegate.engines.frame.nested_output import write_nested  # Few runs need its imports.

                require_holds(target, node.target.dataset, schema)
                write_nested(
                    self._computed(node), schema, target.nesting(node.target.dataset), self._rows(node)
                )
            if mending.is_fed_back(self.job, node.inputs):
                plan = computing.plan_for(self.graph)
                numbers = partial(rejected_rows.numbers_in, self.checkpoints, self.graph, node.reads[0])
                mending.require_not_accepted_before(self.job, plan, node, connection, numbers)
            recording.prepare(self.job, node, connection, self._rows(node))
            spared = self._spare_rejected(node, target)
            try:
                connection.check_write(node.target.dataset, self._write(node, commit))
            except UnfitKeys:
                spared.unlink()
                connection.check_write(node.target.dataset, self._write(node, commit))
        return None

    def _spare_rejected(self, node: Delivery, target: Entry) -> Path:
        """Makes the file of the keys that a snapshot must not delete, if they are needed and known."""
        (file := self.checkpoints.file(node.name, "spared")).unlink(missing_ok=True)
        if node.name in self.job.incomplete and kind_of(target.expanded_url()).spares_keys:
            keys = rejected_keys(self.job, node, self.graph.batch.outputs[node.output].key or ())
            if keys is not None:
                keys.write_parquet(file)
        return file

    def write(self, node: Delivery, target: Entry, commit: Commit) -> None:
        with self.checkpoints.in_use(), closing(target.open()) as connection:
            receiver = engine_of(target if is_engine(target.kind()) else None)
            write, rejected = (
                self._write(node, commit),
                partial(rejected_rows.places_of, self.checkpoints, self.graph),
            )
            progress = (*write.progress, *mending.progress_of(self.job, node, connection, rejected))
            receiver.receive(self.checkpoints, node.target, connection, replace(write, progress=progress))

    def digest(self, input_: str, source: Entry) -> str:
        plan, digests = plan_of(self.graph.pipeline, self.graph.plugins), list[str]()
        with (
            closing(source.open()) as connection,
            open_input(connection, self.job, plan, input_, InputReport()) as rows,
        ):
            for _ in computing.digested(rows, digests.append).batches:
                pass
        return digests[0]

    def _nested_output(self, node: Delivery) -> Schema | None:
        """Returns the declared columns of an output that has nested values, declared or not."""
        if is_nested(schema := computing.plan_for(self.graph).schema_of(node.reads[0])):
            return schema
        stored = pl.read_parquet_schema(file).values() if (file := self._computed(node)).exists() else []
        has_json = any(
            isinstance(each, pl.BaseExtension) and each.ext_name() == "arrow.json" for each in stored
        )
        return schema if has_json else None

    def _rows(self, node: Delivery) -> Path:
        """Returns the file that the target gets. `check` makes one, unless the computed one will do."""
        if node.is_report or self._nested_output(node) is not None:
            return self.checkpoints.file(node.name, "output")
        return self._computed(node)

    def _computed(self, node: Delivery) -> Path:
        if (
            node.target.mode == "upsert"
            and (marked := self.checkpoints.file(node.reads[0], "marked")).exists()
        ):
            return marked
        return self.checkpoints.file(node.reads[0], "output")

    def _write(self, node: Delivery, commit: Commit) -> Write:
        return Write(
            self._rows(node),
            node.target.mode,
            self.job.stamp(node),
            node.target.properties,
            before_commit=commit.before_commit,
            can_take_rows=node.target.mode != "upsert"
            and self.graph.deliveries_of(node.reads[0]) == {node.name},
            require_unchanged=commit.require_unchanged,
            adapts_columns=node.is_report,
            upsert=self.job.upsert(node),
            on_counted=commit.on_counted,
            progress=recording.prepared(self.job, node).progress,
        )
