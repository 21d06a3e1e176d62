"""Pages and tables for people. They show scores, and know no suite."""
