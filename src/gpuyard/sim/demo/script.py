"""Who is in the demo, and what each of them runs. The accounts are labels, and nobody's name."""

from typing import NamedTuple

from gpuyard.sim.blueprint import NOTEBOOK, PYTORCH, VLLM

OPENED = "opened"  # a file in the simulator's folder: all that is made only once has been made

TEACHER = "teacher-01"
ROLES = {"vision-lab": "manager", TEACHER: "manager"} | dict.fromkeys(
    ("speech-lab", "robotics-lab", "student-01", "student-02", "student-03", "student-05", "student-06"), "member"
)
QUOTAS = {"student-06": 1}
PRICES = {"gpu_hour": 0.3, "gpu_hour_by_model": {"A100": 1.2, "H100": 2.4, "H200": 3}, "kwh": 0.2}
PROJECTS = {  # members, and the quota
    "vision": (["vision-lab", "student-01", "student-05"], 12),
    "speech": (["speech-lab", "student-03"], 16),
    "robotics": (["robotics-lab"], 2),
}

CLASS, CLASS_SERVER, STUDENTS_PER_GPU = "Deep learning", "l40s-01", 4
STUDENTS = [f"student-{number}" for number in range(31, 39)]
LAB = "Lab 1"  # it is handed out, and then collected
HANDED_OUT = {
    "README.md": "# Lab 1\n\nFinish `lab1.py`. This folder is collected as it is.\n",
    "lab1.py": 'def softmax(scores):\n    raise NotImplementedError("Your turn")\n',
}
UPLOADED = {  # into the home of each container
    "README.md": "This container is simulated: it keeps the files that you upload, and runs none of them.\n",
    "config.yaml": "batch: 256\nlr: 0.0003\nepochs: 40\n",
}


class Work(NamedTuple):
    owner: str
    name: str
    server: str | None
    command: str = ""
    gpus: int = 1
    image: str = PYTORCH
    project: str | None = None
    gpu_share: float | None = None
    mig_profile: str | None = None
    home: bool = False
    minutes: int = 0  # of a task
    after: str | None = None
    servers: int | None = None
    gpu_models: list[str] | None = None
    grid: dict[str, list[float]] | None = None  # makes it a sweep


CONTAINERS = [
    Work("vision-lab", "segmenter", "h100-01", "torchrun --nproc-per-node 4 train.py", 4, project="vision", home=True),
    Work("vision-lab", "depth-ablation", "a100-01", "python ablate.py --seeds 5", 2, project="vision"),
    Work("speech-lab", "asr-pretrain", "h200-01", "torchrun --nproc-per-node 4 asr.py", 4, project="speech", home=True),
    Work("speech-lab", "asr-service", "l40s-01", "vllm serve /models/asr-small", image=VLLM, project="speech"),
    Work("student-01", "coursework", "t4-01", image=NOTEBOOK, gpu_share=0.5, home=True),
    Work("student-01", "thesis", "a100-02", "python train.py --lr 3e-4", project="vision"),
    Work("student-02", "lab-3", "a100-01", image=NOTEBOOK, mig_profile="1g.5gb", home=True),
    Work("student-02", "tiny-gpt", "a100-01", "python train.py --layers 6", mig_profile="3g.20gb"),
    Work("student-02", "scratch", "a5000-01", "sleep infinity"),
    Work("student-05", "unpack-data", "storage-01", "python unpack.py --seconds 2", 0),
    # It waits for outside work too, so no free GPU is kept from a visitor for it.
    Work("student-03", "big-finetune", "h200-01", "torchrun --nproc-per-node 8 tune.py", 8, project="speech"),
]
SAVED, SAVED_AS = CONTAINERS[0], "segmenter:v1"
SHARED, SHARED_PORT, SHARED_WITH = CONTAINERS[3], 8000, "admin"
REBOOTED = "storage-01"  # a reboot would end the outside work of most others
PULLED, PULLED_TO = VLLM, ("a100-02", "h200-01")

# At each start. They end within seconds, and the largest batch does not fit.
QUICK_TASKS = [
    Work("vision-lab", "batch-size", "l40s-01", "python train.py --batch {batch} --seconds 4", project="vision",
         grid={"batch": [256, 512, 1024]}),
    Work("speech-lab", "two-server-test", None, "torchrun asr.py --seconds 4", project="speech", servers=2,
         gpu_models=["H100", "H200"]),
    Work("student-01", "large-batch", "a100-02", "python train.py --batch 4096"),
]  # fmt: skip
# Each is submitted again once it has ended. They are tied to one server or held by a quota, and leave the rest free.
STEADY_TASKS = [
    Work("student-05", "evaluate", "a100-01", "python evaluate.py", project="vision", minutes=40),
    Work("student-06", "export", "a100-01", "python export.py", minutes=25),
    Work("student-05", "fine-tune", "a100-01", "python tune.py", 2, project="vision", minutes=90),
    Work("student-05", "report", "a100-01", "python report.py", project="vision", minutes=10, after="fine-tune"),
    Work("student-06", "quantise", "a100-01", "python quantise.py", minutes=50),
    Work("speech-lab", "transcribe", "a100-01", "python transcribe.py", 2, project="speech", minutes=60),
    Work("robotics-lab", "grasping", "l40s-01", "python train.py --lr {lr} --seed {seed}", project="robotics",
         minutes=45, grid={"lr": [0.1, 0.01, 0.001], "seed": [1, 2]}),
]  # fmt: skip
SCHEDULED = Work("speech-lab", "nightly-eval", "a100-01", "python evaluate.py", project="speech", minutes=30)
CRON = "30 2 * * *"


class Booked(NamedTuple):
    name: str
    user: str
    server: str
    gpus: int
    in_days: int  # never today, so that every free GPU takes a visitor's container
    hour: int
    hours: int
    weeks: int = 1


BOOKINGS = [
    Booked("Paper deadline", "vision-lab", "h100-01", 2, 1, 13, 6),
    Booked("Evaluation run", "speech-lab", "h200-01", 2, 1, 9, 6, weeks=8),
    Booked("Thesis defence", "student-01", "t4-01", 1, 2, 10, 2),
    Booked("Reading group", "vision-lab", "a5000-01", 2, 4, 14, 2, weeks=8),
]
