"""edge-doctor: what this machine has and lacks, and the next command to run."""

import argparse
from pathlib import Path

from firmware_bridge.commands.options import add_replace_option
from firmware_bridge.console import command, frame_size, positive

PIXEL_BYTES = {"uint8": 1, "uint16": 2, "float32": 4}


@command
def main() -> int:
    parser = argparse.ArgumentParser(
        prog="edge-doctor",
        description="Say what this machine has and lacks, and the next command to run. Exits 1 on any FAIL.",
    )
    add = parser.add_argument
    add("--frame", type=frame_size, default="300x600", metavar="DxA", help="the probe's frames (%(default)s)")
    add("--pixels", choices=PIXEL_BYTES, default="uint16", help="their type (%(default)s)")
    add("--fps", type=positive(float), default=333, metavar="N", help="their rate (%(default)s)")
    add("--interface", metavar="NAME", help="the network port that the probe uses; fail if it is too slow")
    add("--record", type=Path, metavar="DIR", help="also say how many minutes of recording fit there")
    add("--report", type=Path, metavar="FILE", help="also write JSON for a bug report, with no patient data")
    add_replace_option(parser)
    args = parser.parse_args()

    from edge.doctor.capacity import Load
    from edge.doctor.checks import examine, next_command
    from edge.doctor.report import REPORT, report_text
    from firmware_bridge.frames import check_shape
    from firmware_bridge.output import check_replaceable, checked_output

    check_shape(args.frame)
    if args.report:
        check_replaceable(args.report, REPORT, replace=args.replace)
    load = Load(args.frame, PIXEL_BYTES[args.pixels], args.fps)
    findings = []
    print(f"For {args.frame[0]}x{args.frame[1]} {args.pixels} frames at {args.fps:g} a second:\n")
    for finding in examine(load, args.interface, args.record):
        cure = f"  [{finding.cure}]" if finding.cure else ""
        print(f"{finding.verdict:5} {finding.topic:10} {finding.detail}{cure}", flush=True)
        findings.append(finding)
    if args.report:
        with checked_output(args.report, REPORT, replace=args.replace, private=False) as draft:
            draft.write_text(report_text(findings), encoding="utf-8")
        print(f"\nWrote {args.report}.")
    print(f"\nNext: {next_command(findings, load)}")
    return int(any(finding.verdict == "FAIL" for finding in findings))
