// Builds elements. Text goes in as text nodes, so nothing that a user wrote is ever read as markup.

/** `h("button.primary", {onclick}, "Save")`. Children that are null or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (tag === "button") element.type = "button";
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(element, rest);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value ?? "";
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(9).filter((child) => child != null && child !== false));
  return element;
}

export const byId = (id) => document.getElementById(id);

/** Also for elements that are put on the page later. `key` is a data attribute. */
export function onClick(key, handle) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(`[data-${key}]`);
    if (target) handle(target.dataset[key], target);
  });
}

let made = 0;
export const newId = () => `made-${++made}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, word) => `${count.toLocaleString("en")} ${word}${count === 1 ? "" : "s"}`;

export function debounced(work, milliseconds) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds, ...given);
  };
}
