from tidegate import Context, Record, RecordStep, Reject


class Name(RecordStep):
    """Names a switch's state."""

    adds = {"state": "text"}

    def process(self, record: Record, context: Context) -> Record | None:
        state = context.settings["States"].get(str(record["code"]))
        if state is None:
            raise Reject(f"no state has the code {record['code']}")
        return {**record, "state": state}


class Changes(RecordStep):
    """Leaves out a report that repeats its point's last one."""

    def setup(self, context: Context) -> None:
        self.last: dict[str, object] = {}

    def process(self, record: Record, context: Context) -> Record | None:
        now = record["state"], record.get("online")
        before, self.last[record["point"]] = self.last.get(record["point"]), now
        return None if now == before else record
