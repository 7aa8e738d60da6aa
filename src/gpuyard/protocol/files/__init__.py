"""Work on files at the far end of a tunnel. Each frame is one request, and the replies come in the same order."""
