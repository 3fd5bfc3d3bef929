// The graph of a run.
import { arrange } from "./graph.js";

function draw() {
  const graph = document.querySelector(".graph");
  if (graph) arrange(graph, [...graph.querySelectorAll(".box")]);
}

document.addEventListener("refreshed", draw);
draw();
