"""Building, checking and timing each engine, in a process of its own: one that crashes spoils no other."""

from pathlib import Path

from edge import jetson
from edge.cart import places
from edge.cart.choices import read_manifest
from edge.cart.record import Choices, EngineTrial
from edge.cart.system import as_service, ask
from firmware_bridge.errors import UserError

GPU_ENGINES = {"int8": "luswin_int8.plan", "fp16": "luswin_fp16.plan", "fused": "luswin.fused"}
BUILD_MINUTES = 30  # for each frame size
TIMED_OUT = 124  # the exit status of `timeout`
JETPACK_6_0 = "JetPack 6.0 has TensorRT 8.6, which cannot build our plans. JetPack 6.1 and later can."


def engines_to_try(engine: str) -> tuple[list[str], list[EngineTrial]]:
    """Also those that are ruled out from the start. The CPU is among them only when it was asked for."""
    if engine == "cpu":
        return [engine], []
    release = jetson.release() or ""
    if not release.startswith("36."):
        raise UserError("This is not JetPack 6 (Jetson Linux 36). Use --engine cpu, or see docs/engines.md.")
    if int(release.split(".")[1]) >= 4:
        return list(GPU_ENGINES) if engine == "fastest" else [engine], []
    if engine in ("int8", "fp16"):
        raise UserError(f"{JETPACK_6_0} Use --engine fused.")
    ruled_out = ("int8", "fp16") if engine == "fastest" else ()
    return ["fused"], [EngineTrial(name, "", failure=f"not built: {JETPACK_6_0}") for name in ruled_out]


def try_engine(engine: str, choices: Choices, folder: Path) -> EngineTrial:
    if engine == "cpu":
        return EngineTrial(engine, choices.model)
    file = str(folder / GPU_ENGINES[engine])
    minutes = BUILD_MINUTES * len(choices.frames)
    command = ["timeout", "--foreground", "--kill-after=30", f"{minutes}m"]
    command += ["edge-build", choices.model, "-o", file]
    command += [word for frame in choices.frames for word in ("--frame", frame)]
    if engine != "fused":
        command += ["--precision", engine]
    # JetPack's own assembler makes code that its driver is sure to load.
    done = ask(*as_service(f"TRITON_PTXAS_PATH={places.CUDA_TOOLS / 'ptxas'}", *command))
    if done.returncode == TIMED_OUT:
        return EngineTrial(engine, file, failure=f"stopped: it was not built after {minutes} minutes")
    if done.returncode:
        return EngineTrial(
            engine, file, failure=f"failed (status {done.returncode}): {_complaint(done.stderr)}"
        )
    frame_ms = read_manifest(file)["frame_ms"]
    if frame_ms is None:
        return EngineTrial(engine, file, failure=f"not checked: {done.stdout.strip().splitlines()[-1]}")
    return EngineTrial(engine, file, frame_ms)


def _complaint(stderr: str) -> str:
    """Our own message, or else the last words before a crash."""
    _, found, message = stderr.rpartition("error: ")
    lines = message.strip().splitlines() or ["it gave no reason"]
    return " ".join(lines) if found else lines[-1]
