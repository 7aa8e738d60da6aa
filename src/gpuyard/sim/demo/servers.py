"""The demo's servers, and the work that was started on them by hand."""

from gpuyard.sim import hardware
from gpuyard.sim.blueprint import PYTORCH, VLLM, Blueprint, OutsideJob

OFF_S = 180.0  # then someone presses the button of a server that was switched off
UNPLUGGED = "v100-01"


def _on_host(user: str, command: str, *gpus: int) -> OutsideJob:
    return OutsideJob(gpus=gpus, user=user, command=tuple(command.split()))


def _in_docker(image: str, command: str, *gpus: int) -> OutsideJob:
    return OutsideJob(gpus=gpus, user="root", command=tuple(command.split()), image=image)


_SERVERS = [
    ("a100-01", hardware.A100_NODE, 8, [_on_host("vision-lab", "python3 train.py --config detector.yaml", 0, 1)]),
    ("a100-02", hardware.A100_NODE, 4, [_in_docker(PYTORCH, "python finetune.py --epochs 40", 2)]),
    ("a5000-01", hardware.A5000_NODE, 4, [_on_host("student-12", "python3 sweep.py --trial 17", 1)]),
    ("h100-01", hardware.H100_NODE, 8, [_in_docker(VLLM, "vllm serve /models/chat-70b", 6, 7)]),
    ("h200-01", hardware.H200_NODE, 8, [_on_host("speech-lab", "python3 distil.py --resume", 0)]),
    ("l40s-01", hardware.L40S_NODE, 8, [_in_docker(VLLM, "vllm serve /models/embed-1b", 0)]),
    ("spark-01", hardware.SPARK, 1, [_on_host("student-04", "python3 -m llama_cpp.server", 0)]),
    ("storage-01", hardware.T4_NODE, 0, []),
    ("t4-01", hardware.T4_NODE, 4, [_on_host("student-23", "python3 -m ipykernel_launcher", 3)]),
    (UNPLUGGED, hardware.V100_NODE, 4, []),
    ("workstation-01", hardware.WORKSTATION, 2, [_on_host("student-07", "python3 train_nerf.py", 1)]),
    ("workstation-02", hardware.WORKSTATION, 1, []),
]
BLUEPRINTS = [
    Blueprint(
        name=name,
        number=number,
        machine=machine,
        gpu_count=gpus,
        desktop=machine in (hardware.WORKSTATION, hardware.SPARK),
        lists_processes=name != "a5000-01",
        outside=tuple(outside),
        mig_gpus=(6, 7) if name == "a100-01" else (),
        resets_gpus=name != "a100-02",
    )
    for number, (name, machine, gpus, outside) in enumerate(_SERVERS, 1)
]
