// Choosing a connection, and a dataset in it.
import { api, path } from "./api.js";
import { fill, h, sentence } from "./dom.js";
import { field, keeping, select, suggestions } from "./forms.js";
import { propertiesForm } from "./properties.js";

const listings = new Map();

function datasetsOf(site, connection) {
  const where = path`/sites/${site}/connections/${connection}/datasets`;
  if (!listings.has(where)) listings.set(where, api("GET", where));
  return listings.get(where);
}

/** Only `connections` are offered, and the one that `given` has. `read` is undefined until both are chosen. */
export function datasetPicker(engine, connections, given = {}, none = "No compatible connection") {
  const names = connections.map((each) => each.name);
  const choices = keeping(names, given.connection);
  const connection = select(choices.length ? choices : [["", none]], given.connection, { onchange: list });
  const dataset = h("input", { value: given.dataset, disabled: !choices.length });
  const [known, hint, properties] = [suggestions(dataset), h("p.hint"), propertiesForm(given.properties)];
  async function list() {
    fill(known);
    hint.textContent = "";
    if (!engine?.online || !names.includes(connection.value)) return;
    try {
      const datasets = await datasetsOf(engine.name.split("/")[0], connection.value);
      fill(known, datasets.slice(0, 2000).map(({ name }) => h("option", { value: name })));
    } catch (error) {
      hint.textContent = sentence(error.message);
    }
  }
  list();
  return {
    element: h("div.row", field("Connection", connection), field("Dataset", dataset, hint), known),
    properties: properties.element,
    read: () =>
      connection.value && dataset.value
        ? { ...given, connection: connection.value, dataset: dataset.value, properties: properties.read() }
        : undefined,
  };
}
