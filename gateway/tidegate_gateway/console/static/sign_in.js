// A one-time link has its secret after the #, which reaches no log and no link scanner.
function useLink() {
  const link = new URLSearchParams(location.hash.slice(1)).get("link");
  if (!link) return;
  history.replaceState(null, "", location.pathname);
  const form = document.querySelector("form");
  form.elements.link.value = link;
  form.submit();
}

addEventListener("hashchange", useLink);
useLink();
