"""The one trainer, the placement of its runs on devices, and the run folder."""
