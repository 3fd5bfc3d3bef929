// Draws inputs, nodes with their steps, and outputs. Each problem stands on the part that it is about.
import { byId, counted, h, sentence } from "../dom.js";
import { arrange } from "../graph.js";
import { keyOf, nodesOf, outputsOf, problemsOf, readsOf, stepOf } from "./pipeline.js";
import { pickStep } from "./step_picker.js";

const UNSAID = ["name", "description", "enabled", "on_error"];

function brief(value) {
  if (value instanceof Map) return [...value].slice(0, 5).map(([key, each]) => `${key}: ${brief(each)}`).join(", ");
  return Array.isArray(value) ? value.slice(0, 9).map(brief).join(", ") : String(value);
}

export function drawCanvas(editor) {
  const { document: pipeline, problems } = editor.draft;

  function part(selection, ...content) {
    const key = keyOf(selection);
    const attributes = {
      "data-key": key,
      "aria-current": key === keyOf(editor.selection) && "true",
      onclick: (event) => editor.select(selection, { focus: event.detail === 0 }),
    };
    const found = problemsOf(problems, selection).map((each) => h("li", sentence(each.message)));
    return [h("button", attributes, content), h("ul.problems", found)];
  }

  const title = (kind, name) => [h("span.kind", kind), " ", h("strong", name)];
  const box = (style, id, reads, ...content) => h(`div.box.${style}`, { "data-id": id, "data-reads": JSON.stringify(reads) }, content);

  function step(name, entry, index) {
    const [keyword, options] = stepOf(entry);
    const isOff = options.get("enabled") === false;
    const said = options.get("name") ?? [...options].filter(([key]) => !UNSAID.includes(key)).map(([, each]) => brief(each)).join(" · ");
    const content = [h("strong", keyword), " ", h("span.muted", isOff && "Disabled · ", String(said))];
    return h(isOff ? "li.off" : "li", part({ kind: "step", name, index }, content));
  }

  const inputs = [...pipeline.get("inputs")].map(([name, input]) =>
    box("end", name, [], part({ kind: "input", name }, title("Input", name), h("span.hint", counted(input.get("columns").size, "column")))),
  );
  const nodes = [...nodesOf(pipeline)].map(([name, node]) => {
    const steps = (node.get("steps") ?? []).map((entry, index) => step(name, entry, index));
    const add = h("button.add", { "data-key": `add ${name}`, onclick: () => pickStep(editor, name) }, "+ Add Step");
    return box("node", name, readsOf(node), part({ kind: "node", name }, title("Node", name)), steps.length > 0 && h("ol", steps), add);
  });
  const outputs = [...outputsOf(pipeline)].map(([name, node]) =>
    box("end", `output:${name}`, [node], part({ kind: "output", name }, title("Output", name))),
  );

  const graph = byId("graph");
  const [{ scrollTop, scrollLeft }, focused] = [graph, document.activeElement.dataset.key];
  arrange(graph, [...inputs, ...nodes, ...outputs]);
  graph.scrollTo(scrollLeft, scrollTop);
  if (focused) buttonOf(focused)?.focus({ preventScroll: true });
}

export const buttonOf = (key) => [...byId("graph").querySelectorAll("button")].find((each) => each.dataset.key === key);
