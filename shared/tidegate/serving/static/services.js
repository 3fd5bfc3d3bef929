// A token comes from the form or from `#token=…`, and is kept for this tab only.
const form = document.getElementById("sign-in");
const documentUrl = location.pathname.replace(/(\/preview)?\/*$/, "/openapi.json");

async function show(token) {
  try {
    const response = await fetch(documentUrl, { headers: { Authorization: `Bearer ${token}` } });
    const spec = await response.json();
    if (!response.ok) throw new Error(spec.detail);
    sessionStorage.setItem("token", token);
    form.hidden = true;
    const ui = SwaggerUIBundle({
      spec,
      dom_id: "#services",
      validatorUrl: null,
      docExpansion: Object.keys(spec.paths).length === 1 ? "full" : "list",
      onComplete: () => ui.preauthorizeApiKey("token", token),
    });
  } catch (error) {
    sessionStorage.removeItem("token");
    document.getElementById("problem").textContent = error.message;
    form.hidden = false;
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  show(document.getElementById("token").value.trim());
});

const known = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.getItem("token");
history.replaceState(null, "", location.pathname);
if (known) show(known);
else form.hidden = false;
