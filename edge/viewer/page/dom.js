// Elements, and words in them. All are set as text, never as markup, and only when they differ.

/** @template {HTMLElement} T @param {new () => T} kind */
const finder = (kind) => (/** @type {string} */ id) => {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${kind.name} #${id}`);
};

export const element = finder(HTMLElement);
export const button = finder(HTMLButtonElement);
export const input = finder(HTMLInputElement);
export const form = finder(HTMLFormElement);
export const dialog = finder(HTMLDialogElement);
export const canvas = finder(HTMLCanvasElement);

/** @template {object} T @param {T} target @param {Partial<T>} values */
export function set(target, values) {
  for (const [name, value] of Object.entries(values)) {
    if (Reflect.get(target, name) !== value) Reflect.set(target, name, value);
  }
}

/** @param {string} id @param {string} textContent */
export const say = (id, textContent) => set(element(id), { textContent });

/** @param {string} id @param {string} name */
export function showBadge(id, name) {
  say(id, name);
  set(element(id).dataset, { state: name });
}

/** @param {string} id @param {boolean} on */
export const press = (id, on) => set(button(id), { ariaPressed: `${on}` });

/** @template {keyof HTMLElementTagNameMap} K @param {K} tag @param {string} textContent */
export const make = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
