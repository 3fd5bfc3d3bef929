// The fields of a service.
import { api, path } from "../api.js";
import { datasetPicker } from "../dataset_picker.js";
import { debounced, fill, h, sentence } from "../dom.js";
import { field, keeping, radios, select, setChoices } from "../forms.js";

const isCloud = (engine) => engine.split("/")[0] === "cloud";

function identifierField(value, savedName) {
  const availability = h("p.hint", { role: "status" });
  const input = h("input", { value, required: true, spellcheck: "false", oninput: debounced(check, 200) });
  async function check() {
    const asked = input.value;
    const found = await api("GET", path`/identifiers?identifier=${asked}&but=${savedName}`).catch(() => null);
    if (!found || asked !== input.value) return;
    const holder = found.deployed_by ?? found.saved_by;
    const problem = found.problem ?? (holder && `already used by the service “${holder}”${found.deployed_by ? "" : ", which is not deployed"}`);
    availability.textContent = problem ? sentence(problem) : `Available: /v1/api/services/${found.identifier}`;
    availability.classList.toggle("wrong", !!problem);
  }
  check();
  return { element: field("Identifier", input, availability), read: () => input.value };
}

function furtherInput(name, engine, given) {
  const served = engine?.connections.filter((each) => each.allow.includes("serve")) ?? [];
  const picker = datasetPicker(engine, served, given, "No connection allows serve");
  const cache = h("input", { value: given?.cache, placeholder: "Read at each call" });
  const fields = [picker.element, field("Keep a copy for", cache, "Such as 5m."), picker.properties];
  return {
    element: h("fieldset.group", h("legend", `Input ${name}`), fields),
    read: () => picker.read() && { ...picker.read(), cache: cache.value.trim() || undefined },
  };
}

export function serviceForm({ engines, saved, inputs, outputs, refusal, identifier: usual }) {
  const given = saved?.document ?? {};
  const chosen = saved?.engine ?? "cloud";
  const description = h("textarea", { rows: 2, maxlength: 2000, value: given.description });
  const place = radios("Deploy on", [["cloud", "Cloud"], ["agent", "Agent"]], isCloud(chosen) ? "cloud" : "agent", showEngines);
  const engine = h("select", { required: true, onchange: bind });
  const request = select(inputs, inputs.find((name) => !given.inputs?.[name]), { onchange: bind });
  const output = select(keeping(outputs, given.output), given.output, { onchange: showRefusal });
  const refused = h("p.hint.wrong", { role: "status" });
  const identifier = identifierField(given.identifier ?? usual, saved?.name ?? "");
  const [where, bound] = [h("div"), h("div.stack")];
  let further = [];

  function showEngines() {
    const onCloud = place.value === "cloud";
    const offered = engines.filter(({ name }) => isCloud(name) === onCloud);
    const choices = offered.map(({ name, online }) => [name, online ? name : `${name} (offline)`]);
    setChoices(engine, keeping(choices, isCloud(chosen) === onCloud && chosen), chosen);
    fill(where, field(onCloud ? "Pipeline Engine" : "Agent", engine, offered.length ? "" : "There is none yet. Invite one under Agents."));
    bind();
  }

  function showRefusal() {
    refused.textContent = refusal(engine.value, outputs.length > 1 ? [output.value] : outputs);
  }

  function bind() {
    showRefusal();
    const on = engines.find(({ name }) => name === engine.value);
    const before = { ...given.inputs, ...readInputs() };
    further = inputs.filter((name) => name !== request.value).map((name) => [name, furtherInput(name, on, before[name])]);
    fill(bound, further.map(([, each]) => each.element));
  }

  const readInputs = () => Object.fromEntries(further.map(([name, each]) => [name, each.read()]));
  showEngines();
  return {
    element: [
      field("Description", description),
      h("div.row", place, where),
      refused,
      identifier.element,
      inputs.length > 1 && field("Request", request, "The input that a call’s records go into."),
      bound,
      outputs.length > 1 && field("Answer", output, "The output that a call gets back."),
    ],
    read: () => ({
      description: description.value || undefined,
      engine: engine.value,
      identifier: identifier.read(),
      inputs: further.length ? readInputs() : undefined,
      output: outputs.length > 1 ? output.value : undefined,
    }),
  };
}
