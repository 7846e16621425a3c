"""Usage: python -m podsim._xla TARGET FOLDER. In the folder, it reads `module` and writes `answer.json`."""

import dataclasses
import json
import os
import shutil
import sys
import threading
from pathlib import Path

from podsim._partition import Answer, Refusal, Target
from podsim._xla import cpu, module


def answer_for(target: Target, folder: Path) -> Answer:
    with module.parsed((folder / "module").read_bytes()) as program:
        axes = program.axes_on(target)
        hlo, warnings = cpu.partition(program, folder)
    return Answer(hlo, axes, tuple(warnings))


def end_with_input(folder: Path) -> None:
    os.read(sys.stdin.fileno(), 1)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    target, folder = Target(**json.loads(sys.argv[1])), Path(sys.argv[2])
    threading.Thread(target=end_with_input, args=[folder], daemon=True).start()
    try:
        answer = answer_for(target, folder)
    except Refusal as refusal:
        answer = refusal.answer
    (folder / "answer.json").write_text(json.dumps(dataclasses.asdict(answer)))
    os._exit(0)  # XLA may still be at work on code for the CPU, which nobody needs.


if __name__ == "__main__":
    main()
