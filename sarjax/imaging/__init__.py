"""The complex image: focusing echoes into it, and backtracking regions out of it."""
