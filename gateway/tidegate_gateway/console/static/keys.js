// Making an API key.
import { api } from "./api.js";
import { dialog } from "./dialogs.js";
import { byId, h } from "./dom.js";
import { field, select } from "./forms.js";
import { refresh } from "./live.js";

const SCOPES = [
  ["call", "call: calls services"],
  ["operate", "operate: also edits, runs and deploys"],
  ["admin", "admin: also manages keys and agents"],
];

function showSecret({ key, secret }) {
  dialog("Your new key", [
    h("p", "Keep the secret now. It is not shown again."),
    field("Key", h("input", { value: key, readonly: true })),
    field("Secret", h("input", { value: secret, readonly: true })),
    h("button.adder", { "data-copy": JSON.stringify({ key, secret }) }, "Copy Both"),
  ]);
}

byId("new-key")?.addEventListener("click", () => {
  const [name, services] = [h("input", { required: true }), h("input")];
  const limit = field("Services", services, "Identifiers, with commas between. Empty is all services.");
  const scope = select(SCOPES, "call", { onchange: () => (limit.hidden = scope.value !== "call") });
  async function submit() {
    const only = limit.hidden ? [] : services.value.split(/[\s,]+/).filter(Boolean);
    showSecret(await api("POST", "/keys", { name: name.value.trim(), scope: scope.value, services: only }));
    await refresh();
  }
  dialog("New API Key", [field("Name", name), field("Scope", scope), limit], { action: "Create", submit });
});
