// The sample's rows after the selected part, with what that part changed.
import { api } from "../api.js";
import { byId, counted, fill, h, sentence } from "../dom.js";
import { tick } from "../forms.js";
import { stringify } from "../ordered.js";
import { inputsFor, nodesOf, partAt, placeOf, readsOf, stepOf, stepsOf } from "./pipeline.js";
import { showProfile } from "./profile.js";
import { chooseSample } from "./sample_source.js";

const pane = byId("sample");
const onlyAffected = h("input", { type: "checkbox" });
let shown;

function cell(text, at, was) {
  const content = text ?? h("span.null", "null");
  if (!(at in was)) return h("td", { title: text?.length > 30 && text }, content);
  return h("td.changed", { title: `Was ${was[at] === null ? "null" : `“${was[at]}”`}` }, h("mark", content));
}

function table(editor, preview, request) {
  const hasReasons = preview.rows.some((row) => row.left_out);
  const heading = (name, at) => {
    const attributes = { title: "Show its profile", onclick: () => showProfile(editor, request, name) };
    return h("th", h("button", attributes, name, " ", h("span.hint", preview.types[at] ?? "undeclared")));
  };
  const row = ({ place, cells, was, left_out: why }) =>
    h(
      why ? (why === "Filtered" ? "tr.left-out.filtered" : "tr.left-out") : "tr",
      h("td", String(place ?? "")),
      hasReasons && h("td", { title: why }, why),
      cells.map((text, at) => cell(text, at, was)),
    );
  const head = h("tr", h("th", "Row"), hasReasons && h("th", "Left out"), preview.columns.map(heading));
  const element = h("table", h("thead", head), h("tbody", preview.rows.map(row)));
  return h("div.table", { tabindex: 0, role: "region", "aria-label": "Sample rows" }, element);
}

/** Whether a problem lies on the way to a place. */
function isBroken({ document, problems, failure }, { source, steps }) {
  const [nodes, before] = [nodesOf(document), new Set([source])];
  for (const name of before) if (nodes.has(name)) readsOf(nodes.get(name)).forEach((each) => before.add(each));
  const blocks = ({ kind, name, index, option }) =>
    before.has(name) && (kind === "step" ? name !== source || index < steps : option === "from");
  return failure || ![...before].some((name) => document.get("inputs").has(name)) || problems.some((each) => blocks(partAt(each.path)));
}

export async function showSample(editor) {
  const { draft, selection, samples } = editor;
  if (draft.unsaved && !draft.failure) return; // It is shown once the edit is checked.
  const place = placeOf(draft.document, selection);
  const isStep = selection.kind === "step";
  const after = isStep ? stepOf(stepsOf(draft.document, selection.name)[selection.index])[0] : place.source;
  const title = h("h2", selection.kind === "input" ? `Sample of ${after}` : `Sample after ${after}`);
  const request = { document: draft.document, ...place, only_affected: isStep && onlyAffected.checked };
  const wanted = stringify([request, samples, isStep, !!draft.failure, editor.sampleChanges]);
  if (wanted === shown) return;
  shown = wanted;
  onlyAffected.onchange = () => showSample(editor);

  const missing = inputsFor(draft.document, place).find((name) => !Object.hasOwn(samples, name));
  const say = (...content) => (fill(pane, h("div.head", title), content).ariaBusy = null);
  if (missing) {
    const choose = h("button", { onclick: () => chooseSample(editor, missing) }, "Choose Sample");
    return say(h("div.empty", h("p", `Give the input ${missing} a sample, to see what each step does.`), choose));
  }
  if (isBroken(draft, place)) return say(h("div.empty", h("p", "The rows show once the problems up to here are mended.")));

  if (!pane.firstChild) say(h("div.empty", h("p", "Reading the sample…")));
  pane.ariaBusy = "true";
  const preview = await api("POST", `${draft.path}/preview`, request).catch((error) => error);
  if (wanted !== shown) return;
  if (preview instanceof Error) {
    shown = null;
    return say(h("p.alert", sentence(preview.message)));
  }
  const effects = ["changed", "rejected", "filtered"].filter((what) => preview[`rows_${what}`] && (isStep || selection.kind === "input"));
  const counts = [counted(preview.rows_out, "row"), ...effects.map((what) => `${preview[`rows_${what}`].toLocaleString("en")} ${what}`)];
  if (!isStep && selection.kind !== "input") preview.rows = preview.rows.filter((row) => !row.left_out).map((row) => ({ ...row, was: {} }));
  const [hadFocus, scrolled] = [document.activeElement === onlyAffected, pane.querySelector(".table")?.scrollLeft];
  const suggest = h("button.small", { onclick: () => showProfile(editor, request) }, "Suggest Steps");
  const head = h("div.head", title, h("span.muted", counts.join(" · ")), h("div.actions", isStep && tick("Only affected rows", onlyAffected), suggest));
  fill(pane, head, preview.rows.length ? table(editor, preview, request) : h("div.empty", h("p", "No rows to show."))).ariaBusy = null;
  const [rows, changed] = [pane.querySelector(".table"), pane.querySelector(".changed")];
  rows?.scrollTo(changed ? changed.offsetLeft + changed.offsetWidth * 2 - rows.clientWidth : (scrolled ?? 0), 0);
  if (hadFocus) onlyAffected.focus();
}
