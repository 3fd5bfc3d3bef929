// The draft that is being edited. Each edit is saved and checked; one save is under way at a time.
import { api, orderedApi, path } from "../api.js";
import { parse, stringify } from "../ordered.js";

const TYPING = 300;

export class Draft extends EventTarget {
  #saved = "";
  #saving = Promise.resolve();
  #timer;
  #history = [];
  /** Why the edits are not saved, if so. */
  failure = null;

  constructor(name) {
    super();
    this.name = name;
    this.path = path`/pipelines/${name}`;
  }

  get unsaved() {
    return stringify(this.document) !== this.#saved;
  }

  get canUndo() {
    return this.#history.length > 0 || this.unsaved;
  }

  async load() {
    const answer = await orderedApi("GET", `${this.path}/draft`);
    this.document = answer.get("document");
    this.#history = [];
    this.#take(answer, stringify(this.document));
    this.#tell("replaced");
  }

  /** Call it after each edit of `document`. */
  changed() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.save(), TYPING);
    this.#tell("changed");
  }

  replace(document) {
    this.document = document;
    this.#tell("replaced");
    return this.save();
  }

  async undo() {
    if (this.unsaved) return this.replace(parse(this.#saved));
    await this.replace(parse(this.#history.pop()));
    if (!this.failure) this.#history.pop();
    this.#tell("changed");
  }

  save() {
    return (this.#saving = this.#saving.then(() => this.#put()));
  }

  async #put() {
    const [sent, before] = [stringify(this.document), this.#saved];
    if (sent === before && !this.failure) return;
    try {
      this.#take(await orderedApi("PUT", `${this.path}/draft`, { document: this.document, revision: this.revision }), sent);
      if (sent !== before) this.#history.push(before);
    } catch (error) {
      this.failure = error;
      if (error.status === 422) this.problems = error.problems ?? [{ message: error.message, path: [] }];
    }
    this.#tell("checked");
  }

  conflict(error) {
    this.failure = error;
    this.#tell("checked");
  }

  /** After a conflict: these edits replace the other editor's. */
  async overwrite() {
    this.revision = (await api("GET", `${this.path}/draft`)).revision;
    await this.save();
  }

  async publish(over) {
    await this.save();
    if (this.failure) throw this.failure;
    await api("POST", `${this.path}/draft/publish`, { revision: this.revision, over });
    await this.load();
  }

  #take(answer, saved) {
    for (const key of ["revision", "edited", "version"]) this[key] = answer.get(key);
    this.basedOn = answer.get("based_on");
    this.problems = answer.get("problems").map((each) => Object.fromEntries(each));
    [this.#saved, this.failure] = [saved, null];
  }

  #tell(what) {
    this.dispatchEvent(new Event(what));
  }
}
