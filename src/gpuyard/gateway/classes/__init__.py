"""A class's files: hand-outs into the students' homes, and their folders back into one zip."""
