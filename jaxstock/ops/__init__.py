"""Pure array functions. Stocks lie on the last axis, where they fill the vector lanes."""
