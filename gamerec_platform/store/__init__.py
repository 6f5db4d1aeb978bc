"""Where bytes live: local and S3 paths, and the home that holds all that gamerec derives."""
