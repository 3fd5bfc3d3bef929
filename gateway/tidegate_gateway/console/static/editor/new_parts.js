// Adding an input, a node or an output.
import { dialog } from "../dialogs.js";
import { byId, h } from "../dom.js";
import { field, select } from "../forms.js";
import { addNode, expand, nodesOf, requireFree, sourcesOf } from "./pipeline.js";

const KINDS = {
  input: { add: (document, name) => document.get("inputs").set(name, new Map([["columns", new Map()]])) },
  node: { label: "Reads from", sources: sourcesOf, add: addNode },
  output: {
    label: "Result of",
    sources: (document) => [...nodesOf(document).keys()],
    add: (document, name, node) => expand(document).get("outputs").set(name, node),
  },
};

export function wireNewParts(editor) {
  for (const [kind, { label, sources, add }] of Object.entries(KINDS)) {
    byId(`add-${kind}`).onclick = () => {
      const { document } = editor.draft;
      const name = h("input", { required: true, maxlength: 100 });
      const source = sources && select(sources(document), sources(document).at(-1));
      function submit() {
        requireFree(document, kind, name.value.trim());
        add(document, name.value.trim(), source?.value);
        editor.edited({ kind, name: name.value.trim() });
      }
      dialog(`New ${kind}`, [field("Name", name), source && field(label, source)], { action: "Add", submit });
    };
  }
}
