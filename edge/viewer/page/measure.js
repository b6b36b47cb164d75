// Lengths in the tissue. A scanner's depths are optical, so they are divided by the refractive index.

import { state } from "./state.js";

/** A pixel's sides in micrometres; 1 by 1 where they are unknown. @param {Frame} frame */
export function pixelSize({ pixel_um }) {
  return pixel_um ? { w: pixel_um[1], h: pixel_um[0] / state.refraction } : { w: 1, h: 1 };
}

/** @param {Frame} frame */
export function frameSize(frame) {
  const { w, h } = pixelSize(frame);
  return { w: frame.shape[1] * w, h: frame.shape[0] * h };
}

/** @param {Frame} frame @param {Caliper} caliper */
export function lengthOf(frame, [from, to]) {
  const { w, h } = pixelSize(frame);
  const length = Math.hypot((to.x - from.x) * w, (to.y - from.y) * h);
  return frame.pixel_um ? `${(length / 1000).toFixed(length < 1000 ? 3 : 2)} mm` : `${length.toFixed(0)} px`;
}

/** The smallest of 1, 2, 5, 10, 20 and so on that is at least this. @param {number} least */
export function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * ([1, 2, 5].find((step) => step * decade >= least) ?? 10);
}
