"""The entry point. Scripts poll `smi --json`, and loading Click would cost more than reading the GPUs does."""

import gc
import os
import sys


def main() -> None:
    if sys.argv[1:] == ["smi", "--json"]:
        _print_statistics()
    elif instruction := os.environ.get("_GPUYARD_COMPLETE"):
        from gpuyard.cli.completion import answer_tab

        sys.exit(answer_tab(instruction))
    else:
        from gpuyard.cli.main import main as command_line

        command_line(prog_name="gpuyard")


def _print_statistics() -> None:
    gc.disable()
    from gpuyard.cli.machine.smi_json import statistics_json
    from gpuyard.errors import GpuyardError
    from gpuyard.gpu.once import read_gpus

    gc.freeze()  # or the interpreter searches every imported object for cycles on its way out
    try:
        print(statistics_json(read_gpus(), indent=2), flush=True)
    except GpuyardError as error:
        from gpuyard.cli.text import printable

        sys.exit(printable(str(error)))
    except (BrokenPipeError, KeyboardInterrupt):
        sys.stdout = None  # or the interpreter would flush it again, and complain
        sys.exit(1)


if __name__ == "__main__":
    main()
