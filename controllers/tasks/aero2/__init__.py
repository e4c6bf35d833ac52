"""The Quanser Aero 2 with its yaw locked."""
