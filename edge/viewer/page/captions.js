// The words above and below the pictures. Each comes from the frame itself, so a frozen one keeps its own.

import { grainOf } from "./develop.js";
import { figure, joined, when } from "./format.js";
import { lengthOf } from "./measure.js";
import { shownCalipers, state, status } from "./state.js";

/** @type {Partial<Record<Status["name"], string>>} */
const STATUS_COLOURS = { stale: "alarm", delayed: "caution" };

/** @param {unknown} text @param {string} colour @returns {Words[]} */
const tag = (text, colour) => (text ? [{ text: `${text}`, colour, bold: true }] : []);

/** @param {Frame} frame @returns {Words[]} */
export function heading(frame) {
  const { name, label } = status();
  const acquisition = frame.acquisition ? `No. ${frame.acquisition}` : !frame.exam && "not recorded";
  return [
    ...tag(joined(frame.subject || "No subject", frame.site, acquisition), frame.subject ? "text" : "quiet"),
    ...tag(label, STATUS_COLOURS[name] ?? "accent"),
    ...tag(joined(frame.simulated && "SIMULATED", frame.replayed && "REPLAYED"), "caution"),
    ...tag(frame.compound > 1 && `${frame.compound} FRAMES COMPOUNDED`, "caution"),
    ...tag(Object.keys(frame.outside ?? {}).length && "OUTSIDE THE MODEL'S RANGE", "caution"),
  ];
}

/** @param {Frame} frame @returns {Words[]} */
export function measurements(frame) {
  return shownCalipers().flatMap((caliper, index) =>
    tag(`${index + 1}: ${lengthOf(frame, caliper)}`, "caliper"),
  );
}

/** @param {Frame} frame @returns {Words[]} */
export function footing(frame) {
  const grain = grainOf(frame);
  const { brightness, contrast } = state;
  return [
    when(frame.time_ms),
    `Frame ${frame.sequence}`,
    frame.pixel_um
      ? `Depth in tissue, n = ${state.refraction.toFixed(2)}`
      : "In pixels: neither sender nor profile gave a pixel size",
    grain === null ? "Grain not recorded" : `Grain ${grain.toFixed(2)}`,
    brightness || contrast
      ? `Brightness ${figure(100 * brightness)}%, contrast ${figure(100 * 2 ** contrast)}%`
      : "",
    `Model ${frame.model_id}`,
  ].flatMap((text) => (text ? [{ text, colour: "quiet" }] : []));
}
