// Lays boxes out in layers, and draws the edges between them.
// A box has `data-id`, and in `data-reads` the JSON list of the ids that lead to it.
import { fill, h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const readsOf = (box) => JSON.parse(box.dataset.reads ?? "[]");
const resizes = new ResizeObserver(() => document.querySelectorAll(".graph").forEach(drawEdges));

export function arrange(graph, boxes) {
  const named = new Map(boxes.map((box) => [box.dataset.id, box]));
  const depths = new Map();
  function depthOf(box) {
    if (!depths.has(box)) {
      depths.set(box, 0); // Ends a cycle.
      const sources = readsOf(box).flatMap((id) => named.get(id) ?? []);
      depths.set(box, Math.max(0, ...sources.map((each) => depthOf(each) + 1)));
    }
    return depths.get(box);
  }
  boxes.forEach(depthOf);
  for (const start of boxes.filter((box) => depthOf(box) === 0)) {
    // A box that reads nothing stands next to its first reader.
    const readers = boxes.filter((box) => readsOf(box).includes(start.dataset.id));
    if (readers.length) depths.set(start, Math.max(0, Math.min(...readers.map(depthOf)) - 1));
  }
  const layers = [];
  const startsLast = boxes.toSorted((a, b) => !readsOf(a).length - !readsOf(b).length);
  for (const box of startsLast) (layers[depthOf(box)] ??= []).push(box);
  const edges = document.createElementNS(SVG, "svg");
  edges.classList.add("edges");
  edges.ariaHidden = "true";
  fill(graph, edges, layers.map((layer) => h("div.layer", layer)));
  resizes.disconnect();
  resizes.observe(graph);
}

function drawEdges(graph) {
  const boxes = new Map([...graph.querySelectorAll(".box")].map((box) => [box.dataset.id, box]));
  const draw = getComputedStyle(graph).flexDirection === "column" ? down : across;
  const paths = [...boxes.values()].flatMap((to) =>
    readsOf(to).flatMap((id) => {
      if (!boxes.has(id)) return [];
      const path = document.createElementNS(SVG, "path");
      path.setAttribute("d", draw(boxes.get(id), to));
      return path;
    }),
  );
  graph.querySelector(".edges")?.replaceChildren(...paths);
}

/** An edge that skips a layer passes above it. */
function across(from, to) {
  const [x1, y1, x2, y2] = [from.offsetLeft + from.offsetWidth, from.offsetTop + 19, to.offsetLeft, to.offsetTop + 19];
  const curve = (xa, ya, xb, yb) => `C${(xa + xb) / 2},${ya} ${(xa + xb) / 2},${yb} ${xb},${yb}`;
  const out = from.parentElement.offsetLeft + from.parentElement.offsetWidth;
  const skips = from.parentElement.nextElementSibling !== to.parentElement;
  const way = skips
    ? `${curve(out, y1, out + 40, 7)} H${x2 - 46} ${curve(x2 - 46, 7, x2 - 8, y2)}`
    : curve(out, y1, x2 - 8, y2);
  return `M${x1},${y1} H${out} ${way} H${x2 - 1} m-5,-4 l5,4 l-5,4`;
}

function down(from, to) {
  const [x1, x2] = [from, to].map((box) => box.offsetLeft + box.offsetWidth / 2);
  const [y1, y2] = [from.offsetTop + from.offsetHeight, to.offsetTop - 1];
  return `M${x1},${y1} C${x1},${y1 + 16} ${x2},${y2 - 22} ${x2},${y2 - 6} V${y2} m-4,-5 l4,5 l4,-5`;
}
