// The form of a run configuration. What it has no field for is kept as it was saved.
import { api, path } from "../api.js";
import { busy, showError } from "../dialogs.js";
import { byId, fill, h, sentence } from "../dom.js";
import { field, radios } from "../forms.js";
import { batchForm } from "./batch.js";
import { serviceForm } from "./service.js";

const form = byId("configuration");
const { pipeline, identifier, saved: savedName } = form.dataset;
const listUrl = path`/pipelines/${pipeline}/run`;

/** The sites that have every plug-in of the pipeline. None, if it uses no plug-in. */
async function equippedSites({ steps, nodes }, engines) {
  const entries = (steps ?? Object.values(nodes).flatMap((each) => each.steps ?? [])).flatMap(Object.entries);
  const standard = (await api("GET", "/steps")).map((each) => each.name);
  const needed = entries.filter(([keyword, options]) => options?.enabled !== false && (keyword === "plugin" || !standard.includes(keyword)));
  const sites = needed.length ? engines.filter(({ name, online }) => online && !name.includes("/")) : [];
  const lists = await Promise.all(sites.map(({ name }) => api("GET", path`/agents/${name}/plugins`).catch(() => ({}))));
  const has = (modules) => ([keyword, options]) =>
    keyword === "plugin" ? Object.hasOwn(modules, String(options?.module).split(".")[0]) : Object.values(modules).flat().includes(keyword);
  return sites.filter((_, at) => needed.every(has(lists[at]))).map((each) => each.name);
}

/** Gives a function that says why an engine cannot compute these outputs: empty, if it can. */
async function refusalsOf(engines, version) {
  const kinds = new Map(engines.filter(({ name }) => name.includes("/")).map(({ name, connections }) => [name, connections[0].kind]));
  const found = kinds.size ? await api("GET", path`/pipelines/${pipeline}/refusals?version=${version}`) : {};
  return (engine, outputs) => {
    const reasons = Object.entries(found[kinds.get(engine)] ?? {}).flatMap(([output, each]) => (outputs.includes(output) ? each : []));
    return [...new Set(reasons)].map((each) => `${sentence(each)}.`).join(" ");
  };
}

async function load() {
  const [published, engines, samples, saved] = await Promise.all([
    api("GET", path`/pipelines/${pipeline}`),
    api("GET", "/engines"),
    api("GET", path`/pipelines/${pipeline}/samples`),
    savedName && api("GET", path`/configurations/${savedName}`),
  ]);
  const pinned = saved?.document?.version;
  const { inputs, outputs } =
    pinned && pinned <= published.version
      ? (await api("GET", path`/pipelines/${pipeline}/versions/${pinned}`)).content
      : published.document;
  const equipped = saved?.engine ? [] : await equippedSites(published.document, engines);
  const refusal = await refusalsOf(engines, Math.min(pinned ?? Infinity, published.version));
  return { engines, equipped, refusal, samples, identifier, saved: saved || null, inputs: Object.keys(inputs), outputs: Object.keys(outputs ?? { result: 1 }) };
}

function show(context) {
  let replaces = context.saved?.document;
  const name = h("input", { required: true, maxlength: 100, value: savedName, readonly: !!replaces, autofocus: true });
  const kind = radios("Type", [["batch", "Batch"], ["service", "Service"]], replaces?.kind ?? "batch", showKind);
  kind.disabled = !!replaces;
  const [body, problem, forms] = [h("div.stack"), h("p.alert", { role: "alert" }), {}];
  const verb = replaces ? "Save" : "Create";
  const [save, saveAndGo] = [h("button", { type: "submit" }, verb), h("button.primary", { type: "submit" })];
  problem.textContent = context.saved?.problems.map((each) => sentence(each.message)).join("\n") ?? "";

  function showKind() {
    forms[kind.value] ??= (kind.value === "batch" ? batchForm : serviceForm)(context);
    fill(body, forms[kind.value].element);
    saveAndGo.textContent = `${verb} and ${kind.value === "batch" ? "Run" : "Deploy"}`;
  }

  async function submit(goOn) {
    const document = { ...replaces, kind: kind.value, name: name.value.trim(), pipeline, ...forms[kind.value].read() };
    const saved = await api("POST", "/configurations", { document, replaces });
    if (!goOn || saved.status === "invalid") return location.assign(listUrl);
    [replaces, name.readOnly, kind.disabled] = [saved.document, true, true];
    const isBatch = saved.kind === "batch";
    const action = path`/configurations/${saved.name}/${isBatch ? "runs" : "deploy"}`;
    const started = await api("POST", action, { document: saved.document }).catch((error) => {
      throw new Error(`it is saved, but ${error.message}`);
    });
    location.assign(isBatch ? path`/runs/${started.id}` : path`/services/${saved.name}`);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    busy(event.submitter, () => submit(event.submitter === saveAndGo)).catch((error) => {
      problem.textContent = sentence(error.message);
    });
  };
  showKind();
  const buttons = h("div.actions", save, saveAndGo, h("a.button", { href: listUrl }, "Cancel"));
  form.append(h("div.row", field("Name", name), kind), body, problem, buttons);
}

load().then(show, showError);
