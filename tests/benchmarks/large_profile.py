"""Writes a synthetic profile of eight devices. Usage: large_profile.py FILE.xplane.pb|FILE.trace.json MEGABYTES

It is a process of its own, since the benchmark's children would inherit its peak memory."""
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scenarios/examples/data"))
import synthetic_profile as made  # noqa: E402

DEVICES = 8


def main(path: Path, megabytes: int) -> None:
    write = made.writer_for(path)
    step = made.Execution(made.training_step(layers=80))
    one_device = write([[step] * round(megabytes * 1e6 / DEVICES / (len(write([[step] * 100])) / 100))])
    copies = (one_device.replace(b"/device:TPU:0", b"/device:TPU:%d" % device) for device in range(DEVICES))
    with path.open("wb") as file:
        if path.suffix == ".pb":
            file.writelines(copies)
            return
        file.write(b'{"traceEvents": [')
        for device, copy in enumerate(copies):
            events = copy[copy.index(b"[") + 1:copy.rindex(b"{}")].replace(b'"pid": 1,', b'"pid": 99,')
            file.write(events.replace(b'"pid": 0,', b'"pid": %d,' % device))
        file.write(b"{}]}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
