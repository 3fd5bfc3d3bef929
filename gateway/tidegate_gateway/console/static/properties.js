// The properties of a dataset: what cannot be known from the dataset itself.
import { h } from "./dom.js";
import { field } from "./forms.js";

const PROPERTIES = [
  ["encoding", "Encoding", "utf-8"],
  ["separator", "Separator", "As the header has it"],
  ["decimal", "Decimal mark", "."],
  ["header_row", "Header row", "Found; 0 for none"],
  ["footer_rows", "Footer rows"],
  ["quote", "Quote", '"'],
  ["escape", "Escape"],
  ["widths", "Fixed widths", "Such as 5,12,6"],
  ["sheet", "Sheet"],
  ["description", "Dataset description"],
];

/** `read` gives them with any others that `given` has, or undefined if there are none. */
export function propertiesForm(given = {}) {
  const inputs = PROPERTIES.map(([key, , placeholder]) => h("input", { value: given[key], placeholder }));
  const fields = inputs.map((input, at) => field(PROPERTIES[at][1], input));
  function read() {
    const typed = Object.fromEntries(inputs.map((input, at) => [PROPERTIES[at][0], input.value || undefined]));
    const all = { ...given, ...typed };
    return Object.values(all).some((each) => each !== undefined) ? all : undefined;
  }
  return { element: h("details", { open: !!read() }, h("summary", "Dataset properties"), h("div.row", fields)), read };
}
