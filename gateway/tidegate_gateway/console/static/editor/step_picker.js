// Choosing a step to add.
import { dialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { insertSteps, stepsOf } from "./pipeline.js";

/** It goes after the selected step, or else at the node's end. */
export function pickStep(editor, name) {
  const { draft, selection } = editor;
  const follows = selection.kind === "step" && selection.name === name;
  const index = follows ? selection.index + 1 : stepsOf(draft.document, name).length;
  const choices = h("div.step-choices");
  const search = h("input", { type: "search", "aria-label": "Search steps", placeholder: "Search steps", oninput: list });

  function add(keyword) {
    opened.close();
    insertSteps(draft.document, name, index, [new Map([[keyword, new Map()]])]);
    editor.edited({ kind: "step", name, index });
  }

  function list() {
    const wanted = search.value.trim().toLowerCase().replaceAll("_", " ");
    const has = (text) => text.toLowerCase().replaceAll("_", " ").includes(wanted);
    const found = editor.steps.filter((each) => has(each.name) || has(each.summary)).sort((a, b) => has(b.name) - has(a.name));
    const button = ({ name: keyword, summary }) => h("button", { onclick: () => add(keyword) }, h("strong", keyword), " ", h("span.hint", summary));
    fill(choices, found.length ? found.map(button) : h("p.muted", "No step matches."));
  }

  search.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    choices.querySelector("button")?.click();
  };
  list();
  const opened = dialog(follows ? `Add a step after step ${index}` : `Add a step to ${name}`, [search, choices], { large: true });
}
