from tidegate import Context, Record, RecordStep


class Range(RecordStep):
    """Flags a value outside the table's limits."""

    adds = {"in_range": "boolean"}

    def setup(self, context: Context) -> None:
        limits = context.settings["Limits"][context.table or "analog"]
        self.low, self.high = limits["Low"], limits["High"]

    def process(self, record: Record, context: Context) -> Record | None:
        record["in_range"] = self.low <= record["value"] <= self.high
        return record


class Frozen(RecordStep):
    """Flags a point whose value has not moved for some readings, as when its sensor is stuck."""

    adds = {"frozen": "boolean"}

    def setup(self, context: Context) -> None:
        self.readings = context.settings["Limits"]["FrozenAfter"]
        self.last: dict[str, tuple[float, int]] = {}

    def process(self, record: Record, context: Context) -> Record | None:
        value, count = self.last.get(record["point"], (None, 0))
        count = count + 1 if value == record["value"] else 1
        self.last[record["point"]] = record["value"], count
        record["frozen"] = count >= self.readings
        return record


class Quality(RecordStep):
    """Sums up the flags that earlier steps have set."""

    adds = {"quality": "text"}

    def process(self, record: Record, context: Context) -> Record | None:
        is_bad = record.get("in_range") is False or record.get("online") is False
        record["quality"] = "bad" if is_bad else "suspect" if record.get("frozen") else "good"
        return record
