// Saves the picture that is shown, with its labels and measurements.

import { when } from "./format.js";
import { paintInFull } from "./paint.js";
import { shownFrame } from "./state.js";

export function saveSnapshot() {
  const frame = shownFrame();
  if (!frame) return;
  // The subject is in the picture, and stays out of the browser's list of downloads.
  const parts = ["oct", frame.acquisition, when(frame.time_ms).replace(/\D/g, "-"), "frame", frame.sequence];
  const download = `${parts.filter(Boolean).join("-")}.png`;
  paintInFull(frame).toBlob((picture) => {
    if (!picture) return;
    const href = URL.createObjectURL(picture);
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  });
}
