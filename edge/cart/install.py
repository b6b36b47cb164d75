"""From a freshly flashed JetPack 6 to a running cart. docs/jetson.md explains each step."""

import argparse
import secrets
from pathlib import Path

from edge import jetson, ort
from edge.cart import places, system
from edge.cart.choices import NONE, apply_options, choose, keep_model
from edge.cart.record import Choices, EngineTrial, InstallRecord, load_record
from edge.cart.settings import Settings, back_up_settings, load_settings
from edge.cart.system import as_service, ask, run, succeeds
from edge.cart.trials import engines_to_try, try_engine
from firmware_bridge.console import note
from firmware_bridge.defaults import DEFAULT_ADDRESS
from firmware_bridge.errors import UserError

REPORT = f"{places.VENV}/bin/edge-doctor --report report.json"


def install(args: argparse.Namespace) -> None:
    system.prepare_process()
    if ask("id", "-u").stdout.strip() != "0":
        raise UserError("Run this with sudo.")
    settings = load_settings()
    choices = choose(args, settings)
    apply_options(args, settings)
    engines, ruled_out = engines_to_try(choices.engine)
    if ort.would_abort():
        raise ort.offline_cores_error()
    if args.offline and not places.RECORD.exists():
        raise UserError("The first install of this release needs the internet. Drop --offline.")
    print(f"Model {choices.model}, engine {choices.engine}, {' and '.join(choices.frames)} frames.")
    for trial in ruled_out:
        print(f"{trial.engine}: {trial.outcome}")

    if not args.offline:
        _step("Packages")
        system.install_packages(engines)
    system.add_user()
    new_profile = Path(args.profile) if args.profile not in (None, NONE) else None
    profile = new_profile or settings.options["profile"]
    if not succeeds(system.PYTHON, "-I", "-m", "edge.cart.vet", choices.model, *filter(None, [profile])):
        raise UserError("The service was left as it is. Give another --model or --profile.")
    choices.model = keep_model(choices.model)
    if settings.options["keys"] == str(places.KEYS / "server") and not places.KEYS.exists():
        run(*as_service("probe-keys", places.KEYS))

    _step("Engines")
    folder = places.ENGINES / secrets.token_hex(4)  # a new one, so that a failed upgrade spoils nothing
    record = _try_engines(engines, ruled_out, choices, folder)

    _step("Service")
    if new_profile:
        places.put(places.PROFILE, new_profile.read_bytes())
    system.install_unit()
    _start_fastest(record, settings)
    if places.ENGINES.exists():
        earlier = [path for path in places.ENGINES.iterdir() if path != folder]
        run(*as_service("rm", "-rf", "--", *earlier))

    _step("Check")
    recordings = ["--record", settings.options["record"]] if settings.options["record"] else []
    succeeds(*as_service("edge-doctor", "--frame", choices.frames[0], *recordings))
    _step("Done")
    _summarise(record, settings)


def _try_engines(
    engines: list[str], ruled_out: list[EngineTrial], choices: Choices, folder: Path
) -> InstallRecord:
    """The service rests meanwhile, since it would share the GPU. It runs again if no engine passes."""
    mode = jetson.power_mode()
    record = InstallRecord(choices, list(ruled_out), mode.name if mode else None, None)
    was_running = not ask("systemctl", "is-active", places.SERVICE).returncode
    try:
        ask("systemctl", "stop", places.SERVICE)
        if engines != ["cpu"]:
            system.raise_clocks()
        for engine in engines:
            print(f"{engine}: building, checking and timing it can take minutes.")
            record.trials.append(try_engine(engine, choices, folder))
            print(f"{engine}: {record.trials[-1].outcome}")
        if all(trial.failure for trial in record.trials):
            _keep_failures(record)
            raise UserError(
                "No engine passed, so the service was left as it is. Cure a cause above and give the same "
                f"options again, or add another --engine (cpu is far slower). For a bug report: {REPORT}"
            )
    except BaseException:
        ask(*as_service("rm", "-rf", "--", folder))
        if was_running:
            succeeds("systemctl", "start", places.SERVICE)
        raise
    return record


def _keep_failures(record: InstallRecord) -> None:
    """For the doctor. The choices that a working service was installed with stay."""
    kept = load_record()
    if kept and kept.installed:
        kept.failed_upgrade = record.trials
        kept.save()
    else:
        record.save()


def _start_fastest(record: InstallRecord, settings: Settings) -> None:
    """An engine that passed may yet fail under the unit's limits. Then the next one gets its turn."""
    passed = sorted((trial for trial in record.trials if not trial.failure), key=lambda t: t.frame_ms or 0)
    back_up_settings()
    for index, trial in enumerate(passed):
        if _start(trial, record, settings):
            for faster in passed[:index]:
                faster.failure = f"{faster.outcome}, but the service did not start with it"
            record.save()
            return
    # Then the engines are not to blame: the address to bind, say, is not up yet.
    if len(passed) == 1 or not _start(passed[0], record, settings):
        raise UserError(f"The service did not start. See: journalctl -u {places.SERVICE}, and {REPORT}")


def _start(trial: EngineTrial, record: InstallRecord, settings: Settings) -> bool:
    settings.options["engine"] = record.installed = trial.file
    settings.save()
    record.save()
    return succeeds("systemctl", "restart", places.SERVICE)


def _summarise(record: InstallRecord, settings: Settings) -> None:
    for trial in record.trials:
        print(f"{trial.engine:6}{'INSTALLED: ' if trial.file == record.installed else ''}{trial.outcome}")
    if record.choices.engine != "fastest" and jetson.release():
        note(f"--engine {record.choices.engine} was chosen. --engine fastest tries every GPU engine.")
    print(f"Serving on {settings.options['bind'] or DEFAULT_ADDRESS}.")
    if settings.view_port:
        print(f"The viewer: http://127.0.0.1:{settings.view_port}/?token={settings.token}")
    if settings.options["keys"] and (places.KEYS / "probe").exists():
        print(f"The probe's machine needs the folder {places.KEYS / 'probe'}.")


def _step(title: str) -> None:
    print(f"\n== {title}")
