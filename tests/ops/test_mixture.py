import chex
import numpy as np
from scipy.stats import norm

from jaxstock.ops.mixture import Mixture, jump_marks, responsibilities

MIXTURE = Mixture(np.array([0.5, 0.3, 0.2]), np.array([-1.5, 1.2, 3.0]), np.array([0.4, 0.2, 1.5]))


def test_responsibilities_follow_bayes_rule():
    sizes = np.array([-2.0, 1.1, 4.0])
    joint = np.array(
        [w * norm.pdf(sizes, mean, std) for w, mean, std in zip(*MIXTURE, strict=True)]
    )
    chex.assert_trees_all_close(responsibilities(sizes, MIXTURE), joint / joint.sum(0), atol=1e-6)


def test_marks_are_zero_without_a_jump_and_finite_far_out():
    marks = jump_marks(np.array([0.0, -1000.0]), MIXTURE)
    chex.assert_trees_all_close(marks.T, np.array([[0, 0, 0, 0, 0], [1000.0, -1000, 0, 0, 1]]))
