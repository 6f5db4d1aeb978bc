"""What is stale, and making it: in a home, or in memory."""
