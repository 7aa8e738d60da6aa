"""Templates: containers that an admin has prepared, such as JupyterLab."""
