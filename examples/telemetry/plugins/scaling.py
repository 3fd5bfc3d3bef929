from tidegate import Context, Record, RecordStep, Reject


class Scale(RecordStep):
    """Turns raw counts into engineering units."""

    adds = {"value": "float"}

    def setup(self, context: Context) -> None:
        scaling = context.settings["Scaling"]
        self.gain, self.offset = scaling["Gain"], scaling.get("Offset", 0)

    def process(self, record: Record, context: Context) -> Record | None:
        if record["raw"] is None or record["raw"] < 0:
            raise Reject("raw is missing or negative")
        return {**record, "value": record["raw"] * self.gain + self.offset}
