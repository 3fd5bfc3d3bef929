// The fields of a batch.
import { datasetPicker } from "../dataset_picker.js";
import { fill, h } from "../dom.js";
import { field, keeping, radios, select, suggestions, tick } from "../forms.js";

const MODES = [["append", "Append"], ["truncate", "Override Truncate"], ["drop", "Overwrite Drop"]];
const MEANINGS = {
  append: "Adds the rows to those that are there. The columns must match.",
  truncate: "Replaces the rows, and keeps the dataset with its columns.",
  drop: "Deletes the dataset and makes it anew.",
};
const writable = (engine) => engine?.connections.filter((each) => each.allow.includes("write")) ?? [];

/** Of those that can run its steps and have its plug-ins: the site of a sample, or else the first that can read and write. */
function likelyEngine({ engines: all, samples, equipped, refusal, outputs }) {
  const engines = all.filter((each) => !refusal(each.name, outputs));
  const sampled = Object.values(samples).map((each) => each.site);
  const score = (each) => (writable(each).length ? 4 : 0) + (each.online ? 2 : 0) + (sampled.includes(each.name) ? 1 : 0);
  const able = engines.filter((each) => equipped.includes(each.name));
  return (able.length ? able : engines).toSorted((a, b) => score(b) - score(a))[0].name;
}

function source(legend, engine, given) {
  const picker = datasetPicker(engine, engine?.connections ?? [], given);
  const empty = h("input", { type: "checkbox", checked: given?.if_missing === "empty" });
  return {
    element: h("fieldset.group", h("legend", legend), picker.element, tick("Empty if it does not exist yet", empty), picker.properties),
    read: () => picker.read() && { ...picker.read(), if_missing: empty.checked ? "empty" : undefined },
  };
}

function target(legend, engine, given, hint) {
  const picker = datasetPicker(engine, writable(engine), given, "No connection allows write");
  const meaning = h("p.hint", MEANINGS[given?.mode ?? "append"]);
  const mode = radios("Write mode", MODES, given?.mode ?? "append", () => {
    meaning.textContent = MEANINGS[mode.value];
    picker.properties.open ||= mode.value === "truncate";
  });
  mode.append(meaning);
  return {
    element: h("fieldset.group", h("legend", legend), h("p.hint", hint), picker.element, mode, picker.properties),
    read: () => picker.read() && { ...picker.read(), mode: mode.value },
  };
}

function scheduleForm(given, isInvalid) {
  const cron = h("input", { value: given?.cron, placeholder: "30 2 * * *" });
  const timezone = h("input", { value: given ? (given.timezone ?? "UTC") : Intl.DateTimeFormat().resolvedOptions().timeZone });
  const enabled = h("input", { type: "checkbox", checked: given?.enabled ?? true });
  const element = h(
    "fieldset.group",
    { disabled: isInvalid },
    h("legend", "Schedule"),
    isInvalid && h("p.note", "Scheduling is disabled while this run configuration is invalid."),
    h("div.row", field("Cron", cron, "Minute, hour, day, month, weekday. Empty is no schedule."), field("Time zone", timezone)),
    suggestions(timezone, Intl.supportedValuesOf("timeZone")),
    tick("Enabled", enabled),
  );
  const read = () => (cron.value.trim() ? { cron: cron.value.trim(), timezone: timezone.value, enabled: enabled.checked } : undefined);
  return { element, read };
}

export function batchForm(context) {
  const { engines, samples, saved } = context;
  const given = saved?.document ?? {};
  const chosen = saved?.engine ?? likelyEngine(context);
  const names = keeping(engines.map((each) => each.name), chosen);
  const engine = select(names, chosen, { onchange: () => bind(onlyDatasets(readBound())) });
  const [bound, refused] = [h("div.stack"), h("p.hint.wrong", { role: "status" })];
  const limit = h("input", { value: given.max_rejected, placeholder: "10% when replacing rows, else no limit" });
  const unmasked = h("input", { type: "checkbox" });
  const schedule = scheduleForm(given.schedule, saved?.status === "invalid");
  let inputs, outputs, rejected;

  function bind(values) {
    refused.textContent = context.refusal(engine.value, context.outputs);
    const on = engines.find((each) => each.name === engine.value);
    const sampled = (name) => (samples[name]?.site === engine.value ? samples[name].dataset : undefined);
    inputs = context.inputs.map((name) => [name, source(`Input ${name}`, on, values.inputs?.[name] ?? sampled(name))]);
    outputs = context.outputs.map((name) => [name, target(`Output ${name}`, on, values.outputs?.[name])]);
    rejected = target("Rejected rows", on, values.rejected ?? undefined, "Without a dataset here, one rejected row fails the run.");
    rejected.element.append(field("Most rows to reject", limit, "A count or a share, such as 50 or 5%. More fails the run."));
    unmasked.checked = values.rejected?.unmasked ?? unmasked.checked;
    rejected.element.append(tick("Keep masked values in clear", unmasked));
    fill(bound, [...inputs, ...outputs].map(([, each]) => each.element), rejected.element);
  }

  const readAll = (forms) => Object.fromEntries(forms.map(([name, each]) => [name, each.read()]));
  const readRejected = () => rejected.read() && { ...rejected.read(), unmasked: unmasked.checked || undefined };
  const readBound = () => ({ inputs: readAll(inputs), outputs: readAll(outputs), rejected: readRejected() });

  /** Another engine has other connections. */
  function onlyDatasets(values) {
    const offered = engines.find((each) => each.name === engine.value)?.connections.map((each) => each.name) ?? [];
    for (const each of [...Object.values(values.inputs), ...Object.values(values.outputs), values.rejected]) {
      if (each && !offered.includes(each.connection)) delete each.connection;
    }
    return values;
  }

  bind(given);
  // An edit may have mended it. If not, the schedule is saved and does not fire.
  engine.oninput = bound.oninput = () => (schedule.element.disabled = false);
  return {
    element: [field("Pipeline Engine", engine, "Where it runs. Only its connections are offered."), refused, bound, schedule.element],
    read: () => ({ engine: engine.value, ...readBound(), max_rejected: limit.value.trim() || undefined, schedule: schedule.read() }),
  };
}
