"""Environments as a user's own module would register them."""

import gymnasium
import numpy as np


class Slider(gymnasium.Env):
    """Push a point to the origin. Its observation is unbounded, and its actions are off centre."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gymnasium.spaces.Box(np.float32([-1, 2]), np.float32([3, 4]))

    def __init__(self, broken=False):
        self.broken = broken

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 2)
        return self.place.astype(np.float32), {}

    def step(self, action):
        self.place = self.place + 0.3 * (action - [0, 3]) + (np.nan if self.broken else 0)
        return self.place.astype(np.float32), -float(np.abs(self.place).sum()), False, False, {}


gymnasium.register("Slider-v0", Slider, max_episode_steps=12)
gymnasium.register("Broken-v0", Slider, max_episode_steps=12, kwargs={"broken": True})
