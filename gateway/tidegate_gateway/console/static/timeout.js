// The Pipeline Run Timeout dialog.
import { api, path } from "./api.js";
import { dialog, notice } from "./dialogs.js";
import { h } from "./dom.js";
import { field } from "./forms.js";

function secondsOf(duration) {
  const units = { h: 3600, m: 60, s: 1 };
  return [...duration.toLowerCase().matchAll(/([\d.]+) ?([hms])/g)].reduce((sum, [, n, unit]) => sum + n * units[unit], 0);
}

export async function editTimeout(name, saved = () => {}) {
  const { timeout = "12h", rerun_attempts = 0 } = (await api("GET", path`/pipelines/${name}`)).document;
  const total = Math.ceil(secondsOf(timeout) / 60);
  const number = (value, max) => h("input", { type: "number", min: 0, max, required: true, value });
  const [hours, minutes] = [number(Math.floor(total / 60), 9999), number(total % 60, 59)];
  const attempts = number(rerun_attempts, 100);
  const content = [
    h("p.muted", `A run of ${name} that takes longer is stopped, and can be resumed. This makes no new version.`),
    h("div.row", field("Hours", hours), field("Minutes", minutes)),
    field("Default Rerun Attempts", attempts, "How many times a node is run again after its first failure."),
  ];
  async function submit() {
    const wanted = hours.valueAsNumber * 60 + minutes.valueAsNumber;
    await api("PATCH", path`/pipelines/${name}/settings`, {
      timeout: wanted === total ? undefined : `${hours.valueAsNumber}h${minutes.valueAsNumber}m`,
      rerun_attempts: attempts.valueAsNumber === rerun_attempts ? undefined : attempts.valueAsNumber,
    });
    await saved();
    notice("Saved");
  }
  dialog("Pipeline Run Timeout", content, { action: "Save", submit });
}
