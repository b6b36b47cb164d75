// Who is being recorded: New patient, Stop and Resume. The server's word is shown, never the form's.

import { post, reasonOf } from "./api.js";
import { button, dialog, form, input, say, set, showBadge } from "./dom.js";
import { figure, frames, joined } from "./format.js";
import { forgetPatient } from "./hold.js";
import { closeSheet, list, openSheet, sheetTitle } from "./library.js";
import { changed, state } from "./state.js";

const SAVING = "Saving…";
/** The exam that this page saw open, until it has shown what was saved of it. */
let open = "";
let saving = false;

/** @param {Recorder | null | undefined} recorder */
const isOpen = (recorder) => Boolean(recorder?.running || recorder?.interruption);

/** @param {Recorder} recorder */
const numbersOf = ({ earlier, acquisitions }) => [...earlier, ...Object.values(acquisitions)];

export function followExam() {
  const sheet = dialog("patient");
  const close = () => {
    sheet.close();
    form("patient-form").reset();
    say("refusal", "");
  };
  button("new").onclick = () => {
    forgetPatient();
    sheet.showModal();
  };
  button("cancel").onclick = sheet.oncancel = close;
  addEventListener("newpatient", close);
  form("patient-form").onsubmit = async (event) => {
    event.preventDefault();
    const label = new URLSearchParams({ subject: input("subject").value, site: input("site").value });
    await post("recorder/start", {}, label).then(close, (error) => say("refusal", reasonOf(error)));
  };
  for (const order of ["stop", "resume"]) {
    button(order).onclick = async () => {
      state.problem = await post(`recorder/${order}`).then(() => "", reasonOf);
      changed();
    };
  }
}

export function showExam() {
  const recorder = state.news?.recorder;
  const isOff = recorder === null;
  showBadge(
    "recorder",
    isOff || recorder?.state === "stopped" ? "not recording" : (recorder?.state ?? "unknown"),
  );
  const exam = isOpen(recorder) ? recorder?.exam : null;
  const number = recorder && numbersOf(recorder).at(-1);
  say("who", exam ? joined(exam.subject, exam.site, number && `No. ${number}`) : "");
  const minutes = recorder?.minutes_left ?? null;
  const space = minutes !== null && `${Math.floor(minutes)} min of space`;
  const missing = recorder?.missing && `${figure(recorder.missing)} MISSING`;
  const idle = isOff ? "To record, start edge-run with --record DIR." : "";
  say("recorded", recorder?.running ? joined(frames(recorder.frames), missing, space) : idle);
  set(button("new"), { hidden: Boolean(exam), disabled: !recorder || recorder.state === "dead" });
  set(button("stop"), { hidden: !exam });
  set(button("resume"), { hidden: !recorder?.interruption, disabled: recorder?.state === "dead" });
  set(button("review"), { disabled: !recorder });
  if (recorder) showSaved(recorder);
}

/** @param {Recorder} recorder */
function showSaved(recorder) {
  if (isOpen(recorder) || recorder.exam?.id !== open) {
    if (saving && sheetTitle() === SAVING) closeSheet();
    open = isOpen(recorder) ? (recorder.exam?.id ?? "") : "";
    saving = false;
    return;
  }
  if (!saving) openSheet(SAVING, "");
  saving = true;
  if (!recorder.sealed && recorder.state !== "dead") return;
  open = "";
  if (sheetTitle() !== SAVING) return;
  const numbers = numbersOf(recorder);
  const missing = recorder.missing ? `Missing: ${frames(recorder.missing)}.` : "";
  if (!numbers.length)
    return openSheet("Nothing was saved", missing || "No frame came between Start and Stop.");
  openSheet("Saved", `In ${recorder.folder}. ${missing} Touch one to play it.`);
  list(numbers.map((number) => ["number", number]));
}
