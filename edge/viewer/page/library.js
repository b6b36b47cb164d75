// The acquisitions on the disk: the list to review from, and what a Stop has saved.

import { get, reasonOf } from "./api.js";
import { button, dialog, element, make, say } from "./dom.js";
import { figure, frames, joined, when } from "./format.js";
import { review } from "./hold.js";

const sheet = dialog("library");
/** Counts openings and closings, so that a late answer finds that it is no longer wanted. */
let turn = 0;
let oldest = "";

/** @param {string} title @param {string} note */
export function openSheet(title, note) {
  empty();
  say("library-title", title);
  say("library-note", note);
  if (!sheet.open) sheet.showModal();
}

export function closeSheet() {
  sheet.close();
  empty();
}

export const sheetTitle = () => (sheet.open ? element("library-title").textContent : "");

function empty() {
  turn++;
  element("entries").replaceChildren();
  say("library-note", "");
  say("library-error", "");
  button("older").hidden = true;
}

/** @param {import("./api.js").Query} query */
export async function list(query) {
  const asked = turn;
  button("older").hidden = true;
  try {
    /** @type {{entries: Entry[], more: boolean}} */
    const { entries, more } = await get("acquisitions", query);
    if (asked !== turn) return;
    element("entries").append(...entries.map(rowOf));
    oldest = entries.at(-1)?.number ?? "";
    button("older").hidden = !more;
    if (!element("entries").children.length) say("library-note", "Nothing has been recorded yet.");
  } catch (error) {
    if (asked === turn) say("library-error", reasonOf(error));
  }
}

/** @param {Entry} entry */
function rowOf(entry) {
  const row = document.createElement("button");
  const { number, error, subject, site } = entry;
  const size = () => `${figure(Math.ceil(entry.bytes / 1e6))} MB`;
  row.append(
    make("b", joined(`No. ${number}`, !error && (subject || "No subject"), site)),
    make(
      "span",
      error ?? joined(when(entry.time_ms), frames(entry.frames), `${figure(entry.seconds)} s`, size()),
    ),
  );
  row.disabled = Boolean(error);
  row.onclick = async () => {
    const asked = ++turn;
    try {
      await review(number, () => asked === turn);
      if (asked === turn) closeSheet();
    } catch (failure) {
      say("library-error", reasonOf(failure));
    }
  };
  return row;
}

export function followLibrary() {
  button("review").onclick = () => {
    openSheet("Acquisitions", "");
    list({});
  };
  button("older").onclick = () => list({ before: oldest });
  button("close-library").onclick = sheet.oncancel = closeSheet;
  addEventListener("newpatient", closeSheet);
}
