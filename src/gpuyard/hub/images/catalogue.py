"""Well-known images to start from. Their tags were checked against public sources; no test pulls them."""

from typing import NamedTuple

from gpuyard.protocol.cuda import CudaNeed


class Entry(NamedTuple):
    name: str
    family: str
    purpose: str
    cuda: CudaNeed | None


# These bring their CUDA libraries as Python packages and state no need. Any driver of the same major version runs them.
_CUDA_11, _CUDA_12, _CUDA_13 = (CudaNeed(version=(major, 0)) for major in (11, 12, 13))
_CUDA_12_8 = CudaNeed(version=(12, 8), branches=("535", "550"))

CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry("pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime", "PyTorch", "Training and inference.", _CUDA_12),
        Entry(
            "pytorch/pytorch:2.7.1-cuda12.8-cudnn9-devel",
            "PyTorch",
            "With the compiler, for packages that build kernels.",
            _CUDA_12_8,
        ),
        Entry("pytorch/pytorch:2.9.1-cuda13.0-cudnn9-runtime", "PyTorch", "For the newest drivers.", _CUDA_13),
        Entry("pytorch/pytorch:2.7.1-cuda11.8-cudnn9-runtime", "PyTorch", "For drivers older than 525.", _CUDA_11),
        Entry("quay.io/jupyter/pytorch-notebook:cuda12-latest", "Jupyter", "JupyterLab with PyTorch.", _CUDA_12),
        Entry("quay.io/jupyter/tensorflow-notebook:cuda-latest", "Jupyter", "JupyterLab with TensorFlow.", _CUDA_12),
        Entry("quay.io/jupyter/scipy-notebook:latest", "Jupyter", "JupyterLab with pandas and SciPy, no GPU.", None),
        Entry("nvidia/cuda:12.8.1-runtime-ubuntu24.04", "CUDA", "The libraries alone, with no Python.", _CUDA_12_8),
        Entry("nvidia/cuda:12.8.1-cudnn-devel-ubuntu24.04", "CUDA", "The compiler, headers and cuDNN.", _CUDA_12_8),
        Entry("nvidia/cuda:13.0.0-runtime-ubuntu24.04", "CUDA", "The libraries, for the newest drivers.", _CUDA_13),
        Entry(
            "nvidia/cuda:11.8.0-cudnn8-devel-ubuntu22.04",
            "CUDA",
            "The compiler and cuDNN, for older code and drivers.",
            CudaNeed(version=(11, 8), branches=("470", "geforce-470")),
        ),
    )
}
