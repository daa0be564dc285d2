"""The models that LévyHyper is compared with. docs/baselines.md lists where each departs."""
