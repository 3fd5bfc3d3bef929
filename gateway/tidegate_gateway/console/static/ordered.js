// JSON whose objects are Maps. A plain object would move a column named "2024" to the front, and a plain
// number would round a long one.

class Digits {
  constructor(text) {
    this.text = text;
  }
  toString() {
    return this.text;
  }
}

export function parse(json) {
  const tokens = json.match(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]"]+/g);
  let at = 0;
  function value() {
    const token = tokens[at++];
    if (token !== "{" && token !== "[") {
      const plain = JSON.parse(token);
      return typeof plain === "number" && String(plain) !== token ? new Digits(token) : plain;
    }
    const items = [];
    while (tokens[at] !== "}" && tokens[at] !== "]") items.push(token === "{" ? [value(), value()] : value());
    at += 1;
    return token === "{" ? new Map(items) : items;
  }
  return value();
}

export function stringify(value) {
  if (value instanceof Digits) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value ?? null);
  const entries = (value instanceof Map ? [...value] : Object.entries(value)).filter(([, each]) => each !== undefined);
  return `{${entries.map(([key, each]) => `${JSON.stringify(key)}:${stringify(each)}`)}}`;
}

/** Sets a key, or removes it if the value is undefined. */
export function put(map, key, value) {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}

export function renameKey(map, old, name) {
  const entries = [...map];
  map.clear();
  for (const [key, value] of entries) map.set(key === old ? name : key, value);
}
