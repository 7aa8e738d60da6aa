"""The boards and the machines that hold them, with the figures that their drivers report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Board:
    name: str
    memory_mib: int | None  # None: it shares the system's memory
    reserved_mib: int | None
    idle_w: int
    peak_w: int
    idle_c: int
    peak_c: int
    mig_mib: tuple[int, ...] = ()  # the memory of instances of 1, 2, 4 and 8 slices; empty: it cannot do MIG
    keeps_mig_mode: bool = False  # over a reboot
    has_power_limit: bool = True

    def power_w(self, load: float) -> float:
        return self.idle_w + (self.peak_w - self.idle_w) * load

    def temperature_c(self, load: float) -> float:
        return self.idle_c + (self.peak_c - self.idle_c) * load


H200 = Board(
    "NVIDIA H200", 143771, 615, idle_w=76, peak_w=700, idle_c=30, peak_c=69, mig_mib=(16384, 33280, 71424, 143360)
)
H100 = Board(
    "NVIDIA H100 80GB HBM3",
    81559,
    480,
    idle_w=70,
    peak_w=700,
    idle_c=29,
    peak_c=71,
    mig_mib=(9984, 20096, 40448, 81152),
)
A100 = Board(
    "NVIDIA A100-SXM4-40GB",
    40960,
    518,
    idle_w=52,
    peak_w=400,
    idle_c=28,
    peak_c=66,
    mig_mib=(4864, 9856, 19968, 40192),
    keeps_mig_mode=True,
)
L40S = Board("NVIDIA L40S", 46068, 600, idle_w=33, peak_w=350, idle_c=31, peak_c=74)
A5000 = Board("NVIDIA RTX A5000", 24564, 450, idle_w=18, peak_w=230, idle_c=33, peak_c=78)
RTX_4090 = Board("NVIDIA GeForce RTX 4090", 24564, 480, idle_w=19, peak_w=450, idle_c=35, peak_c=82)
T4 = Board("Tesla T4", 15360, 388, idle_w=10, peak_w=70, idle_c=34, peak_c=76)
# The driver that reports no reserved memory is older than 510.
V100 = Board("Tesla V100-SXM2-32GB", 32510, None, idle_w=41, peak_w=300, idle_c=32, peak_c=72)
GB10 = Board("NVIDIA GB10", None, None, idle_w=5, peak_w=90, idle_c=38, peak_c=75, has_power_limit=False)


@dataclass(frozen=True, kw_only=True)
class Machine:
    board: Board
    slots: int
    nvlink_size: int = 1  # how many neighbouring slots are joined each to each
    pcie_root_size: int = 4
    cpu_model: str
    cpu_count: int
    memory_gib: int
    architecture: str = "x86_64"
    os: str = "Ubuntu 24.04.3 LTS"
    kernel: str = "6.8.0-85-generic"
    driver: str = "580.105.08"
    cuda: str = "13.0"
    docker: str = "28.5.1"
    docker_api: str = "1.51"
    distribution: str = "ubuntu"
    toolkit: str | None = None  # None: the first with no known escape


H200_NODE = Machine(
    board=H200, slots=8, nvlink_size=8, cpu_model="Intel(R) Xeon(R) Platinum 8570", cpu_count=224, memory_gib=2015
)
H100_NODE = Machine(
    board=H100, slots=8, nvlink_size=8, cpu_model="Intel(R) Xeon(R) Platinum 8480C", cpu_count=224, memory_gib=2015
)
A100_NODE = Machine(
    board=A100,
    slots=8,
    nvlink_size=8,
    pcie_root_size=2,
    cpu_model="AMD EPYC 7742 64-Core Processor",
    cpu_count=256,
    memory_gib=1007,
    os="Ubuntu 22.04.5 LTS",
    kernel="5.15.0-157-generic",
    driver="570.148.08",
    cuda="12.8",
)
L40S_NODE = Machine(
    board=L40S,
    slots=8,
    cpu_model="AMD EPYC 9354 32-Core Processor",
    cpu_count=128,
    memory_gib=755,
    os="Rocky Linux 9.6 (Blue Onyx)",
    kernel="5.14.0-570.49.1.el9_6.x86_64",
    distribution="rhel",
)
A5000_NODE = Machine(
    board=A5000, slots=8, nvlink_size=2, cpu_model="Intel(R) Xeon(R) Gold 6338 CPU", cpu_count=128, memory_gib=503
)
T4_NODE = Machine(
    board=T4,
    slots=16,
    pcie_root_size=8,
    cpu_model="Intel(R) Xeon(R) Gold 6230 CPU",
    cpu_count=80,
    memory_gib=376,
    os="Debian GNU/Linux 12 (bookworm)",
    kernel="6.1.0-40-amd64",
    driver="535.247.01",
    cuda="12.2",
    docker="20.10.24",
    docker_api="1.41",
    distribution="debian",
    toolkit="1.17.8",
)
V100_NODE = Machine(
    board=V100,
    slots=8,
    nvlink_size=4,
    cpu_model="Intel(R) Xeon(R) CPU E5-2698 v4",
    cpu_count=80,
    memory_gib=503,
    os="Ubuntu 20.04.6 LTS",
    kernel="5.4.0-216-generic",
    driver="470.256.02",
    cuda="11.4",
    docker="24.0.7",
    docker_api="1.43",
)
WORKSTATION = Machine(
    board=RTX_4090, slots=4, cpu_model="AMD Ryzen Threadripper PRO 7975WX 32-Cores", cpu_count=64, memory_gib=251
)
SPARK = Machine(
    board=GB10,
    slots=1,
    cpu_model="Cortex-X925",
    cpu_count=20,
    memory_gib=119,
    architecture="aarch64",
    kernel="6.11.0-1016-nvidia",
)

MACHINES = (H100_NODE, A100_NODE, L40S_NODE, WORKSTATION, T4_NODE, SPARK, V100_NODE, A5000_NODE, H200_NODE)
