"""`gpuyard up --demo`: a small lab, with made-up people who use it through the public client like anyone else."""
