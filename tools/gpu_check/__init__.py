"""The bundle of `make gpu-check`, which checks and times Frit on another machine's GPU."""
