// A column's profile in the sample, and the steps that it suggests.
import { orderedApi } from "../api.js";
import { fill, h, sentence } from "../dom.js";
import { stringify } from "../ordered.js";
import { showInPane } from "./inspector.js";
import { insertSteps, nodesOf, stepOf, stepsOf } from "./pipeline.js";

function bars(title, counts) {
  const most = Math.max(...counts.map((each) => each.get("rows")));
  const bar = (each) => [
    h("dt", each.get("value")),
    h("dd", h("meter", { max: most, value: each.get("rows"), "aria-hidden": "true" }), String(each.get("rows"))),
  ];
  return counts.length > 0 && [h("h3", title), h("dl.bars", counts.slice(0, 6).map(bar))];
}

function figures(column) {
  const labels = { meaning: "Looks like", distinct: "Distinct", nulls: "Null", blanks: "Blank", minimum: "Least", maximum: "Greatest" };
  const known = Object.entries(labels).filter(([key]) => column.get(key) !== null);
  return h("dl.facts", known.map(([key, label]) => h("div", h("dt", label), h("dd", String(column.get(key))))));
}

/** Steps go in where the rows were profiled. `spot` moves on with each that is added. */
function suggestion(editor, spot, found) {
  const [steps, { document }] = [found.get("steps"), editor.draft];
  function add({ target }) {
    const present = stepsOf(document, spot.name).map(stringify);
    const missing = [...found.get("needs"), ...steps].filter((each) => !present.includes(stringify(each)));
    insertSteps(document, spot.name, spot.index, missing);
    spot.index += missing.length;
    editor.select({ kind: "step", name: spot.name, index: spot.index - 1 }, { keepPane: true });
    editor.draft.changed();
    const added = h("span.state.succeeded", { tabindex: -1 }, "Added");
    target.replaceWith(added);
    added.focus();
  }
  const isOff = steps.some((each) => stepOf(each)[1].get("enabled") === false);
  const label = `Add ${steps.map((each) => stepOf(each)[0]).join(" and ")}${isOff ? ", disabled" : ""}`;
  return h(
    "div.suggestion",
    h("strong", found.get("columns").join(", ") || "All columns"),
    h("p", found.get("finding")),
    steps.length > 0 && spot.name !== undefined && h("button.small", { onclick: add }, label),
  );
}

/** With no column, the suggestions for all of them. */
export async function showProfile(editor, request, name) {
  const body = h("div.stack", h("p.muted", "Profiling the sample…"));
  showInPane([h("div", h("p.hint", name === undefined ? "From the sample" : "Column profile"), h("h2", name ?? "Suggested steps")), body], true);
  const answer = await orderedApi("POST", `${editor.draft.path}/preview`, { ...request, profile: true }).catch((error) => error);
  if (answer instanceof Error) return fill(body, h("p.alert", sentence(answer.message)));
  const profile = answer.get("profile");
  const column = profile?.get("columns").find((each) => each.get("name") === name);
  if (!profile || (name !== undefined && !column)) return fill(body, h("p.muted", "A profile needs rows, and a column that the input declares."));

  const nodes = nodesOf(editor.draft.document);
  const reader = [...nodes].find(([, node]) => node.get("from") === request.source)?.[0];
  const spot = { name: nodes.has(request.source) ? request.source : reader, index: request.steps };
  const found = profile.get("suggestions").filter((each) => !column || each.get("columns").includes(name));
  const suggested = found.length ? found.map((each) => suggestion(editor, spot, each)) : h("p.muted", "Nothing to suggest.");
  if (!column) return fill(body, suggested);
  fill(body, figures(column), h("h3", "Suggested steps"), suggested, bars("Most common", column.get("top_values")), bars("Patterns", column.get("patterns")));
}
