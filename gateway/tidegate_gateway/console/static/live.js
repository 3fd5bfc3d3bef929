// Keeps `#results` up to date by asking for the page again. `data-live` is the seconds between two looks.
import { byId } from "./dom.js";

const FOCUSABLE = "a, button, [tabindex]";
let asked = 0;
let shown = byId("results")?.outerHTML;

export function localTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

export async function refresh(unless = () => false) {
  const turn = ++asked;
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("results");
  if (turn !== asked || unless()) return;
  if (!fresh) return response.status < 500 && location.reload();
  if (fresh.outerHTML === shown) return;
  shown = fresh.outerHTML;
  const old = byId("results");
  const focused = [...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const scrolled = [...old.querySelectorAll(".table, .graph")].map((each) => each.scrollLeft);
  old.replaceWith(fresh);
  localTimes();
  document.dispatchEvent(new Event("refreshed"));
  fresh.querySelectorAll(".table, .graph").forEach((each, at) => (each.scrollLeft = scrolled[at] ?? 0));
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}

export function keepFresh() {
  const inUse = () =>
    document.hidden || document.querySelector(":popover-open, dialog, [aria-busy=true]") || String(getSelection());
  let waited = 0;
  async function tick() {
    const seconds = Number(byId("results")?.dataset.live);
    if (seconds && ++waited >= seconds && !inUse()) {
      waited = 0;
      await refresh(inUse).catch(() => {}); // The gateway may be restarting: the next look will tell.
    }
    setTimeout(tick, 1000);
  }
  setTimeout(tick, 1000);
}
