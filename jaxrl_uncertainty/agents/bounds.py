"""The limits of settings that are both checked and searched, so that each is written once."""

import math

BOUNDS = {
    "learning_rate": (0.0, 1.0),  # as a share of the error; `qql`'s is in units of reward, and has no limit
    "decay": (0.0, 1.0),
    "prior_strength": (1.0, math.inf),
}
