"""`engine`: in-engine capture, one folder a session, with depth, pose and telemetry."""
