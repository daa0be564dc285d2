"""LévyHyper. Numbers in brackets are the equations of its paper, cited in docs/model.md."""
