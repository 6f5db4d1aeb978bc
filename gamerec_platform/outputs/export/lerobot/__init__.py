"""The LeRobot format."""
