"""Tasks on several servers: their network, their common start, and members that go missing."""
