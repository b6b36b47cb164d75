// Starts the page.

import { followControls, showControls } from "./controls.js";
import { followSweep } from "./en-face.js";
import { followExam, showExam } from "./exam.js";
import { followGestures } from "./gestures.js";
import { goLive } from "./hold.js";
import { followLibrary } from "./library.js";
import { followServer, numberFrames } from "./live.js";
import { drawScreen, followSize } from "./screen.js";
import { changed, watch } from "./state.js";
import { showTroubles } from "./troubles.js";

for (const watcher of [numberFrames, showExam, showTroubles, showControls, drawScreen]) watch(watcher);
followSize(changed);
followControls();
followGestures();
followExam();
followLibrary();
followServer();
followSweep();
document.onvisibilitychange = changed;
window.onpagehide = goLive;
